//! Finds the secrets that a text gives away by itself, with nothing known beforehand.

mod arguments;
mod assignments;
mod contexts;
mod names;
mod pem;
mod plain;
mod shapes;
mod tables;
mod urls;
pub(super) mod values;

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub(super) use names::Naming;
pub(super) use urls::in_own_query;

use super::{Secret, placeholders};
use plain::Plain;

/// Spans of a text, in any order. They may overlap.
pub(super) type Found = Vec<(Range<usize>, Secret)>;

/// No secret and the context that marks it are shorter.
const SHORTEST: usize = 8;

/// Everything that looks like a secret. The text may have colour codes and backslash escapes.
pub(super) fn secrets(text: &str) -> Found {
    search(
        text,
        &[
            shapes::find,
            pem::find,
            urls::find,
            assignments::find,
            assignments::find_unnamed,
            arguments::find,
            contexts::find,
        ],
    )
}

/// The keys that are too convincing for a model to have made them up.
pub(super) fn real_keys(text: &str) -> Found {
    // Few texts have a key, and looking for one costs less than taking the escapes out.
    if !shapes::may_be_in(text) && !pem::may_be_in(text) {
        return Found::new();
    }
    let mut found = search(text, &[shapes::find, pem::find]);
    found.retain(|(span, kind)| is_real_key(&text[span.clone()], *kind));
    found
}

pub(super) fn is_real_key(value: &str, kind: Secret) -> bool {
    kind == Secret::KeyShape && values::is_convincing(value)
}

fn search(text: &str, searches: &[fn(&str, &mut Found)]) -> Found {
    let mut found = Found::new();
    if text.len() >= SHORTEST {
        let plain = Plain::of(text);
        searches.iter().for_each(|search| search(&plain.text, &mut found));
        found.iter_mut().for_each(|(span, _)| *span = plain.in_original(span.clone()));
        let is_new = |value: &str| !value.is_empty() && placeholders(value).next().is_none();
        found.retain(|(span, _)| text.get(span.clone()).is_some_and(is_new));
    }
    found
}

/// A search for many literals that is quick to build. The longest at a position counts.
pub(super) fn literals(all: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(all)
        .expect("the literals fit in memory, and so in 32 bits")
}

/// The longest start of `text` whose characters all pass.
fn leading(text: &str, passes: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|character| !passes(character)).unwrap_or(text.len())]
}

/// At most the first `length` bytes.
pub(super) fn first(text: &str, mut length: usize) -> &str {
    length = length.min(text.len());
    while !text.is_char_boundary(length) {
        length -= 1;
    }
    &text[..length]
}

/// At most the last `length` bytes.
pub(super) fn last(text: &str, length: usize) -> &str {
    let mut start = text.len().saturating_sub(length);
    while !text.is_char_boundary(start) {
        start += 1;
    }
    &text[start..]
}

/// Where `part`, which must be a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
