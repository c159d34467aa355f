//! The events that a scenario exists to show.

use std::fmt;

use msgtape_client::Notice;
use msgtape_protocol::Event;
use serde::{Deserialize, Serialize};

use crate::Progress;

/// The name of an event or a notice, with or without its detail: `advisor_error` matches any advisor
/// error, and `advisor_error:overloaded` only that one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(String);

/// Ticks off a scenario's `expect` list as the reports come.
#[derive(Debug)]
pub struct Expectations<'s> {
    expected: &'s [Label],
    met: usize,
}

const OTHER_NAMES: [&str; 4] = ["request", "status", "tool_result", "failed"];

impl Label {
    /// The fullest label of a report. A reply has none, since its `round` event has one.
    pub fn of(report: Progress<'_>) -> Option<Self> {
        Some(Self(match name_and_detail(report)? {
            (name, Some(detail)) => format!("{name}:{detail}"),
            (name, None) => name.into(),
        }))
    }

    /// Whether it belongs in an outline: a block's start, an advisor's outcome, a response's end or
    /// a turn's failure.
    pub fn is_landmark(&self) -> bool {
        matches!(
            self.0.split(':').next().unwrap_or_default(),
            "thinking_start"
                | "stream_start"
                | "tool_start"
                | "advisor_start"
                | "advisor_result"
                | "advisor_error"
                | "advisor_pending"
                | "advisor_interrupted"
                | "block"
                | "error"
                | "round"
                | "failed"
        )
    }

    /// Whether the report has this label.
    pub fn matches(&self, report: Progress<'_>) -> bool {
        name_and_detail(report).is_some_and(|(name, _)| name == self.0)
            || Self::of(report).as_ref() == Some(self)
    }
}

fn name_and_detail(report: Progress<'_>) -> Option<(&'static str, Option<String>)> {
    Some(match report {
        Progress::Request(request) => ("request", Some(request.model().into())),
        Progress::Status(status) => ("status", Some(status.to_string())),
        Progress::Event(event) => (event.name(), event_detail(event).map(Into::into)),
        Progress::Notice(notice) => (notice.name(), None),
        Progress::ToolResult(call, _) => ("tool_result", Some(call.name.into())),
        Progress::Failed(_) => ("failed", None),
        Progress::Reply(_) | Progress::Help => return None,
    })
}

fn event_detail<'a>(event: Event<'a>) -> Option<&'a str> {
    match event {
        Event::ToolStart { name, .. } => Some(name),
        Event::AdvisorResult { text, .. } => Some(text.map_or("encrypted", |_| "plain")),
        Event::AdvisorError { code, .. } => Some(code),
        Event::Block { block, .. } => Some(block.type_name()),
        Event::Error(error) => Some(&error.error_type),
        Event::Round(round) if round.complete => round.stop_reason.as_deref(),
        Event::Round(_) => Some("incomplete"),
        _ => None,
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let name = label.split(':').next().unwrap_or_default();
        let known = [&Event::NAMES[..], &Notice::NAMES, &OTHER_NAMES].concat();
        if known.contains(&name) {
            Ok(Self(label))
        } else {
            Err(format!("`{name}` names no event; expected one of {}", known.join(", ")))
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl<'s> Expectations<'s> {
    /// Nothing is met yet.
    pub fn new(expected: &'s [Label]) -> Self {
        Self { expected, met: 0 }
    }

    /// Takes the next report.
    pub fn observe(&mut self, report: Progress<'_>) {
        if self.expected.get(self.met).is_some_and(|next| next.matches(report)) {
            self.met += 1;
        }
    }

    /// Fails with a sentence about the first label that never came.
    pub fn verdict(&self) -> Result<(), String> {
        let Some(missing) = self.expected.get(self.met) else { return Ok(()) };
        let after = self.expected[..self.met].last().map(|before| format!(" after `{before}`"));
        let (item, after) = (self.met + 1, after.unwrap_or_default());
        Err(format!("`{missing}`, item {item} of the scenario's `expect`, never came{after}"))
    }
}
