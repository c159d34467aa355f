//! UUIDs, hashes and random ids.

use super::Kind;
use super::scrambled::are_scrambled;
use super::site::{Found, Site, Start, leading};

pub(super) const UUID_LENGTH: usize = 36;

/// Git's shortest hash.
pub(super) const SHORTEST: usize = 7;

/// SHA-512 in hexadecimal. Anything longer is data.
const LONGEST: usize = 128;

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let uuid = site.find(UUID_LENGTH, |Start { old, new, .. }| {
        (is_uuid(old) && is_uuid(new)).then_some((Kind::Id, UUID_LENGTH, UUID_LENGTH))
    });
    let word = || {
        site.find(LONGEST, |start| {
            let [old, new] =
                [start.old, start.new].map(|it| leading(it, u8::is_ascii_alphanumeric));
            let is_colour = start.before.ends_with('#') && old.len() == "rrggbbaa".len();
            let is_id = are_hashes(old, new, start)
                || are_addresses(old, new)
                || are_random(old, new, SHORTEST + 1);
            (is_id && !is_colour).then_some((Kind::Id, old.len(), new.len()))
        })
    };
    // In URL-safe ids, dashes and underscores fall anywhere.
    let url_safe = || {
        site.find(LONGEST, |Start { before, old, new, .. }| {
            let [old, new] = [old, new].map(|it| leading(it, is_url_safe));
            let is_whole = !before.bytes().next_back().is_some_and(|byte| is_url_safe(&byte));
            (is_whole && are_random(old, new, 16)).then_some((Kind::Id, old.len(), new.len()))
        })
    };
    uuid.or_else(|| match (word(), url_safe()) {
        (Some(word), Some(whole)) if word.old.end < whole.old.end => Some(whole),
        (word, whole) => word.or(whole),
    })
}

pub(super) fn is_url_safe(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// Whether the text starts with a UUID.
pub(super) fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.as_bytes().get(..UUID_LENGTH).is_some_and(|start| start.iter().enumerate().all(fits))
}

fn are_hashes(old: &str, new: &str, start: Start<'_>) -> bool {
    let all = |wanted: fn(&u8) -> bool| [old, new].map(|it| it.bytes().all(|byte| wanted(&byte)));
    // Git makes its short hashes longer as a repository grows.
    let is_abbreviated = old.len().max(new.len()) <= 12;
    (SHORTEST..=LONGEST).contains(&old.len().min(new.len()))
        && (old.len() == new.len() || is_abbreviated)
        && all(u8::is_ascii_hexdigit) == [true; 2]
        && all(u8::is_ascii_alphabetic) != [true; 2]
        && differing(old, new) >= 3
        && (all(u8::is_ascii_digit) != [true; 2] || is_where_git_prints_one(old, new, start))
}

/// Places in memory, as in `<Order object at 0x7f5c193a4a40>`.
fn are_addresses(old: &str, new: &str) -> bool {
    [old, new].iter().all(|text| {
        let digits = text.strip_prefix("0x").unwrap_or_default();
        (9..=12).contains(&digits.len())
            && digits.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// One short hash in 27 has no letter, so two may both look like numbers.
fn is_where_git_prints_one(
    old: &str,
    new: &str,
    Start { before, old: text, .. }: Start<'_>,
) -> bool {
    let after = &text[old.len()..];
    let starts_log_line = (before.is_empty() || before.ends_with('\n'))
        && after
            .strip_prefix(' ')
            .is_some_and(|subject| subject.starts_with(|it: char| !it.is_numeric()));
    let is_marked = ["commit ", "index ", ".."].iter().any(|mark| before.ends_with(mark))
        || after.starts_with("..")
        || (before.ends_with(' ') && after.starts_with("] "));
    (old.len(), new.len()) == (SHORTEST, SHORTEST)
        && differing(old, new) >= 4
        && (starts_log_line || is_marked)
}

/// Two draws of one generator have one length, and little in common after a prefix or a time.
fn are_random(old: &str, new: &str, shortest: usize) -> bool {
    let prefix = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    let drawn = old.len() - prefix;
    old.len() == new.len()
        && (shortest..=LONGEST).contains(&old.len())
        && (prefix <= 2 || drawn >= 10)
        && differing(old, new) * 3 >= drawn * 2
        && are_scrambled(old, new)
}

fn differing(old: &str, new: &str) -> usize {
    old.bytes().zip(new.bytes()).filter(|(old, new)| old != new).count()
}
