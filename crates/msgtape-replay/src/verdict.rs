//! How a run went.

use std::fmt;
use std::path::PathBuf;

use msgtape_protocol::align::Hunk;
use msgtape_protocol::text::{count, inert};
use serde::Serialize;

use crate::Recovery;

/// Problems and notes kept for one run, and unused exchanges named in its report.
const LISTED: usize = 20;

/// The outcome of a run. `Display` gives the report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The tape, or how many there were.
    pub tape: String,
    /// Whether it replayed or recorded.
    pub mode: Mode,
    /// How many requests arrived.
    pub requests: usize,
    /// How many of them were answered from the tape, or recorded.
    pub served: usize,
    /// Why the run failed. Of misses and refusals, only the first twenty are here.
    pub problems: Vec<Problem>,
    /// The exchanges that no request used up, such as `tapes/login/002`.
    pub unused: Vec<String>,
    /// The tapes that have answered a request.
    #[serde(skip)]
    pub used_tapes: Vec<PathBuf>,
    /// What was not as recorded, and may vary: facts and vars by name, and `dates`, `ids` and so on.
    pub varied: Vec<String>,
    /// Each distinct change in the requests that were served in spite of it.
    pub drift: Vec<Hunk>,
    /// How the client recovered from each fault that fired.
    pub recovery: Vec<Recovery>,
    /// What is worth knowing, and no reason to fail.
    pub notes: Vec<String>,
}

/// What a run does with its tape.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Serves it.
    #[default]
    Replay,
    /// Records it from the upstream.
    Record,
}

/// One reason why a run failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Its kind.
    pub kind: ProblemKind,
    /// What happened. It is redacted, has no control characters but line breaks, and for a miss
    /// holds the diff.
    pub message: String,
    /// For a refusal, the id of the rule that the request broke.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'static str>,
}

/// The kinds of [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A request that the tape does not have.
    Miss,
    /// A request that the API would have refused.
    Refusal,
    /// A fault that found no place to fire.
    UnfiredFault,
    /// Nothing was asked at all.
    NoRequest,
    /// Exchanges were left over, in a strict run.
    Unused,
    /// A recording did not become the tape.
    Recording,
    /// The client stopped in the middle of a recorded conversation.
    Unfinished,
    /// A request lacked a beta that it was recorded with, in a strict run.
    DroppedBeta,
    /// The client sent a successful result for a call whose input never ended.
    RanBrokenCall,
    /// The client came back before `retry-after` allowed.
    IgnoredRetryAfter,
    /// Something that a test or a script expected did not happen.
    Expectation,
}

impl Verdict {
    /// The verdict of a run of this tape that has had so many requests, and served none.
    pub fn of(tape: impl Into<String>, requests: usize) -> Self {
        Self { tape: tape.into(), requests, ..Self::default() }
    }

    /// The same, failed for this reason.
    #[must_use]
    pub fn with_problem(mut self, problem: Problem) -> Self {
        self.add_problem(problem);
        self
    }

    /// Whether the run passed.
    pub fn is_ok(&self) -> bool {
        self.problems.is_empty()
    }

    /// Whether there is nothing to report.
    pub fn is_quiet(&self) -> bool {
        self.is_ok() && self.unused.is_empty() && self.notes.is_empty() && self.drift.is_empty()
    }

    /// Adds a problem, unless a long run already has enough to read.
    pub fn add_problem(&mut self, problem: Problem) {
        if self.problems.len() < LISTED {
            self.problems.push(problem);
        } else {
            self.add_note(format!("only the first {LISTED} failed requests are listed"));
        }
    }

    pub(crate) fn add_varied(&mut self, label: &str) {
        if !self.varied.iter().any(|known| known == label) {
            self.varied.push(inert(label).into());
        }
    }

    pub(crate) fn add_drift(&mut self, hunk: Hunk) {
        if !self.drift.contains(&hunk) {
            self.drift.push(hunk);
        }
    }

    /// Adds a note, unless it is there already, or there are enough.
    pub fn add_note(&mut self, note: String) {
        let note = inert(&note).into_owned();
        if self.notes.len() <= LISTED && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Problem {
    /// Test runners print a verdict as it is, so its control characters are escaped here.
    pub fn new(kind: ProblemKind, message: &str) -> Self {
        Self { kind, message: inert(message.trim_end()).into(), rule: None }
    }

    /// The problem of a run in which nothing was asked.
    pub fn no_request() -> Self {
        let message = "no request arrived. Does the client use the base URL that it was given?";
        Self::new(ProblemKind::NoRequest, message)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.mode == Mode::Replay { "replay" } else { "recording" };
        let outcome = if self.is_ok() { "passed" } else { "failed" };
        let Self { served, requests, .. } = self;
        let tape = inert(&self.tape);
        write!(formatter, "{mode} of {tape} {outcome}: {served} of {requests} requests served")?;
        for problem in &self.problems {
            write!(formatter, "\n{problem}")?;
        }
        for recovery in &self.recovery {
            write!(formatter, "\nrecovery: {}", inert(&recovery.to_string()))?;
        }
        for hunk in self.drift.iter().take(LISTED) {
            write!(formatter, "\ndrift: {}", inert(&hunk.to_string()).replace('\n', "\n  "))?;
        }
        if self.drift.len() > LISTED {
            write!(formatter, "\ndrift: and {}", count(self.drift.len() - LISTED, "more change"))?;
        }
        if !self.varied.is_empty() {
            write!(formatter, "\nvaried: {}", self.varied.join(", "))?;
        }
        if !self.unused.is_empty() {
            let named = self.unused[..self.unused.len().min(LISTED)].join(", ");
            write!(formatter, "\nunused: {}", inert(&named))?;
        }
        if self.unused.len() > LISTED {
            write!(formatter, " and {} more", self.unused.len() - LISTED)?;
        }
        self.notes.iter().try_for_each(|note| write!(formatter, "\nnote: {note}"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.kind {
            ProblemKind::Miss => "miss",
            ProblemKind::Refusal => "refused",
            ProblemKind::UnfiredFault => "fault",
            _ => "error",
        };
        write!(formatter, "{label}: {}", self.message.replace('\n', "\n  "))
    }
}
