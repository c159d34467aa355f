//! The secrets whose value is known.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;

use super::detect::{Found, literals};
use super::{Secret, encoded, keys};

#[derive(Clone, Default)]
pub struct Known {
    kinds: HashMap<Arc<str>, Secret>,
    /// Those that are looked for everywhere, in the order of learning. Any other, such as the
    /// password `orange`, is a secret only in a place that marks it as one.
    distinct: Vec<Arc<str>>,
    /// The search for `distinct`, and the value that each of its literals belongs to.
    search: OnceLock<(AhoCorasick, Vec<Arc<str>>)>,
}

impl Known {
    pub fn add(&mut self, value: &str, kind: Secret) {
        let stands_out = keys::stands_out(value, kind);
        self.insert(value, kind, stands_out);
        // An account's id inside a signature is zeroed in place.
        if stands_out && kind != Secret::AccountId {
            encoded::spellings(value).for_each(|(it, kind)| self.insert(&it, kind, true));
        }
    }

    fn insert(&mut self, value: &str, kind: Secret, stands_out: bool) {
        if !self.has(value) {
            let value = Arc::<str>::from(value);
            if stands_out {
                self.distinct.push(value.clone());
                self.search.take();
            }
            self.kinds.insert(value, kind);
        }
    }

    pub fn has(&self, value: &str) -> bool {
        self.kinds.contains_key(value)
    }

    /// Whether some value is not among the [`distinct`](Self::distinct) ones.
    pub fn has_common_words(&self) -> bool {
        self.kinds.len() > self.distinct.len()
    }

    pub fn distinct(&self) -> &[Arc<str>] {
        &self.distinct
    }

    /// As much of a known value as gives it away. A stream can end in the middle of a key, so a
    /// key is known by its first half.
    pub fn telling_start<'a>(&self, value: &'a str) -> &'a str {
        const SHORTEST: usize = 12;
        let is_key = self.kinds[value] == Secret::KeyInUse && value.is_ascii();
        if is_key { &value[..SHORTEST.max(value.len() / 2).min(value.len())] } else { value }
    }

    /// Where the distinct values are.
    pub fn find(&self, text: &str) -> Found {
        if self.distinct.is_empty() {
            return Found::new();
        }
        let (search, owners) = self.search.get_or_init(|| {
            let (spellings, owners): (Vec<&str>, Vec<_>) = (self.distinct.iter())
                .flat_map(|value| {
                    let start = Some(self.telling_start(value)).filter(|it| it.len() < value.len());
                    start.into_iter().chain([&**value]).map(|spelling| (spelling, value.clone()))
                })
                .unzip();
            (literals(spellings), owners)
        });
        let found = search.find_iter(text).map(|hit| {
            let value = &owners[hit.pattern().as_usize()];
            let same = text[hit.start()..].bytes().zip(value.bytes()).take_while(|(a, b)| a == b);
            (hit.start()..hit.start() + same.count(), self.kinds[value])
        });
        found.collect()
    }
}
