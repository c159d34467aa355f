//! Judges how a client fared under one fault.

use std::fmt;

use msgtape_protocol::text::{clip, inert};
use msgtape_tape::redact::Redactor;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Loss, ProblemKind, Reaction, Recovery, Replay, Verdict};

/// Lines of a client's output that a trial keeps.
const OUTPUT_LINES: usize = 4;

const LINE_CHARS: usize = 160;

/// How assertions name a process's exit status, by which a command reports its error.
const STATUS_NAMES: [&str; 7] = [
    "returncode",
    "exit code",
    "exit_code",
    "exitcode",
    "exit status",
    "exit_status",
    "status.success()",
];

const BY_VALUE: &str = "the code returned with no error, and then the test's own assertion failed.\n\
                        If the code reports errors by value, have the test raise an error for them";

/// How the client's command, or its test, ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited 0, or the test passed.
    Success,
    /// The test's own assertion failed, so the code under test had returned with no error.
    Assertion,
    /// It ended in any other way by itself.
    Failure,
    /// It was stopped, since it did nothing for too long.
    Hung,
}

/// What became of a client under one fault. It displays as a name such as `gave-up`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It finished the conversation, and exited 0.
    Recovered,
    /// It stopped, and exited with an error.
    GaveUp,
    /// It went on legally, in a way that the tape cannot answer.
    OffTape,
    /// It exited 0 with a broken reply that it never asked for again, or without finishing.
    Swallowed,
    /// It sent a request that the API refuses.
    InvalidHistory,
    /// It sent a successful result for a call whose input never ended.
    RanBrokenCall,
    /// It came back before `retry-after` allowed.
    IgnoredRetryAfter,
    /// It did nothing for too long.
    Hung,
    /// It never asked for the reply that was to be harmed, so the run tested nothing.
    #[default]
    NotReached,
}

/// One run under one fault, judged. The default is that of a run which asked nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// What became of the client.
    pub outcome: Outcome,
    /// What it got of the harmed reply, and what it did next.
    pub recovery: Option<Recovery>,
    /// The rule that its request broke.
    pub rule: Option<&'static str>,
    /// The refusal, miss or other problem behind the outcome.
    pub problem: Option<String>,
    /// The end of what the client printed, or its test's error, unless it recovered.
    pub output: Option<String>,
}

impl Outcome {
    /// Whether it fails a sweep.
    pub fn fails(self, is_strict: bool) -> bool {
        match self {
            Self::Recovered => false,
            Self::GaveUp | Self::OffTape => is_strict,
            _ => true,
        }
    }

    /// Its name, and what it says of the client.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Recovered => ("recovered", "finished the conversation"),
            Self::GaveUp => ("gave-up", "stopped with an error"),
            Self::OffTape => ("off-tape", "went on in a way that the tape cannot answer"),
            Self::Swallowed => ("swallowed", "reported success without the whole reply"),
            Self::InvalidHistory => ("invalid-history", "sent a request that the API refuses"),
            Self::RanBrokenCall => ("ran-broken-call", "ran a call whose input never ended"),
            Self::IgnoredRetryAfter => ("ignored-retry-after", "came back too early"),
            Self::Hung => ("hung", "did nothing until it was stopped"),
            Self::NotReached => (
                "not-reached",
                "never got to the fault. Did an earlier run change what it starts from?",
            ),
        }
    }

    /// Such as `the client came back too early`.
    pub fn meaning(self) -> String {
        format!("the client {}", self.words().1)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.words().0)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Replay {
    /// Judges a run that has ended, by the last of its faults. `output` is what its client printed.
    pub fn trial(&mut self, exit: Exit, output: &str) -> Trial {
        let Verdict { problems, recovery, .. } = self.verdict();
        let fault = self.options.faults.last().map(ToString::to_string);
        let recovery = recovery.into_iter().rfind(|it| Some(&it.fault) == fault.as_ref());
        let failure = [
            (ProblemKind::Refusal, Outcome::InvalidHistory),
            (ProblemKind::RanBrokenCall, Outcome::RanBrokenCall),
            (ProblemKind::IgnoredRetryAfter, Outcome::IgnoredRetryAfter),
            (ProblemKind::Miss, Outcome::OffTape),
        ]
        .into_iter()
        .find_map(|(kind, outcome)| Some((problems.iter().find(|it| it.kind == kind)?, outcome)));
        let mut problem = failure.map(|(problem, _)| problem.message.clone());
        let outcome = match (&recovery, failure, exit) {
            (None, ..) => Outcome::NotReached,
            (_, Some((_, outcome)), _) => outcome,
            (.., Exit::Hung) => Outcome::Hung,
            (.., Exit::Failure) => Outcome::GaveUp,
            (.., Exit::Assertion) if is_about_exit_status(output) => Outcome::GaveUp,
            (Some(recovery), ..) if is_swallowed(recovery) => Outcome::Swallowed,
            _ => {
                problem = self.early_stop().or_else(|| self.unasked_step());
                match (&problem, exit) {
                    (Some(_), _) => Outcome::Swallowed,
                    (None, Exit::Assertion) => Outcome::GaveUp,
                    (None, _) => Outcome::Recovered,
                }
            }
        };
        if (outcome, exit) == (Outcome::Swallowed, Exit::Assertion) {
            problem = Some(problem.map_or(BY_VALUE.into(), |it| format!("{it}\n{BY_VALUE}")));
        }
        let rule = failure.and_then(|(problem, _)| problem.rule);
        let output = (outcome != Outcome::Recovered).then(|| match self.incidents.last() {
            Some(incident) => last_lines(&self.hide(output, &incident.asked), OUTPUT_LINES),
            None => last_lines(output, OUTPUT_LINES),
        });
        Trial { outcome, recovery, rule, problem, output: output.flatten() }
    }
}

/// The last lines of a client's output that are not blank, short and with secrets overwritten.
pub fn last_lines(output: &str, count: usize) -> Option<String> {
    let output = Redactor::default().hide(output);
    let lines = Vec::from_iter(output.lines().map(str::trim_end).filter(|line| !line.is_empty()));
    let last = lines[lines.len().saturating_sub(count)..].iter().map(|line| clip(line, LINE_CHARS));
    (!lines.is_empty()).then(|| inert(&Vec::from_iter(last).join("\n")).into())
}

fn is_about_exit_status(assertion: &str) -> bool {
    // pytest shows a whole `CompletedProcess` for an assertion on the output of one that succeeded.
    let assertion = assertion.to_lowercase().replace("returncode=0", "");
    STATUS_NAMES.iter().any(|name| assertion.contains(name))
}

fn is_swallowed(recovery: &Recovery) -> bool {
    matches!(recovery.reaction, Reaction::None | Reaction::WentOn)
        && !matches!(recovery.lost, Loss::MessageStop | Loss::Advice)
}
