//! Lets a tape recognise a secret that `--redact` spelled out, without storing it.

use std::ops::Range;

use crate::tape::sha256;
use crate::{Fingerprint, RedactRules};

/// The rules as a tape stores them: each pattern that is plain text becomes its fingerprint.
pub fn storable(rules: &RedactRules) -> RedactRules {
    let mut stored = RedactRules { patterns: Vec::new(), ..rules.clone() };
    for pattern in &rules.patterns {
        match pattern.split('|').map(literal).collect::<Option<Vec<String>>>() {
            Some(secrets) => {
                stored.fingerprints.extend(secrets.iter().map(|secret| Fingerprint::of(secret)))
            }
            None => stored.patterns.push(pattern.clone()),
        }
    }
    stored
}

/// The text that a pattern spells out. A bare dot, as in an address, is taken to mean a dot.
fn literal(pattern: &str) -> Option<String> {
    let mut characters = pattern.chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => characters.next().filter(|escaped| !escaped.is_alphanumeric())?,
            '*' | '+' | '?' | '(' | ')' | '[' | ']' | '{' | '}' | '^' | '$' => return None,
            plain => plain,
        });
    }
    Some(text).filter(|text| !text.is_empty() && !text.contains(".."))
}

impl Fingerprint {
    fn of(secret: &str) -> Self {
        Self {
            length: secret.len(),
            sum: sum(secret.as_bytes()),
            sha256: sha256(&[secret.as_bytes()]),
        }
    }

    /// Where the secret is in `text`.
    pub(super) fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let bytes = text.as_bytes();
        let mut rolling = sum(&bytes[..bytes.len().min(self.length.saturating_sub(1))]);
        bytes.windows(self.length.max(1)).enumerate().filter_map(move |(start, window)| {
            let whole = rolling.wrapping_add(window[window.len() - 1]);
            rolling = whole.wrapping_sub(window[0]);
            (whole == self.sum && sha256(&[window]) == self.sha256)
                .then(|| start..start + window.len())
        })
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}
