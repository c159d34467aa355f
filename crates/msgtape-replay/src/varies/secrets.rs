//! Secrets, which a tape holds as `REDACTED`, `REDACTED_2` and so on.

use std::ops::Range;

use msgtape_protocol::align::common_prefix;
use msgtape_tape::redact::{PLACEHOLDER, placeholders};

use super::Kind;
use super::site::{Found, Site, Start, leading};

/// What redaction leaves of an account's id.
const NO_ACCOUNT: &str = "00000000-0000-0000-0000-000000000000";

/// A secret that is not recognised by its form may be this long.
const LONGEST: usize = 4096;

/// How much of what follows a placeholder is compared to find the end of its value.
const LOOK_AHEAD: usize = 64;

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let account = site.find(NO_ACCOUNT.len(), |Start { old, new, .. }| {
        let reading = (Kind::Secret, NO_ACCOUNT.len(), NO_ACCOUNT.len());
        (old.starts_with(NO_ACCOUNT) && super::ids::is_uuid(new)).then_some(reading)
    });
    account.or_else(|| placeholder(site))
}

/// A secret may be part of a word, so its start is not held to a word's edge.
fn placeholder(site: &Site<'_>) -> Option<Found> {
    let (start, length) = (0..=PLACEHOLDER.len() + 6).find_map(|back| {
        let start = site.start(back).filter(|start| start.old.starts_with(PLACEHOLDER))?;
        let word = leading(start.old, |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        let first = placeholders(word).next().filter(|span| span.start == 0);
        Some((start, first.map_or(PLACEHOLDER.len(), |span| span.end)))
    })?;
    let follows = &start.old.as_bytes()[length..];
    let follows = &follows[..follows.len().min(LOOK_AHEAD)];
    let agreement = |end: &usize| {
        let rest = &start.new.as_bytes()[*end..];
        common_prefix(follows, rest) + usize::from(follows.is_empty() && rest.is_empty())
    };
    let words = site.texts.context.leeway.secret_words;
    let mut gaps = start.new.match_indices(char::is_whitespace).map(|(at, _)| at);
    let limit = gaps.nth(words.max(1) - 1).unwrap_or(start.new.len()).min(LONGEST);
    let ends = (1..=limit).rev().filter(|&end| start.new.is_char_boundary(end));
    // Of equally good ends, `max_by_key` takes the last: the recognised one, or else the nearest.
    let end = ends.chain(secret_at(site, start)).max_by_key(agreement)?;
    site.covering(start, (Kind::Secret, length, end)).filter(|_| agreement(&end) > 0)
}

/// A cassette or a hand-written tape may hold a secret as it was sent.
pub(super) fn find_unredacted(site: &Site<'_>) -> Option<Found> {
    let (start, old) = site.start_of(secrets(site, 0), 0)?;
    site.covering(start, (Kind::Secret, old, secret_at(site, start)?))
}

/// The length of the secret that the new text has at `start`.
fn secret_at(site: &Site<'_>, start: Start<'_>) -> Option<usize> {
    let all = secrets(site, 1);
    all.binary_search_by_key(&start.at.1, |span| span.start).ok().map(|nth| all[nth].len())
}

fn secrets<'a>(site: &Site<'a>, side: usize) -> &'a [Range<usize>] {
    let text = [site.texts.old, site.texts.new][side];
    site.texts.secrets[side].get_or_init(|| site.texts.context.leeway.redactor.spans(text))
}
