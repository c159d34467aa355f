//! Puts placeholders in place of facts, and values in place of placeholders.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memchr::memmem;

use super::{Facts, Remembered, RememberedFacts, is_name};
use crate::Exchange;
use crate::rewrite::{self, Edit, Finder, Rewriter, Role};

/// Text that only looks like a placeholder gets this after its braces: `{{=USER}}`.
const ESCAPE: char = '=';

/// Finds the facts of a recording in its text. A reference to it is a [`Finder`].
#[derive(Debug, Default)]
pub struct Placeholders(Vec<Sought>);

#[derive(Debug)]
struct Sought {
    name: String,
    value: String,
    search: memmem::Finder<'static>,
    remembered: Remembered,
    is_found: AtomicBool,
}

impl Placeholders {
    /// Looks for each of the facts that stands out from prose.
    pub fn of(facts: &Facts) -> Self {
        Self::of_each(facts.iter().map(|fact| (&*fact.name, &*fact.value, facts.remember(fact))))
    }

    /// Looks for each value that is to have a placeholder of that name.
    pub fn of_each<'a>(facts: impl Iterator<Item = (&'a str, &'a str, Remembered)>) -> Self {
        let sought = facts.map(|(name, value, remembered)| Sought {
            name: name.into(),
            value: value.into(),
            search: memmem::Finder::new(value).into_owned(),
            remembered,
            is_found: AtomicBool::new(false),
        });
        Self(sought.collect())
    }

    /// The text with placeholders, or `None` if it has no fact.
    pub fn hide(&self, text: &str) -> Option<String> {
        rewrite::text(text, &mut &*self)
    }

    /// Takes the placeholders out of exchanges again, and forgets that their facts were found.
    pub fn restore(&self, exchanges: &mut [Exchange]) {
        let value_of = |name: &str| {
            let mut hidden = self.0.iter().filter(|it| it.remembered.has_placeholder());
            hidden.find(|it| it.name == name).map(|it| &*it.value)
        };
        let mut finder = |role, text: &str| match self.may_find(role, text) {
            true => fills(text, value_of),
            false => Vec::new(),
        };
        let mut rewriter = Rewriter::default();
        exchanges.iter_mut().for_each(|exchange| rewriter.exchange(exchange, &mut finder));
        self.0.iter().for_each(|sought| sought.is_found.store(false, Relaxed));
    }

    /// What the tape has to remember: the facts that were found so far.
    pub fn remembered(&self) -> RememberedFacts {
        let found = self.0.iter().filter(|sought| sought.is_found.load(Relaxed));
        found.map(|sought| (sought.name.clone(), sought.remembered.clone())).collect()
    }

    fn edits(&self, text: &str) -> Vec<Edit> {
        let mut found = Vec::new();
        for sought in &self.0 {
            let length = sought.value.len();
            if !(1..=text.len()).contains(&length) {
                continue;
            }
            let spans = sought.search.find_iter(text.as_bytes()).map(|start| start..start + length);
            found.extend(spans.filter(|span| stands_alone(text, span)).map(|span| (span, sought)));
        }
        found.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let (mut edits, mut covered) = (Vec::new(), 0..0);
        for (span, sought) in found {
            // Facts with one value are all remembered, since in another run they may differ.
            if span.start >= covered.end || span == covered {
                sought.is_found.store(true, Relaxed);
            }
            if span.start >= covered.end && sought.remembered.has_placeholder() {
                edits.push(Edit { span: span.clone(), with: format!("{{{{{}}}}}", sought.name) });
                covered = span;
            }
        }
        edits.extend(look_alikes(text).filter_map(|(span, name)| {
            let name = name.trim_start_matches(ESCAPE);
            let sought =
                self.0.iter().find(|it| it.name == name && it.remembered.has_placeholder())?;
            sought.is_found.store(true, Relaxed);
            Some(Edit { span: span.start..span.start + 2, with: format!("{{{{{ESCAPE}") })
        }));
        edits
    }
}

impl Finder for &Placeholders {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        if self.may_find(role, text) { self.edits(text) } else { Vec::new() }
    }

    fn may_find(&self, role: Role, _: &str) -> bool {
        !matches!(role, Role::Id | Role::Opaque | Role::Header)
    }
}

/// The text with a value for each placeholder that `value_of` knows, or `None` if there is none.
pub fn fill<'v>(text: &str, value_of: impl Fn(&str) -> Option<&'v str>) -> Option<String> {
    rewrite::text(text, &mut |_, text: &str| fills(text, &value_of))
}

/// The edits that [`fill`] makes.
pub fn fills<'v>(text: &str, value_of: impl Fn(&str) -> Option<&'v str>) -> Vec<Edit> {
    let edit = |(span, name): (Range<usize>, &str)| {
        let value = value_of(name.trim_start_matches(ESCAPE))?;
        let unescaped = name.strip_prefix(ESCAPE).map(|name| format!("{{{{{name}}}}}"));
        Some(Edit { span, with: unescaped.unwrap_or_else(|| value.into()) })
    };
    look_alikes(text).filter_map(edit).collect()
}

/// Each `{{NAME}}`, escaped or not, and what is between its braces.
pub fn look_alikes(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    memchr::memchr_iter(b'{', text.as_bytes()).filter_map(|start| {
        let rest = text[start..].strip_prefix("{{")?;
        let name = &rest[..rest.find(['{', '}'])?];
        let is_placeholder =
            rest[name.len()..].starts_with("}}") && is_name(name.trim_start_matches(ESCAPE));
        is_placeholder.then(|| (start..start + name.len() + 4, name))
    })
}

/// Whether the span is a whole name or a whole folder, and not the start or end of a longer one.
fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let (before, value, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let is_path = value.contains(['/', '\\']);
    let is_word = |it: char| it.is_ascii_alphanumeric() || (it == '_' && is_path);
    // Tools print JSON and colours, in which `\n` or `[32m` comes right before a word.
    let after_code = before.ends_with("\\n")
        || before
            .strip_suffix('m')
            .is_some_and(|rest| rest.ends_with(|it: char| it.is_ascii_digit()));
    let starts_word = !value.starts_with(is_word) || !before.ends_with(is_word) || after_code;
    let longer_name = after.strip_prefix(['-', '.']).filter(|_| is_path);
    starts_word && !longer_name.unwrap_or(after).starts_with(is_word)
}
