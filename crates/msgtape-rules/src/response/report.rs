//! Collects the findings of one response, and keeps track of where the parser is.

use std::fmt::Display;

use msgtape_protocol::Place;
use msgtape_protocol::json::Json;
use msgtape_protocol::sse::Frame;

use crate::finding::has_room;
use crate::{Body, Finding, Location, Rule, Severity};

/// Some bytes of a response, and their event. A body that is no stream has the event 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Spot(pub Place);

/// The event whose data was last parsed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor {
    event: Place,
    /// Where its data begins in the body, unless that is spread over several lines.
    data_start: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Report {
    pub cursor: Cursor,
    pub findings: Vec<Finding>,
    /// Part of the response could not be read, so nothing follows from what it seems to lack.
    pub has_gap: bool,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { event: Place::default(), data_start: Some(0) }
    }
}

impl Cursor {
    pub fn move_to(&mut self, frame: &Frame<'_>) {
        *self = Self { event: frame.into(), data_start: frame.data_offset };
    }

    pub fn is_in_a_stream(&self) -> bool {
        self.event.event > 0
    }

    pub fn event(&self) -> Spot {
        Spot(self.event)
    }

    /// The place of a value in this event's data.
    pub fn spot(&self, value: Json<'_>) -> Spot {
        let span = value.span();
        let within = |base| Place { start: base + span.start, end: base + span.end, ..self.event };
        Spot(self.data_start.map_or(self.event, within))
    }
}

impl From<Spot> for Location {
    fn from(Spot(Place { event, start, end }): Spot) -> Self {
        let label = if event == 0 { String::new() } else { format!("event {event}") };
        Location::new(Body::Response, start..end, label)
    }
}

impl Report {
    pub fn has(&self, rule: &Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    pub fn add(
        &mut self,
        rule: &'static Rule,
        at: Spot,
        earlier: Option<Spot>,
        text: impl Display,
    ) {
        self.add_as(rule.severity, rule, at, earlier, text);
    }

    #[cold]
    pub fn add_as(
        &mut self,
        severity: Severity,
        rule: &'static Rule,
        at: Spot,
        earlier: Option<Spot>,
        text: impl Display,
    ) {
        if has_room(&self.findings, rule, severity) {
            let finding = Finding::new(rule, severity, at.into(), text);
            // A server that has a habit shows it in every event.
            if !self.findings.iter().any(|it| it.rule == rule && it.message == finding.message) {
                self.findings.push(Finding { earlier: earlier.map(Into::into), ..finding });
            }
        }
    }
}
