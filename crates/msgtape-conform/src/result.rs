//! How a case went.

use std::collections::HashMap;
use std::fmt;

use msgtape_protocol::text::{clip, excerpt};
use msgtape_tape::Tape;
use serde::Serialize;

use crate::Case;

/// How much of an expected or observed value is shown.
const SHOWN_CHARS: usize = 400;

/// How much of what both have in common is shown before they differ.
const CONTEXT_CHARS: usize = 100;

/// The result of one case. It holds no key and no extra header.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's id.
    pub id: String,
    /// The case's title.
    pub title: String,
    /// The verdict.
    pub status: Status,
    /// Why it is inconclusive, unsupported or stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The call that gave the verdict, and what the upstream did in it, in plain words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// What was wrong.
    #[serde(flatten)]
    pub mismatch: Option<Mismatch>,
    /// What the subject answered in that call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<String>,
    /// Why the case matters.
    pub why: String,
    /// Where its requirement comes from.
    pub source: String,
    /// The case that went wrong in the same way, and under which reports list this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_cause_as: Option<String>,
    /// Equal for results that show one fault.
    #[serde(skip)]
    pub(crate) cause: Option<String>,
    /// The redacted traffic of the variant that went wrong.
    #[serde(skip)]
    pub evidence: Vec<Evidence>,
}

/// The verdict on a case.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every variant met every check.
    #[default]
    Passed,
    /// A requirement was not met.
    Failed,
    /// A recommendation was not followed.
    Advisory,
    /// The case could not be decided, as when a model declines to call a tool.
    Inconclusive,
    /// The subject cleanly refused the feature, or has no way to translate it.
    Unsupported,
    /// It went wrong, as the known-failures file says.
    Known,
    /// It passed, though the known-failures file lists it.
    Stale,
}

/// Expected against observed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// What was looked at.
    pub at: String,
    /// What it should have been.
    pub expected: String,
    /// What it was. This is the subject's text: make it inert before it reaches a terminal.
    pub observed: String,
    /// What tells its cause from others, where the check knows that.
    #[serde(skip)]
    symptom: Option<String>,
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

impl CaseResult {
    /// For a case that was cut short.
    pub fn undecided(case: &Case, reason: &str) -> Self {
        let (status, reason) = (Status::Inconclusive, Some(reason.into()));
        Self { status, reason, ..Self::passed(case) }
    }

    /// Points each failure and advisory at the gravest, simplest one that has the same cause.
    pub fn link_causes(results: &mut [Self]) {
        let is_wrong =
            |result: &&mut Self| matches!(result.status, Status::Failed | Status::Advisory);
        let mut wrong: Vec<_> = results.iter_mut().filter(is_wrong).collect();
        wrong.sort_by_key(|result| {
            (!result.status.fails(), result.variant.as_ref().map(String::len), result.title.len())
        });
        let mut firsts = HashMap::new();
        for result in wrong {
            let first = firsts.entry(result.cause.clone()).or_insert_with(|| result.id.clone());
            result.same_cause_as = Some(first.clone()).filter(|first| *first != result.id);
        }
    }

    pub(crate) fn passed(case: &Case) -> Self {
        let (why, source) = (case.why.clone(), case.source.clone());
        Self { why, source, ..Self::named(&case.id, &case.title) }
    }

    pub(crate) fn named(id: &str, title: &str) -> Self {
        Self { id: id.into(), title: title.into(), ..Self::default() }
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
        Self { at: at.into(), expected: expected.into(), observed: observed.into(), symptom: None }
    }

    /// Mismatches with one symptom have one cause, whatever the upstream did.
    pub(crate) fn with_symptom(self, symptom: impl Into<String>) -> Self {
        Self { symptom: Some(symptom.into()), ..self }
    }

    /// Without a symptom, only the same values after the same kind of reply count as one cause.
    pub(crate) fn cause(&self, reply: &str) -> String {
        let place = self.at.replace(|letter: char| letter.is_ascii_digit(), "");
        let plain = || format!("{place}\n{}\n{}\n{reply}", self.expected, self.observed);
        self.symptom.clone().unwrap_or_else(plain)
    }

    pub(crate) fn edited(self, edit: impl Fn(&str) -> String) -> Self {
        let symptom = self.symptom.as_deref().map(&edit);
        Self {
            at: edit(&self.at),
            expected: edit(&self.expected),
            observed: edit(&self.observed),
            symptom,
        }
    }

    /// Cuts both values down to the part where they first differ, if they agree for long.
    pub(crate) fn clipped(self) -> Self {
        let pairs = self.expected.chars().zip(self.observed.chars());
        let common = pairs
            .take_while(|(ours, theirs)| ours == theirs)
            .map(|(same, _)| same.len_utf8())
            .sum();
        let [expected, observed] = [&self.expected, &self.observed].map(|value| {
            let line = value.replace('\n', " ");
            visible(&excerpt(&line, common..line.len(), CONTEXT_CHARS, SHOWN_CHARS))
        });
        Self { expected, observed, ..self }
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

/// The subject's text as one line of a report.
pub(crate) fn one_line(text: &str) -> String {
    visible(&clip(text, SHOWN_CHARS).replace('\n', " "))
}

/// Writes as an escape each character that a reader would take for a plain space, or not see.
fn visible(text: &str) -> String {
    let is_blank = |it: char| it.is_whitespace() || matches!(it, '\u{200b}' | '\u{feff}');
    let shown = |it: char| match is_blank(it) && !it.is_ascii() {
        true => format!("\\u{:04x}", u32::from(it)),
        false => it.to_string(),
    };
    text.chars().map(shown).collect()
}
