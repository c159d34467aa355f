//! What a secret is overwritten with.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Redactions, Secret};

/// What a tape's first secret becomes. The next become `REDACTED_2`, `REDACTED_3` and so on, and an
/// account's UUID becomes zeros.
pub const PLACEHOLDER: &str = "REDACTED";

/// Where the placeholders in a text are: `REDACTED`, `REDACTED_2` and so on.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(PLACEHOLDER).map(|(start, _)| {
        let end = start + PLACEHOLDER.len();
        let number = text[end..].strip_prefix('_').unwrap_or_default();
        let digits = number.bytes().take_while(u8::is_ascii_digit).count();
        start..if digits == 0 { end } else { end + 1 + digits }
    })
}

/// Gives each secret of one tape a placeholder of its own.
#[derive(Default)]
pub(super) struct Numbering {
    /// The placeholders that the traffic itself holds, as another tool's cassette may.
    pub taken: HashSet<String>,
    /// The secrets that were first hidden since this was last taken.
    pub report: Redactions,
    pub most_words: usize,
    given: HashMap<String, String>,
    zeroed: HashSet<String>,
    last: usize,
}

impl Numbering {
    pub fn placeholder(&mut self, value: &str, kind: Secret) -> String {
        if let Some(given) = self.given.get(value) {
            return given.clone();
        }
        let placeholder = loop {
            self.last += 1;
            let next = match self.last {
                1 => PLACEHOLDER.into(),
                nth => format!("{PLACEHOLDER}_{nth}"),
            };
            if !self.taken.contains(&next) {
                break next;
            }
        };
        self.report.add(kind, 1);
        self.most_words = self.most_words.max(value.split_whitespace().count());
        self.given.insert(value.into(), placeholder.clone());
        placeholder
    }

    /// Counts an id that became zeros.
    pub fn count_zeroed(&mut self, id: &str, kind: Secret) {
        if self.zeroed.insert(id.into()) {
            self.report.add(kind, 1);
        }
    }
}
