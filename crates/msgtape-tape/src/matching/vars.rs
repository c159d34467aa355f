//! Text that varies between runs: finds it in requests, and carries it into responses.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use regex::Regex;

use crate::Response;
use crate::rewrite::{self, Edit, Role};

/// One occurrence of a var in a request.
#[derive(Debug, Clone)]
pub(super) struct Value {
    /// The var's index.
    var: usize,
    text: String,
}

/// `text` with each var's matches written as `{{NAME}}`, and added to `values`.
pub(super) fn name_values<'a>(
    vars: &[(String, Regex)],
    text: &'a str,
    values: &mut Vec<Value>,
) -> Cow<'a, str> {
    let matches = vars.iter().enumerate().flat_map(|(var, (_, regex))| {
        regex
            .find_iter(text)
            .filter(|found| !found.is_empty())
            .map(move |found| (found.range(), var))
    });
    let found = without_overlaps(matches.collect());
    if found.is_empty() {
        return text.into();
    }
    values.extend(
        found.iter().map(|(span, var)| Value { var: *var, text: text[span.clone()].into() }),
    );
    let named = found.into_iter().map(|(span, var)| (span, format!("{{{{{}}}}}", vars[var].0)));
    msgtape_protocol::json::splice(text, named.collect()).into()
}

/// The leftmost, then longest, spans.
fn without_overlaps<T>(mut spans: Vec<(Range<usize>, T)>) -> Vec<(Range<usize>, T)> {
    spans.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
    spans.dedup_by(|(later, _), (kept, _)| later.start < kept.end);
    spans
}

/// For each recorded value of a var, the different value that it has in this run.
#[derive(Debug, Clone, Default)]
pub struct Bindings(BTreeMap<String, (String, Regex)>);

impl Bindings {
    /// Whether responses can be served as recorded.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Pairs the values of a recorded request with those of the request that matched it.
    pub(super) fn learn(&mut self, vars: &[(String, Regex)], recorded: &[Value], sent: &[Value]) {
        for (var, (_, regex)) in vars.iter().enumerate() {
            let [recorded, sent] = [recorded, sent]
                .map(|values| values.iter().filter(|value| value.var == var).collect::<Vec<_>>());
            if recorded.len() != sent.len() {
                continue;
            }
            for value in &recorded {
                self.0.remove(&value.text);
            }
            // Thinking is served unchanged, so the old value coming back says nothing against a new.
            for (old, new) in recorded.iter().zip(sent).filter(|(old, new)| old.text != new.text) {
                self.0.entry(old.text.clone()).or_insert_with(|| (new.text.clone(), regex.clone()));
            }
        }
    }

    /// The response with this run's values in its text and tool input, or `None` if it has none.
    pub fn apply(&self, response: &Response) -> Option<Response> {
        rewrite::response(response, &mut |role, text: &str| match role {
            Role::Text | Role::ToolInput => self.edits(text),
            _ => Vec::new(),
        })
    }

    /// Where `text` has a recorded value, and what goes there.
    ///
    /// A value counts where its var's pattern finds just it, or where it stands as a whole word.
    /// So `/tmp/a` is replaced in `/tmp/a/notes`, and `12` is not in `123`.
    fn edits(&self, text: &str) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (old, (new, regex)) in &self.0 {
            let mut matches = regex.find_iter(text).map(|found| found.range()).peekable();
            for span in text.match_indices(old).map(|(start, _)| start..start + old.len()) {
                while matches.next_if(|found| found.start < span.start).is_some() {}
                let is_whole = !splits_word(text, span.start) && !splits_word(text, span.end);
                if is_whole || matches.peek() == Some(&span) {
                    edits.push(Edit { span, with: new.clone() });
                }
            }
        }
        edits
    }
}

fn splits_word(text: &str, at: usize) -> bool {
    let is_word = |character: char| character.is_ascii_alphanumeric();
    text[..at].ends_with(is_word) && text[at..].starts_with(is_word)
}
