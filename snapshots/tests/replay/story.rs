//! The text of a fixture's snapshot: what the client sent, read and decided.

use msgtape::snapshot::{self, Snapshot};
use msgtape_driver::scenario::Scenario;
use msgtape_driver::{Progress, StartError};
use msgtape_protocol::json::quote;
use msgtape_tape::Tape;

use crate::requests;

/// Without a scenario nothing is built, and the story is the tape's own.
pub fn tell(scenario: Option<&Scenario>, tape: &Tape) -> Result<String, StartError> {
    let Some(scenario) = scenario else { return Ok(snapshot::tape(tape)) };
    let mut story = Snapshot::default();
    let mut recorded = tape.exchanges.iter().map(|exchange| &exchange.request);
    msgtape_driver::play(scenario, tape, |progress| match progress {
        Progress::Request(built) => {
            let built = requests::as_recorded(built);
            story.request(&built);
            let difference = requests::difference(recorded.next(), &built);
            if !difference.is_empty() {
                story.section("its difference from the tape (-)", &difference);
            }
        }
        Progress::Status(status) => story.status(status),
        Progress::Event(event) => story.event(event),
        Progress::Notice(notice) => remark(&mut story, notice.name(), &notice.to_string()),
        Progress::ToolResult(call, Ok(output) | Err(output)) => {
            remark(&mut story, "tool_result", &format!("{} gives {}", call.name, quote(output)));
        }
        Progress::Failed(error) => remark(&mut story, "failed", &error.to_string()),
        Progress::Reply(_) | Progress::Help => {}
    })?;
    Ok(story.to_string())
}

fn remark(story: &mut Snapshot, name: &str, sentence: &str) {
    story.section(&format!("[{name}] {}", sentence.replace(['\r', '\n'], " ")), "");
}
