//! Requests and events as text for snapshot tests, such as `insta::assert_snapshot!`.
//!
//! An equal conversation gives equal text: a block's deltas are joined, ids and signatures are
//! numbered by first appearance, and each request is shown as its change from the one before.
//! Secrets are hidden.
//!
//! ```
//! use msgtape::protocol::script::{Asked, Step};
//!
//! let response = Step::new().tool("get_tide", "{}").response(&Asked::stream("local"), 1);
//! let events = msgtape::snapshot::events(&response.body.bytes);
//! assert!(events.starts_with("0 tool_start toolu_1 get_tide\n"));
//! ```

mod events;
mod requests;

use std::fmt;

use msgtape_protocol::{Event, OnEvent, Request, Response, text};
use msgtape_tape::Tape;
use msgtape_tape::diff::Numbering;
use msgtape_tape::redact::Redactor;

use events::Events;

/// A snapshot that is being written, for a test that adds sections of its own. It displays as its text.
#[derive(Debug, Default)]
pub struct Snapshot {
    text: String,
    numbering: Numbering,
    events: Events,
    requests: usize,
    /// The lines of the latest request.
    previous: String,
}

/// The events of one response's body, streamed or not, a line each.
pub fn events(body: impl AsRef<[u8]>) -> String {
    let body = body.as_ref();
    let is_stream = !body.trim_ascii_start().starts_with(b"{");
    let mut snapshot = Snapshot::default();
    snapshot.parse(&Response { is_stream, ..Response::stream(body.to_vec()) });
    snapshot.to_string().lines().flat_map(|line| [&line[INDENT.len()..], "\n"]).collect()
}

/// Every request of a tape, and the events of each response.
pub fn tape(tape: &Tape) -> String {
    let mut snapshot = Snapshot::default();
    for exchange in &tape.exchanges {
        if exchange.request.body.is_some() {
            snapshot.request(&exchange.request);
        }
        exchange.response.iter().for_each(|response| snapshot.response(response));
    }
    snapshot.to_string()
}

const INDENT: &str = "  ";

impl Snapshot {
    /// Adds a request: a line for each parameter, tool and block, or for each that has changed.
    pub fn request(&mut self, request: &Request) {
        self.requests += 1;
        let lines = requests::lines(request, &mut self.numbering);
        let previous = std::mem::replace(&mut self.previous, lines.clone());
        match self.requests {
            1 => self.section("request 1", &lines),
            number if lines == previous => self.section(&format!("request {number}, the same"), ""),
            number => {
                let changes = requests::changes(&previous, &lines);
                self.section(&format!("request {number}, as a change"), &changes);
            }
        }
    }

    /// Adds a whole response.
    pub fn response(&mut self, response: &Response) {
        self.status(response.status);
        if response.status == 200 {
            self.parse(response);
        }
    }

    /// Begins a response whose [events](Self::event) follow.
    pub fn status(&mut self, status: u16) {
        self.section(&format!("response {status}"), "");
    }

    /// Adds one of the parser's events. They show once the response's `round` event has come.
    pub fn event(&mut self, event: Event<'_>) {
        if let Some(lines) = self.events.add(event, &mut self.numbering) {
            self.indented(&lines);
        }
    }

    /// Adds a heading, and lines below it.
    pub fn section(&mut self, heading: &str, lines: &str) {
        self.text.extend([if self.text.is_empty() { "" } else { "\n" }, heading, "\n"]);
        self.indented(lines);
    }

    fn parse(&mut self, response: &Response) {
        response.parse(&mut OnEvent(|event: Event<'_>| self.event(event)));
    }

    fn indented(&mut self, lines: &str) {
        self.text.extend(lines.lines().flat_map(|line| [INDENT, line, "\n"]));
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&text::inert(&Redactor::default().hide(&self.text)))
    }
}
