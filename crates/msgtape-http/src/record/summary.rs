//! How a recording ends.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use msgtape_protocol::text::count;
use msgtape_tape::Tape;
use msgtape_tape::redact::Redactions;

use super::store::Store;

/// A recording that has ended and still lies beside its tape. Its methods block on the disk.
#[must_use = "finish or discard it"]
pub struct Recording(Arc<Store>);

/// What became of a recording. It displays as a few lines for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordingSummary {
    /// The tape's folder.
    pub tape: PathBuf,
    /// Why the recording did not take the tape's place, if it did not.
    pub shortfall: Option<Shortfall>,
    /// Where it stays then, unless it is empty.
    pub kept_at: Option<PathBuf>,
    /// How many exchanges it has.
    pub exchanges: usize,
    /// What was overwritten in them.
    pub redacted: Redactions,
    /// How many calls were relayed but not stored, by the start of their path.
    pub unstored: BTreeMap<String, usize>,
    /// What else the user should know: failures that are on the tape, and rules that found nothing.
    pub notes: Vec<String>,
}

/// Why a recording does not take its tape's place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Shortfall {
    /// Recording itself failed, as on a full disk.
    #[error("{0}")]
    Failed(String),
    /// No request that belongs on a tape arrived.
    #[error("there was no request to record")]
    NoRequest,
    /// No request got a response; this was the last error.
    #[error("{0}")]
    Upstream(String),
    /// Every request was refused for its key, or abandoned.
    #[error("every request failed authentication or got no response")]
    NoAnswer,
    /// It has a failure, such as an outage or a lack of credit, that the tape does not have.
    #[error(
        "{0}, and the tape is of a run that went better; to replace it anyway, delete it first"
    )]
    Worse(String),
    /// The caller said so.
    #[error("the run failed")]
    Unsuccessful,
}

impl Recording {
    pub(super) fn of(store: Arc<Store>) -> Self {
        store.close();
        Self(store)
    }

    /// Its folder, which can be opened as a tape. Files that are added to it move with it.
    pub fn folder(&self) -> &Path {
        self.0.writer.folder()
    }

    /// What makes it unfit to be the tape, however the run went.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let Self(store) = self;
        if let Some(cause) = store.failure() {
            return Some(Shortfall::Failed(cause.into()));
        }
        let tally = store.tally();
        if tally.has_answer {
            let worse = tally.setbacks.worse_than(|| Tape::open(store.writer.target()).ok());
            return worse.map(Shortfall::Worse);
        }
        Some(match tally.upstream_error.clone() {
            Some(cause) => Shortfall::Upstream(cause),
            None if store.writer.committed() == 0 => Shortfall::NoRequest,
            None => Shortfall::NoAnswer,
        })
    }

    /// With `success` and no shortfall, it takes the tape's place. Otherwise both stay.
    pub fn finish(self, success: bool) -> RecordingSummary {
        let writer = &self.0.writer;
        let shortfall = self
            .shortfall()
            .or((!success).then_some(Shortfall::Unsuccessful))
            .or_else(|| writer.finish().err().map(|error| Shortfall::Failed(error.to_string())));
        let kept_at = shortfall.as_ref().and_then(|_| writer.keep()).map(Path::to_owned);
        let (tape, exchanges) = (writer.target().into(), writer.committed());
        let tally = self.0.tally();
        let mut notes = Vec::new();
        if shortfall.is_none() {
            notes.extend(tally.setbacks.notes());
        }
        if exchanges > 0 {
            notes.extend(self.0.redactor.idle_rules());
        }
        let (redacted, unstored) = (tally.redacted.clone(), tally.unstored.clone());
        RecordingSummary { tape, shortfall, kept_at, exchanges, redacted, unstored, notes }
    }

    /// Removes it, and leaves the tape as it was.
    pub fn discard(self) {
        self.0.writer.discard();
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.0.tally().claim = None;
    }
}

impl RecordingSummary {
    /// Whether the recording took the tape's place.
    pub fn is_saved(&self) -> bool {
        self.shortfall.is_none()
    }
}

impl fmt::Display for RecordingSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tape, exchanges) = (self.tape.display(), count(self.exchanges, "exchange"));
        match &self.shortfall {
            None => write!(formatter, "recorded {exchanges} in {tape}")?,
            Some(shortfall) => write!(formatter, "{tape} was not written: {shortfall}")?,
        }
        if let Some(folder) = &self.kept_at {
            write!(formatter, "\nthe recording, with {exchanges}, is in {}", folder.display())?;
        }
        if !self.redacted.is_empty() {
            write!(formatter, "\nredacted {}", self.redacted)?;
        }
        self.notes.iter().try_for_each(|note| write!(formatter, "\n{note}"))?;
        self.unstored.iter().try_for_each(|(path, &calls)| {
            let calls = count(calls, "call");
            write!(formatter, "\nrelayed {calls} to {path}, which only `--also {path}` stores")
        })
    }
}
