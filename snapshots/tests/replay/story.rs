//! The text of a snapshot, written so that recording an equal answer again changes little.

use msgtape_client::Request;
use msgtape_driver::scenario::Scenario;
use msgtape_driver::{Progress, StartError};
use msgtape_protocol::json::quote;
use msgtape_protocol::{Event, OnEvent};
use msgtape_tape::diff::Numbering;
use msgtape_tape::{Exchange, Tape};

use crate::events::Events;
use crate::requests;

#[derive(Default)]
struct Story {
    text: String,
    numbering: Numbering,
    events: Events,
    requests: usize,
    /// The lines of the request before.
    previous: String,
}

/// Without a scenario nothing is built, and the story has only the events.
pub fn tell(scenario: Option<&Scenario>, tape: &Tape) -> Result<String, StartError> {
    let mut story = Story::default();
    match scenario {
        Some(scenario) => {
            drop(msgtape_driver::play(scenario, tape, |report| story.add(report, tape))?)
        }
        None => tape.exchanges.iter().filter_map(|exchange| exchange.response.as_ref()).for_each(
            |response| {
                story.add(Progress::Status(response.status), tape);
                response.parse(&mut OnEvent(|event: Event<'_>| {
                    story.add(Progress::Event(event), tape)
                }));
            },
        ),
    }
    Ok(story.text)
}

impl Story {
    fn add(&mut self, report: Progress<'_>, tape: &Tape) {
        match report {
            Progress::Request(request) => self.request(request, tape.exchanges.get(self.requests)),
            Progress::Status(status) => self.section(&format!("response {status}"), ""),
            Progress::Event(event) => {
                if let Some(lines) = self.events.add(event, &mut self.numbering) {
                    self.indented(&lines);
                }
            }
            Progress::Notice(notice) => self.remark(notice.name(), &notice.to_string()),
            Progress::ToolResult(call, output) => {
                let (Ok(text) | Err(text)) = output;
                self.remark("tool_result", &format!("{} gives {}", call.name, quote(text)));
            }
            Progress::Failed(error) => self.remark("failed", &error.to_string()),
            Progress::Reply(_) | Progress::Help => {}
        }
    }

    fn request(&mut self, request: &Request, recorded: Option<&Exchange>) {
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
        let difference = requests::difference(recorded, request, &mut self.numbering);
        if !difference.is_empty() {
            self.section("its difference from the tape (-)", &difference);
        }
    }

    fn remark(&mut self, name: &str, sentence: &str) {
        self.section(&format!("[{name}] {}", sentence.replace(['\r', '\n'], " ")), "");
    }

    fn section(&mut self, heading: &str, lines: &str) {
        self.text.extend([if self.text.is_empty() { "" } else { "\n" }, heading, "\n"]);
        self.indented(lines);
    }

    fn indented(&mut self, lines: &str) {
        self.text.extend(lines.lines().flat_map(|line| ["  ", line, "\n"]));
    }
}
