//! Where an old tape hid something. What a new recording has in the same place is hidden too,
//! although the old tape does not know the secret and no rule may find it any more.

use std::collections::BTreeSet;

use super::detect::{Found, first, last, values};
use super::{Secret, placeholders};
use crate::Tape;
use crate::rewrite::{Rewriter, Role};

/// How much text on each side of a placeholder marks its place.
const CONTEXT: usize = 32;
/// With less on both sides together, a place could be anywhere.
const LEAST_CONTEXT: usize = 4;
const LONGEST_VALUE: usize = 1024;

#[derive(Default)]
pub struct Gaps {
    /// The text before and after each placeholder. An empty side is the string's start or end.
    places: BTreeSet<(String, String)>,
    most_words: usize,
    /// The lengths of the secrets that version 1 has a fingerprint of. It did not count words.
    lengths: Vec<usize>,
}

impl Gaps {
    pub fn of(mut tape: Tape) -> Self {
        let rules = &tape.manifest.redact;
        let lengths = rules.fingerprints.iter().map(|secret| secret.length).collect();
        let mut gaps = Self { most_words: rules.words.max(1), lengths, ..Self::default() };
        let mut rewriter = Rewriter::default();
        for exchange in &mut tape.exchanges {
            rewriter.request(&mut exchange.request, &mut |_: Role, text: &str| {
                gaps.note(text);
                Vec::new()
            });
        }
        gaps
    }

    /// What `text` has in the old tape's places.
    pub fn find(&self, text: &str) -> Found {
        let mut found = Found::new();
        for (before, after) in self.places.iter().filter(|(_, after)| text.contains(after)) {
            let starts = text.match_indices(before).map(|(at, _)| at + before.len());
            for start in starts.take(if before.is_empty() { 1 } else { usize::MAX }) {
                let rest = first(&text[start..], LONGEST_VALUE);
                let length =
                    if after.is_empty() { Some(text.len() - start) } else { rest.find(after) };
                let value = length.and_then(|length| rest.get(..length)).filter(|it| self.fits(it));
                found.extend(value.map(|value| (start..start + value.len(), Secret::Pattern)));
            }
        }
        found
    }

    fn fits(&self, value: &str) -> bool {
        let words = value.split_whitespace().count();
        value.trim() == value
            && !values::is_stand_in(value)
            && placeholders(value).next().is_none()
            && ((1..=self.most_words).contains(&words) || self.lengths.contains(&value.len()))
    }

    fn note(&mut self, text: &str) {
        for span in placeholders(text) {
            // Other placeholders, and facts such as `{{CWD}}`, will not be in the new text.
            let before = last(&text[..span.start], CONTEXT);
            let before = &before[placeholders(before).last().map_or(0, |other| other.end)..];
            let before = before.rsplit("}}").next().unwrap_or(before);
            let after = first(&text[span.end..], CONTEXT);
            let after =
                &after[..placeholders(after).next().map_or(after.len(), |other| other.start)];
            let after = after.split("{{").next().unwrap_or(after);
            let is_bounded = (!before.is_empty() || span.start == 0)
                && (!after.is_empty() || span.end == text.len());
            if is_bounded && before.trim_start().len() + after.trim_end().len() >= LEAST_CONTEXT {
                self.places.insert((before.into(), after.into()));
            }
        }
    }
}
