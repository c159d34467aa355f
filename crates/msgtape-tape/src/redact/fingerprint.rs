//! Recognises a secret by the hash that a version 1 tape holds of it.

use std::ops::Range;

use crate::Fingerprint;
use crate::tape::sha256;

impl Fingerprint {
    /// Where the secret is in `text`.
    pub(super) fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let bytes = text.as_bytes();
        let start = &bytes[..bytes.len().min(self.length.saturating_sub(1))];
        let mut rolling = start.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
        bytes.windows(self.length.max(1)).enumerate().filter_map(move |(start, window)| {
            let whole = rolling.wrapping_add(window[window.len() - 1]);
            rolling = whole.wrapping_sub(window[0]);
            (whole == self.sum && sha256(&[window]) == self.sha256)
                .then(|| start..start + window.len())
        })
    }
}
