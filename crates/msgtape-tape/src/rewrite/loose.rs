//! Visits text that is not valid JSON: a body or a tool input that was cut short, or an error page.

use std::ops::Range;

use memchr::{memchr, memchr2};

use super::{Edit, Finder, Role, ask, escapes, number_edit, values};

/// The edits to any bytes, in order.
pub fn edits(bytes: &[u8], finder: &mut impl Finder) -> Vec<Edit> {
    if !matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) {
        return plain(bytes, 0..bytes.len(), finder);
    }
    let mut edits = Vec::new();
    let mut previous = 0..0;
    for string in strings(bytes) {
        let between = previous.end..string.start;
        let is_value = bytes[between.clone()].contains(&b':');
        let role = match str::from_utf8(&bytes[previous]).unwrap_or_default() {
            _ if !is_value => Role::Other,
            "user_id" => Role::UserId,
            "message" => Role::ErrorText,
            key => values::role_of(key),
        };
        edits.extend(plain(bytes, between, finder));
        edits.extend(each_valid(bytes, string.clone(), |text| escapes::edits(text, role, finder)));
        previous = string;
    }
    edits.extend(plain(bytes, previous.end..bytes.len(), finder));
    edits
}

/// The edits to the keys, strings and numbers of a tool's input, whole or not.
pub fn tool_input(json: &str, finder: &mut impl Finder) -> Vec<Edit> {
    let (bytes, mut edits, mut done) = (json.as_bytes(), Vec::new(), 0);
    for string in strings(bytes) {
        edits.extend(numbers(json, done..string.start, finder));
        done = string.end;
        edits.extend(each_valid(bytes, string, |it| escapes::edits(it, Role::ToolInput, finder)));
    }
    edits.extend(numbers(json, done..json.len(), finder));
    edits
}

/// The edits to the numbers between two strings.
fn numbers(json: &str, between: Range<usize>, finder: &mut impl Finder) -> Vec<Edit> {
    let (mut at, mut edits) = (between.start, Vec::new());
    for token in json[between].split(['"', ':', ',', '[', ']', '{', '}', ' ', '\t', '\r', '\n']) {
        if token.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            edits.extend(number_edit(token, at, finder));
        }
        at += token.len() + 1;
    }
    edits
}

/// The edits to a span that has no escapes.
pub fn plain(bytes: &[u8], span: Range<usize>, finder: &mut impl Finder) -> Vec<Edit> {
    each_valid(bytes, span, |text| ask(finder, Role::Other, text))
}

/// The edits to each stretch of valid UTF-8 in a span.
fn each_valid(
    bytes: &[u8],
    span: Range<usize>,
    mut find: impl FnMut(&str) -> Vec<Edit>,
) -> Vec<Edit> {
    let mut at = span.start;
    let mut edits = Vec::new();
    for stretch in bytes[span.clone()].utf8_chunks() {
        // A binary file has millions of these, by chance.
        let is_noise =
            at > span.start && !stretch.invalid().is_empty() && stretch.valid().len() < 8;
        if !is_noise {
            edits.extend(find(stretch.valid()).into_iter().map(|edit| edit.shifted(at)));
        }
        at += stretch.valid().len() + stretch.invalid().len();
    }
    edits
}

/// The insides of the strings. The last may lack its closing quote.
fn strings(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr(b'"', bytes.get(at..)?)? + 1;
        let mut end = start;
        loop {
            end = bytes
                .get(end..)
                .and_then(|rest| memchr2(b'"', b'\\', rest))
                .map_or(bytes.len(), |found| end + found);
            if bytes.get(end) != Some(&b'\\') {
                at = end + 1;
                return Some(start..end);
            }
            end += 2;
        }
    })
}
