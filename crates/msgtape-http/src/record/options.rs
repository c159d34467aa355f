//! How a recording is made.

use std::path::Path;
use std::sync::Arc;

use msgtape_tape::matching::Rules;
use msgtape_tape::redact::{PatternError, Redactor};
use msgtape_tape::{Manifest, Overwrite, RedactRules, Var};

/// The settings of a [`Recorder`](super::Recorder).
#[derive(Debug, Clone)]
pub struct Options {
    /// Whether a tape that is already there may be replaced. By default it may not.
    pub overwrite: Overwrite,
    /// What to overwrite besides the built-in kinds of secret.
    pub redaction: Redaction,
    /// Text that varies between runs, for the tape to remember.
    pub vars: Vec<Var>,
    /// JSON pointers that matching ignores, for the tape to remember.
    pub ignore: Vec<String>,
    /// Paths to store besides messages, `count_tokens` and `models`.
    pub also: Vec<String>,
    /// Called at once with each line that a user should see: an upstream's failure, or the disk's.
    pub on_problem: fn(&str),
}

/// Redaction rules, ready for use. Recorders that share one also share the secrets that they learn.
#[derive(Debug, Clone, Default)]
pub struct Redaction {
    pub(super) rules: RedactRules,
    pub(super) redactor: Arc<Redactor>,
}

/// Why a recording cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The tape's place cannot be taken, or written to.
    #[error(transparent)]
    Tape(#[from] msgtape_tape::Error),
    /// A redaction pattern is no regular expression.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// The variable of this name would redact nothing, as after a slip in its spelling.
    #[error("cannot redact the value of {0}: the variable is not set, or is too short to look for")]
    Variable(String),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            overwrite: Overwrite::Never,
            redaction: Redaction::default(),
            vars: Vec::new(),
            ignore: Vec::new(),
            also: Vec::new(),
            on_problem: |_| {},
        }
    }
}

impl Options {
    /// Adds the rules of the tape that is to be replaced: above all, what it redacted stays redacted.
    pub(super) fn after(mut self, tape: &Path) -> Result<Self, StartError> {
        if self.overwrite == Overwrite::Never {
            return Ok(self);
        }
        let old = Manifest::of_tape(tape)?;
        let ours =
            Rules { vars: self.vars, ignore: self.ignore, redact: self.redaction.rules.clone() };
        let Rules { vars, ignore, redact } = ours.after(&old);
        if redact != self.redaction.rules {
            self.redaction = Redaction::new(redact, |name| std::env::var(name).ok())?;
        }
        let mut also = [old.also, self.also].concat();
        also.sort();
        also.dedup();
        Ok(Self { vars, ignore, also, ..self })
    }
}

impl Redaction {
    /// `variable` gives the value of an environment variable that the rules name.
    pub fn new(
        rules: RedactRules,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, StartError> {
        let redactor = Redactor::new(&rules, variable)?;
        match redactor.unusable_env().first() {
            Some(name) => Err(StartError::Variable(name.clone())),
            None => Ok(Self { rules, redactor: redactor.into() }),
        }
    }
}
