//! What may differ between one tape and this run.

use jiff::ZonedDateTime;
use msgtape_tape::facts::{Facts, Remembered, TEMPORARY_FOLDER, fill};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Manifest, RedactRules};
use regex::Regex;

use super::dates::Clocks;

#[derive(Debug)]
pub(crate) struct Leeway {
    pub facts: Vec<FactPair>,
    pub vars: Vec<(String, Regex)>,
    pub redactor: Redactor,
    /// How many words a placeholder for a secret may stand for.
    pub(super) secret_words: usize,
    /// The temporary folders of the recording and of this run.
    pub(super) temporary: Vec<String>,
    /// `None` if the tape does not say when it was made.
    pub(super) clocks: Option<Clocks>,
}

/// One fact, in the recording and in this run.
#[derive(Debug)]
pub(crate) struct FactPair {
    pub name: String,
    pub then: Remembered,
    pub now: Option<String>,
    /// How it reads in a recorded text whose placeholders have been filled in.
    pub in_recording: String,
}

impl Leeway {
    pub fn new(
        manifest: &Manifest,
        facts: &Facts,
        vars: Vec<(String, Regex)>,
        (redactor, redact): (Redactor, &RedactRules),
        started: &ZonedDateTime,
    ) -> Self {
        let recorded = manifest.facts.iter().map(|(name, then)| (name, then.clone()));
        // A hand-written tape may use a fact that the user names without listing it.
        let unlisted =
            facts.iter().filter(|it| it.is_set_by_user && !manifest.facts.contains_key(&it.name));
        let unlisted =
            unlisted.map(|it| (&it.name, Remembered::Public { default: it.value.clone() }));
        let pair = |(name, then): (&String, Remembered)| {
            let now = facts.get(name).map(String::from);
            let value = now.as_deref().filter(|_| then.has_placeholder()).or(then.value());
            let in_recording = value.map_or_else(|| format!("{{{{{name}}}}}"), String::from);
            FactPair { name: name.clone(), then, now, in_recording }
        };
        let temporary = manifest.facts.get(TEMPORARY_FOLDER).and_then(Remembered::value);
        let temporary = temporary.into_iter().chain(facts.get(TEMPORARY_FOLDER));
        Self {
            facts: recorded
                .chain(unlisted)
                .map(pair)
                .filter(|it| !it.in_recording.is_empty())
                .collect(),
            vars,
            redactor,
            secret_words: redact.words,
            temporary: temporary.map(String::from).collect(),
            clocks: Clocks::new(manifest, started),
        }
    }

    /// This run's value for a placeholder.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        let fact = self.facts.iter().find(|it| it.name == name && it.then.has_placeholder())?;
        Some(&fact.in_recording)
    }

    /// A recorded text with this run's facts, or `None` if it has no placeholder.
    pub fn fill(&self, text: &str) -> Option<String> {
        self.facts.first().and_then(|_| fill(text, |name| self.value_of(name)))
    }
}

impl FactPair {
    /// How a verdict lists it. The spellings of a folder or a commit are one fact to a reader.
    pub fn label(&self) -> &str {
        let forms = ["_SLUG", "_DASHED", "_POSIX", "_URL", "_TILDE", "_NAME", "_SHORT"];
        forms.iter().find_map(|form| self.name.strip_suffix(form)).unwrap_or(&self.name)
    }

    /// Whether this run has another value than the recording.
    pub fn has_changed(&self) -> bool {
        self.now.as_ref().is_some_and(|now| self.then.starts(now) != Some(now.len()))
    }
}
