//! A tool's output without what disguises it: colour codes, and the escapes of JSON inside JSON.

use std::borrow::Cow;
use std::ops::Range;

use msgtape_protocol::json::leading_escape;

/// The ways in which the escape character is spelled after a backslash.
const SPELLED_ESCAPES: [&str; 5] = ["u001b", "u001B", "x1b", "033", "e"];

pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// For each change: its span here, and its end in the original.
    changes: Vec<(Range<usize>, usize)>,
}

impl<'a> Plain<'a> {
    pub fn of(original: &'a str) -> Self {
        let (mut text, mut changes) = (String::new(), Vec::new());
        let (mut copied, mut at) = (0, 0);
        while let Some(ahead) = memchr::memchr2(b'\\', 0x1b, &original.as_bytes()[at..]) {
            let start = at + ahead;
            let (length, meaning) = disguise(&original[start..]);
            at = start + length;
            if let Some(meaning) = meaning {
                text.push_str(&original[copied..start]);
                let changed_from = text.len();
                text.extend(meaning);
                changes.push((changed_from..text.len(), at));
                copied = at;
            }
        }
        let text = if copied == 0 { original.into() } else { (text + &original[copied..]).into() };
        Self { text, changes }
    }

    /// A colour code at either end of the span stays outside it.
    pub fn in_original(&self, span: Range<usize>) -> Range<usize> {
        let moved = |position: usize, passed: usize| match self.changes[..passed].last() {
            Some((change, original_end)) => original_end + position.saturating_sub(change.end),
            None => position,
        };
        let before_start = self.changes.partition_point(|(change, _)| change.end <= span.start);
        let before_end = self.changes.partition_point(|(change, _)| change.start < span.end);
        moved(span.start, before_start)..moved(span.end, before_end)
    }
}

/// How much of the text to pass over and, if that is a disguise, the character behind it.
fn disguise(text: &str) -> (usize, Option<Option<char>>) {
    // Each level of quoting doubles the backslashes.
    let escaped = text.trim_start_matches('\\');
    let backslashes = text.len() - escaped.len();
    let code = match backslashes {
        0 => Some(&text[1..]),
        _ => SPELLED_ESCAPES.iter().find_map(|spelled| escaped.strip_prefix(spelled)),
    };
    if let Some(rest) = code.and_then(after_colour_code) {
        return (text.len() - rest.len(), Some(None));
    }
    let escape = backslashes.checked_sub(1).and_then(|last| leading_escape(&text[last..]));
    match escape.filter(|(character, _)| matches!(character, '\n' | '\r' | '\t' | ' '..='~')) {
        Some((character, length)) => (backslashes - 1 + length, Some(Some(character))),
        None => (backslashes.max(1), None),
    }
}

/// What follows a code such as `[1;32m`, or the `(B` with which `tput` resets.
fn after_colour_code(code: &str) -> Option<&str> {
    let sequence = || {
        let parameters = |c: char| c.is_ascii_digit() || matches!(c, ';' | ':' | '?');
        let end = code.strip_prefix('[')?.trim_start_matches(parameters);
        end.strip_prefix(|c: char| c.is_ascii_alphabetic())
    };
    code.strip_prefix("(B").or_else(sequence)
}
