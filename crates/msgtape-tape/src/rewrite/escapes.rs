//! Moves between the inside of a JSON string and the text that it stands for.
//!
//! Unlike the protocol's reader, this keeps positions, and takes a broken escape literally: a
//! secret has to be found in a body that was cut short, too.

use std::borrow::Cow;
use std::iter::Peekable;
use std::ops::Range;

use msgtape_protocol::json::{leading_escape, quote};

use super::{Edit, Finder, Role, ask};

/// The edits to the inside of a JSON string.
pub fn edits(escaped: &str, role: Role, finder: &mut impl Finder) -> Vec<Edit> {
    re_escape(escaped, ask(finder, role, &decode(escaped)))
}

pub fn decode(escaped: &str) -> Cow<'_, str> {
    let mut text = String::new();
    let mut copied = 0;
    for (span, character) in escapes(escaped) {
        text.reserve(escaped.len() - copied);
        text.push_str(&escaped[copied..span.start]);
        text.push(character);
        copied = span.end;
    }
    if copied == 0 { escaped.into() } else { (text + &escaped[copied..]).into() }
}

/// Turns ordered edits to the decoded text into edits to `escaped`.
pub fn re_escape(escaped: &str, edits: Vec<Edit>) -> Vec<Edit> {
    let mut cursor = Cursor { escapes: escapes(escaped).peekable(), excess: 0 };
    let convert = |Edit { span, with }| {
        let quoted = quote(&with);
        Edit {
            span: cursor.at(span.start)..cursor.at(span.end),
            with: quoted[1..quoted.len() - 1].into(),
        }
    };
    edits.into_iter().map(convert).collect()
}

struct Cursor<I: Iterator> {
    escapes: Peekable<I>,
    /// How much longer the escapes passed so far are than their characters.
    excess: usize,
}

impl<I: Iterator<Item = (Range<usize>, char)>> Cursor<I> {
    /// Where a position in the decoded text lies. Positions must not go back.
    fn at(&mut self, decoded: usize) -> usize {
        while let Some((span, character)) =
            self.escapes.next_if(|(span, _)| span.start - self.excess < decoded)
        {
            self.excess += span.len() - character.len_utf8();
        }
        decoded + self.excess
    }
}

fn escapes(escaped: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr(b'\\', &escaped.as_bytes()[at..])?;
            let found = leading_escape(&escaped[start..]);
            at = start + found.map_or(1, |(_, length)| length);
            if let Some((character, _)) = found {
                return Some((start..at, character));
            }
        }
    })
}
