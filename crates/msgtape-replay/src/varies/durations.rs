//! How long something took, as a tool reports it.

use super::Kind;
use super::site::{Found, Site, Start, leading};

const LONGEST: usize = 32;

const UNITS: &str = "ns us µs μs ms msec millisecond milliseconds s sec secs second seconds \
                     min mins minute minutes";

/// A number without a unit is a duration if its name says so, as in `duration_ms: 75`.
const NAMES: [&str; 7] = ["duration", "elapsed", "took", "latency", "_ms", "_seconds", "_secs"];

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    site.texts.context.is_tool_result.then_some(())?;
    site.find(LONGEST, |Start { before, old, new, .. }| {
        if before
            .strip_suffix(['.', ','])
            .is_some_and(|it| it.ends_with(|it: char| it.is_ascii_digit()))
        {
            return None;
        }
        let lengths = |read: fn(&str) -> Option<usize>| read(old).zip(read(new));
        let bare = || lengths(number).filter(|_| is_named(before));
        let in_brackets =
            || lengths(stopwatch).filter(|_| before.ends_with(['(', '[']) || is_named(before));
        let (old, new) = in_brackets().or_else(|| lengths(with_units)).or_else(bare)?;
        Some((Kind::Duration, old, new))
    })
}

fn number(text: &str) -> Option<usize> {
    let number = leading(text, |byte| byte.is_ascii_digit() || *byte == b'.').trim_end_matches('.');
    (number.starts_with(|it: char| it.is_ascii_digit()) && number.parse::<f64>().is_ok())
        .then_some(number.len())
}

/// Such as `0.52s`, `12 ms` and `1m 3s`. Hours and minutes count only before a smaller unit, since
/// `12m` may be metres.
fn with_units(text: &str) -> Option<usize> {
    let after_number = &text[number(text)?..];
    let named = after_number.strip_prefix(' ').unwrap_or(after_number);
    let unit = named.split(|it: char| !it.is_alphabetic()).next()?;
    let rest = &named[unit.len()..];
    if matches!(unit, "h" | "m") {
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        let smaller = rest.get(..LONGEST).unwrap_or(rest);
        return Some(text.len() - rest.len() + with_units(smaller)?);
    }
    UNITS.split(' ').any(|known| known == unit).then_some(text.len() - rest.len())
}

/// Such as `0:00:03`.
fn stopwatch(text: &str) -> Option<usize> {
    let time = leading(text, |byte| byte.is_ascii_digit() || matches!(byte, b':' | b'.'));
    (time.starts_with("0:") || time.starts_with("00:")).then_some(time.len())
}

fn is_named(before: &str) -> bool {
    let before = before.trim_end_matches([' ', ':', '=', '"', '\'', '>']);
    let name = before.rsplit(|it: char| !it.is_ascii_alphanumeric() && it != '_').next();
    let name = name.unwrap_or_default().to_ascii_lowercase();
    NAMES.iter().any(|word| name.starts_with(word) || name.ends_with(word))
}
