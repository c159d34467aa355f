//! How a case went.

use std::fmt;

use msgtape_tape::Tape;
use serde::Serialize;

use crate::Case;

/// How much of an expected or observed value is shown.
const SHOWN_CHARS: usize = 400;

/// How much of what both have in common is shown before they differ.
const CONTEXT_CHARS: usize = 60;

/// The result of one case. It holds no key and no extra header.
#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    /// The case's id.
    pub id: String,
    /// The case's title.
    pub title: String,
    /// The verdict.
    pub status: Status,
    /// Why it is inconclusive, unsupported or stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Which of the case's variants gave the verdict, if it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// What was wrong.
    #[serde(flatten)]
    pub mismatch: Option<Mismatch>,
    /// The redacted traffic of the variant that went wrong.
    #[serde(skip)]
    pub evidence: Vec<Evidence>,
}

/// The verdict on a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every variant met every check.
    Passed,
    /// A requirement was not met.
    Failed,
    /// A recommendation was not followed.
    Advisory,
    /// The case could not be decided, as when a model declines to call a tool.
    Inconclusive,
    /// The subject cleanly refused the feature.
    Unsupported,
    /// It went wrong, as the known-failures file says.
    Known,
    /// It passed, though the known-failures file lists it.
    Stale,
}

/// Expected against observed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    /// What was looked at.
    pub at: String,
    /// What it should have been.
    pub expected: String,
    /// What it was. This is the subject's text: make it inert before it reaches a terminal.
    pub observed: String,
}

/// The traffic on one side of the subject.
#[derive(Debug, Clone)]
pub struct Evidence {
    /// Which side.
    pub side: Side,
    /// Its exchanges.
    pub tape: Tape,
}

/// Where traffic was seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Between us and a server or gateway that we call.
    Front,
    /// Between a client or gateway and our scripted upstream.
    Upstream,
}

impl Outcome {
    /// For a case that was cut short.
    pub fn undecided(case: &Case, reason: &str) -> Self {
        let (status, reason) = (Status::Inconclusive, Some(reason.into()));
        Self { status, reason, ..Self::passed(&case.id, &case.title) }
    }

    pub(crate) fn passed(id: &str, title: &str) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            status: Status::Passed,
            reason: None,
            variant: None,
            mismatch: None,
            evidence: Vec::new(),
        }
    }
}

impl Status {
    /// Every status, in the order in which summaries count them.
    pub const ALL: [Self; 7] = [
        Self::Passed,
        Self::Failed,
        Self::Advisory,
        Self::Inconclusive,
        Self::Unsupported,
        Self::Known,
        Self::Stale,
    ];

    /// Whether it fails the run.
    pub fn fails(self) -> bool {
        matches!(self, Self::Failed | Self::Stale)
    }
}

impl Mismatch {
    pub(crate) fn new(
        at: impl Into<String>,
        expected: impl Into<String>,
        observed: impl Into<String>,
    ) -> Self {
        Self { at: at.into(), expected: expected.into(), observed: observed.into() }
    }

    /// Cuts both values down to the part where they first differ.
    pub(crate) fn clipped(self) -> Self {
        let pairs = self.expected.chars().zip(self.observed.chars());
        let common = pairs.take_while(|(expected, observed)| expected == observed).count();
        let skip = common.saturating_sub(CONTEXT_CHARS);
        let (expected, observed) = (clip(&self.expected, skip), clip(&self.observed, skip));
        Self { at: self.at, expected, observed }
    }
}

impl Side {
    /// The `source` in the manifest of a case's tape of this side.
    pub fn source(self, id: &str) -> String {
        format!("msgtape conform, {id}, {}", self.name())
    }

    /// Its name, which is also that of its tape.
    pub fn name(self) -> &'static str {
        match self {
            Self::Front => "front",
            Self::Upstream => "upstream",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Advisory => "advisory",
            Self::Inconclusive => "inconclusive",
            Self::Unsupported => "unsupported",
            Self::Known => "known",
            Self::Stale => "stale",
        })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: expected {}, observed {}", self.at, self.expected, self.observed)
    }
}

/// One line of `text`, from the character `skip` on, with an ellipsis for what is left out.
pub(crate) fn clip(text: &str, skip: usize) -> String {
    let mut rest = text.chars().skip(skip).map(|each| if each == '\n' { ' ' } else { each });
    let shown: String = rest.by_ref().take(SHOWN_CHARS).collect();
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", mark(skip > 0), mark(rest.next().is_some()))
}
