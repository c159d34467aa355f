//! The user's own rules: `--redact` and `--redact-env`.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memchr::memmem;
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::detect::Found;
use super::detect::values::is_scrambled;
use super::{Secret, encoded};
use crate::RedactRules;

/// A shorter value would be found all over ordinary text.
const SHORTEST_VALUE: usize = 4;

/// Why a tape cannot be redacted as asked. It never quotes a rule, which may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// A rule is empty, as when a shell variable was not set.
    #[error("a --redact rule is empty, and would hide nothing")]
    Empty,
    /// A rule is a regular expression that is too large to use.
    #[error("a --redact rule is too large a regular expression")]
    TooLarge,
    /// The variable of this name would hide nothing, as after a slip in its spelling.
    #[error("cannot redact the value of {0}: the variable is not set, or is too short to look for")]
    Variable(String),
    /// The tape that is to be replaced hid text by more rules than were given now.
    #[error(
        "{tape} was made with {rules} that it does not store, and replacing it could let out \
         what it hides; give --redact again, or delete the tape to start afresh"
    )]
    Forgotten {
        /// The tape's folder.
        tape: String,
        /// How many, such as `2 --redact rules`.
        rules: String,
    },
    /// The `tape.json` of the tape that is to be replaced cannot be read.
    #[error(transparent)]
    Tape(#[from] crate::Error),
}

#[derive(Default)]
pub struct Rules {
    /// As they were given.
    pub given: RedactRules,
    pub unusable_env: Vec<String>,
    /// One for each pattern, then one for each usable variable.
    each: Vec<Rule>,
}

struct Rule {
    literal: String,
    encoded: Vec<(String, Secret)>,
    regex: Option<Regex>,
    variable: Option<String>,
    has_hidden: AtomicBool,
}

impl Rules {
    pub fn new(
        given: &RedactRules,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, RuleError> {
        let mut rules = Self { given: given.clone(), ..Self::default() };
        let mut add = |literal: &str, regex, variable| {
            rules.each.push(Rule {
                literal: literal.into(),
                encoded: encoded::spellings(literal).collect(),
                regex,
                variable,
                has_hidden: false.into(),
            });
        };
        for pattern in &given.patterns {
            match Regex::new(pattern) {
                Err(regex::Error::CompiledTooBig(_)) => return Err(RuleError::TooLarge),
                regex => add(pattern, regex.ok(), None),
            }
        }
        for name in &given.env {
            match env(name).as_deref().map(str::trim).filter(|it| it.len() >= SHORTEST_VALUE) {
                Some(value) => add(value, None, Some(name.clone())),
                None => rules.unusable_env.push(name.clone()),
            }
        }
        Ok(rules)
    }

    /// With `is_for_tape`, the rules that find something are noted as used.
    pub fn find(&self, text: &str, is_for_tape: bool) -> Found {
        let mut found = Found::new();
        for Rule { literal, encoded, regex, variable, has_hidden } in &self.each {
            let before = found.len();
            let typed =
                memmem::find_iter(text.as_bytes(), literal).map(|at| at..at + literal.len());
            let matches = regex.iter().flat_map(|regex| regex.find_iter(text)).map(|it| it.range());
            let kind = if variable.is_some() { Secret::EnvValue } else { Secret::Pattern };
            found.extend(typed.chain(matches).filter(|it| !it.is_empty()).map(|span| (span, kind)));
            for (spelling, kind) in encoded {
                let starts = memmem::find_iter(text.as_bytes(), spelling);
                found.extend(starts.map(|at| (at..at + spelling.len(), *kind)));
            }
            if is_for_tape && found.len() > before {
                has_hidden.store(true, Relaxed);
            }
        }
        let recognised = self.given.fingerprints.iter().flat_map(|secret| secret.find(text));
        found.extend(recognised.map(|span| (span, Secret::Pattern)));
        found
    }

    /// A line for each of `asked` that has hidden nothing.
    pub fn idle(&self, asked: &RedactRules) -> Vec<String> {
        let idle = self.each.iter().filter(|rule| !rule.has_hidden.load(Relaxed));
        let lines = idle.filter_map(|rule| match &rule.variable {
            Some(name) => {
                asked.env.contains(name).then(|| format!("--redact-env {name} found nothing"))
            }
            None => {
                let nth = asked.patterns.iter().position(|it| *it == rule.literal)? + 1;
                let how = if rule.regex.is_some() { "" } else { ", and is no regular expression" };
                Some(format!("--redact rule {nth} found nothing{how}"))
            }
        });
        lines.collect()
    }

    /// How many rules have hidden something and cannot be stored.
    pub fn unstored(&self) -> usize {
        let used = self.each.iter().filter(|rule| rule.has_hidden.load(Relaxed));
        used.filter(|rule| rule.variable.is_none() && !is_storable(&rule.literal)).count()
    }
}

/// The rules as a tape stores them: with nothing that spells out or confirms a secret.
pub fn storable(rules: &RedactRules) -> RedactRules {
    let patterns = rules.patterns.iter().filter(|pattern| is_storable(pattern)).cloned().collect();
    RedactRules { patterns, fingerprints: Vec::new(), ..rules.clone() }
}

/// Whether a pattern describes a kind of secret, as `ACME-[0-9]+` does, and spells out none.
fn is_storable(pattern: &str) -> bool {
    let is_kind = |pattern: Hir| leaves_open(&pattern) && !is_scrambled(&literal_text(&pattern));
    regex_syntax::parse(pattern).is_ok_and(is_kind)
}

/// What a pattern spells out. A password may have `\d+` in it by chance.
fn literal_text(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        other => other.subs().iter().map(literal_text).collect(),
    }
}

/// Whether every match has a run of characters that the pattern does not give. A class that takes
/// a space, as `.` and `\W` do, may only stand between the words of a secret.
fn leaves_open(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Concat(parts) => parts.iter().any(leaves_open),
        HirKind::Alternation(choices) => choices.iter().all(leaves_open),
        HirKind::Capture(group) => leaves_open(&group.sub),
        HirKind::Repetition(run) if run.min > 0 => match run.sub.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                let has = |c| class.iter().any(|range| (range.start()..=range.end()).contains(&c));
                let is_wide =
                    ['0'..='9', 'a'..='z', 'A'..='Z'].into_iter().any(|mut all| all.all(has));
                is_wide && !has(' ') && run.max.is_none_or(|max| max >= 3)
            }
            _ => leaves_open(&run.sub),
        },
        _ => false,
    }
}

/// Refuses to replace a tape with fewer rules than it had and could not store.
pub fn check_given_again(
    new: &RedactRules,
    old: &RedactRules,
    tape: &Path,
) -> Result<(), RuleError> {
    let needed = old.unstored.max(usize::from(!old.fingerprints.is_empty()));
    let given = new.patterns.iter().filter(|pattern| !old.patterns.contains(pattern)).count()
        + new.env.iter().filter(|name| !old.env.contains(name)).count();
    if given >= needed {
        return Ok(());
    }
    let rules = msgtape_protocol::text::count(needed, "--redact rule");
    Err(RuleError::Forgotten { tape: tape.display().to_string(), rules })
}
