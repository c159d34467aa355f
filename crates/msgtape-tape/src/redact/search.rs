//! Applies every rule to one string.

use std::ops::Range;

use memchr::memmem;

use super::account::{self, ZERO_UUID};
use super::{Keys, PLACEHOLDER, Redactor, Report, Secret, shapes, urls};
use crate::rewrite::{Edit, Finder, Role};

type Found = Vec<(Range<usize>, Secret)>;

/// The search of one exchange.
pub struct Search<'a> {
    redactor: &'a Redactor,
    /// The secrets whose value is known, each with a finder for as much of it as gives it away.
    values: Vec<(memmem::Finder<'a>, &'a str, Secret)>,
    /// Whether a secret could be in text, as opposed to a field that is secret by its position.
    pub suspect: bool,
    /// Whether a string has to be decoded to tell.
    must_decode: bool,
    pub report: Report,
}

impl<'a> Search<'a> {
    pub fn new(redactor: &'a Redactor, keys: &'a Keys) -> Self {
        let env_values = redactor.env_values.iter().map(|value| (value.as_str(), Secret::EnvValue));
        let values: Vec<_> = keys
            .iter()
            .chain(env_values)
            .map(|(value, secret)| {
                (memmem::Finder::new(telling_start(value, secret)), value, secret)
            })
            .collect();
        let is_escaped = |byte: &u8| !(b' '..=b'~').contains(byte) || matches!(byte, b'"' | b'\\');
        let must_decode = !redactor.patterns.is_empty()
            || !redactor.fingerprints.is_empty()
            || values.iter().any(|(_, value, _)| value.as_bytes().iter().any(is_escaped));
        Self { redactor, values, suspect: true, must_decode, report: Report::default() }
    }

    /// Scans a whole body once, which spares a clean one the search of each string.
    pub fn within(self, json: &str) -> Self {
        Self { suspect: self.could_hold_a_secret(json), ..self }
    }

    fn could_hold_a_secret(&self, escaped: &str) -> bool {
        self.must_decode || hides_ascii(escaped) || !self.built_in(escaped).is_empty()
    }

    fn built_in(&self, text: &str) -> Found {
        let mut found = Found::new();
        for (start, value, secret) in &self.values {
            found.extend(start.find_iter(text.as_bytes()).map(|at| {
                let same =
                    text.as_bytes()[at..].iter().zip(value.bytes()).take_while(|(a, b)| *a == b);
                (at..at + same.count(), *secret)
            }));
        }
        if text.len() >= shapes::SHORTEST {
            found.extend(shapes::find(text).map(|span| (span, Secret::KeyShape)));
        }
        found.extend(urls::find(text).into_iter().map(|span| (span, Secret::UrlCredential)));
        found
    }

    fn in_text(&self, text: &str) -> Found {
        let mut found = self.built_in(text);
        let matches = self
            .redactor
            .patterns
            .iter()
            .flat_map(|pattern| pattern.find_iter(text))
            .map(|found| found.range());
        let recognised = self.redactor.fingerprints.iter().flat_map(|secret| secret.find(text));
        found.extend(matches.chain(recognised).map(|span| (span, Secret::Pattern)));
        found
    }

    /// Joins secrets that overlap, so that no part of either is left. One that lies within an
    /// earlier placeholder is no secret, and one that overlaps it takes it in.
    pub fn overwrite(&mut self, text: &str, found: Found) -> Vec<Edit> {
        if found.is_empty() {
            return Vec::new();
        }
        let earlier =
            [PLACEHOLDER, ZERO_UUID].into_iter().flat_map(|mark| text.match_indices(mark));
        let earlier = earlier.map(|(at, mark)| (at..at + mark.len(), None));
        let found = found.into_iter().filter(|(span, _)| !span.is_empty());
        let mut spans: Vec<_> =
            found.map(|(span, secret)| (span, Some(secret))).chain(earlier).collect();
        spans.sort_by_key(|(span, _)| span.start);
        spans.dedup_by(|(next, next_secret), (span, secret)| {
            let overlaps = next.start < span.end;
            if overlaps {
                span.end = span.end.max(next.end);
                *secret = secret.or(*next_secret);
            }
            overlaps
        });
        spans.retain(|(span, _)| ![PLACEHOLDER, ZERO_UUID].contains(&&text[span.clone()]));
        let edit = |(span, secret): (Range<usize>, Option<Secret>)| {
            let secret = secret?;
            self.report.add(secret, 1);
            let is_id =
                secret == Secret::AccountId && account::is_uuid(text[span.clone()].as_bytes());
            Some(Edit { span, with: if is_id { ZERO_UUID } else { PLACEHOLDER }.into() })
        };
        spans.into_iter().filter_map(edit).collect()
    }
}

impl Finder for Search<'_> {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        let mut found = match role {
            Role::McpToken => vec![(0..text.len(), Secret::McpToken)],
            Role::UserId => vec![(0..text.len(), Secret::UserId)],
            Role::Opaque => match account::in_base64(text) {
                // A signature is read only as base64: a pattern that matched by chance would break it.
                Some(edits) if !self.suspect || self.built_in(text).is_empty() => {
                    edits.iter().for_each(|_| self.report.add(Secret::OpaqueId, 1));
                    return edits;
                }
                _ => self.in_text(text),
            },
            _ => self.in_text(text),
        };
        if role == Role::ErrorText {
            found.extend(account::in_error_text(text).map(|span| (span, Secret::AccountId)));
        }
        found.retain(|(span, _)| text.get(span.clone()).is_some());
        self.overwrite(text, found)
    }

    #[inline]
    fn may_find(&self, role: Role, escaped: &str) -> bool {
        matches!(role, Role::McpToken | Role::UserId | Role::Opaque | Role::ErrorText)
            || (self.suspect && self.could_hold_a_secret(escaped))
    }
}

/// A stream can end in the middle of a key, so a key is known by its first half.
fn telling_start(value: &str, secret: Secret) -> &[u8] {
    const SHORTEST: usize = 12;
    let is_key = secret == Secret::KeyInUse && value.is_ascii();
    let length = if is_key { SHORTEST.max(value.len() / 2).min(value.len()) } else { value.len() };
    &value.as_bytes()[..length]
}

/// Whether an escape stands for a printable ASCII character that could be part of a secret.
fn hides_ascii(escaped: &str) -> bool {
    let bytes = escaped.as_bytes();
    memchr::memchr_iter(b'\\', bytes)
        .any(|at| matches!(bytes[at + 1..], [b'/', ..] | [b'u', b'0', b'0', b'2'..=b'7', ..]))
}
