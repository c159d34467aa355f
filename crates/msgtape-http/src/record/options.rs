//! How a recording is made.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use msgtape_tape::facts::Facts;
use msgtape_tape::redact::{self, Keys, Redactor, RuleError};
use msgtape_tape::{Manifest, Overwrite, RedactRules, Var};

/// The settings of a [`Recorder`](super::Recorder).
#[derive(Debug, Clone)]
pub struct RecorderOptions {
    /// Whether a tape that is already there may be replaced. By default it may not.
    pub overwrite: Overwrite,
    /// What to overwrite besides the built-in kinds of secret.
    pub redaction: Redaction,
    /// The facts that become placeholders. By default there are none, not even the machine's.
    pub facts: Facts,
    /// Text that varies between runs, for the tape to remember.
    pub vars: Vec<Var>,
    /// JSON pointers that matching ignores, for the tape to remember.
    pub ignore: Vec<String>,
    /// Paths to store besides messages, `count_tokens` and `models`.
    pub also: Vec<String>,
    /// Called at once with each line that a user should see: an upstream's failure, or the disk's.
    pub on_problem: fn(&str),
}

/// Redaction rules that have been checked. Recorders that share one also share the keys that they
/// learn, since a test may log in for the tests after it.
#[derive(Debug, Clone, Default)]
pub struct Redaction {
    pub(super) rules: RedactRules,
    pub(super) keys: Arc<Mutex<Keys>>,
}

/// Why a recording cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The tape's place cannot be taken, or written to.
    #[error(transparent)]
    Tape(#[from] msgtape_tape::Error),
    /// Something that should be hidden would not be.
    #[error(transparent)]
    Redaction(#[from] RuleError),
    /// Another recorder has this tape.
    #[error("{} is being recorded by another run; give each run a tape of its own", .0.display())]
    Busy(PathBuf),
    /// The file that keeps other recorders away cannot be made.
    #[error("{}: {cause}", file.display())]
    Lock {
        /// The file.
        file: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

impl Default for RecorderOptions {
    fn default() -> Self {
        Self {
            overwrite: Overwrite::Never,
            redaction: Redaction::default(),
            facts: Facts::default(),
            vars: Vec::new(),
            ignore: Vec::new(),
            also: Vec::new(),
            on_problem: |_| {},
        }
    }
}

impl RecorderOptions {
    /// Adds the rules for matching and storing of the tape that is to be replaced.
    pub(super) fn after(self, tape: &Path) -> Result<Self, StartError> {
        if self.overwrite == Overwrite::Never {
            return Ok(self);
        }
        let mut old = Manifest::of_tape(tape)?;
        old.vars.retain(|var| self.vars.iter().all(|new| new.name != var.name));
        old.ignore.retain(|pointer| !self.ignore.contains(pointer));
        old.also.retain(|path| !self.also.contains(path));
        Ok(Self {
            vars: [old.vars, self.vars].concat(),
            ignore: [old.ignore, self.ignore].concat(),
            also: [old.also, self.also].concat(),
            ..self
        })
    }
}

impl Redaction {
    /// Fails if a rule would hide nothing, as a variable that is not set does.
    pub fn new(rules: RedactRules) -> Result<Self, RuleError> {
        Redactor::for_tape(&rules, None, &redact::environment())?;
        Ok(Self { rules, ..Self::default() })
    }
}
