//! Files that hold a stream's events as JSON, without the framing.

use msgtape_protocol::json::{Document, Json, Kind, compact};

use super::{Call, Payload};
use msgtape_tape::Headers;

/// The streams of a file with one event on each line, or `None` if it is no such file.
pub fn by_line(text: &str) -> Option<Result<Vec<Call>, String>> {
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    // A whole cassette on one line is not worth parsing twice.
    lines.clone().nth(1)?;
    Document::parse(lines.clone().next()?.0).ok()?.root().text("type")?;
    let mut streams = Streams::default();
    let read = lines.try_for_each(|(line, number)| {
        let event = Document::parse(line)
            .map_err(|error| format!("line {number}: invalid JSON: {}", error.cause))?;
        streams.push(event.root()).ok_or(format!("line {number}: an event needs a `type`"))
    });
    Some(read.map(|()| streams.into_calls()))
}

/// The streams of an array of events, or of a single event.
pub fn in_json(root: Json<'_>) -> Option<Vec<Call>> {
    let mut streams = Streams::default();
    match root.kind() {
        Kind::Array => root.items().try_for_each(|event| streams.push(event))?,
        _ => streams.push(root)?,
    }
    Some(streams.into_calls())
}

#[derive(Default)]
struct Streams {
    bodies: Vec<String>,
    is_open: bool,
}

impl Streams {
    /// A `message_start` begins a new stream only after an ending. Before one, it is a fault to keep.
    fn push(&mut self, event: Json<'_>) -> Option<()> {
        let name = event.text("type").filter(|name| !name.contains(['\r', '\n']))?;
        if self.bodies.is_empty() || (name == "message_start" && !self.is_open) {
            self.bodies.push(String::new());
            self.is_open = true;
        }
        self.is_open &= name != "message_stop" && name != "error";
        let data = if event.raw().contains(['\r', '\n']) { &compact(event) } else { event.raw() };
        self.bodies.last_mut()?.extend(["event: ", &name, "\ndata: ", data, "\n\n"]);
        Some(())
    }

    fn into_calls(self) -> Vec<Call> {
        let payload =
            |body: String| Payload { headers: Headers::default(), body: Ok(body.into_bytes()) };
        let call = |stream| Call {
            method: "POST".into(),
            url: "https://api.anthropic.com/v1/messages".into(),
            request: payload(String::new()),
            response: Some((200, payload(stream))),
        };
        self.bodies.into_iter().map(call).collect()
    }
}
