//! Runs the parser and keeps everything that it said.

use msgtape_protocol::{Ending, Reply, ReplyReader};
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub struct Trace {
    pub events: Vec<Value>,
    pub reply: Reply,
}

impl Trace {
    pub fn of(body: impl AsRef<[u8]>) -> Self {
        Self::of_chunks([body.as_ref()], Ending::Complete)
    }

    pub fn of_chunks<'a>(chunks: impl IntoIterator<Item = &'a [u8]>, ending: Ending) -> Self {
        let mut events = Vec::new();
        let mut keep = |event: msgtape_protocol::Event<'_>| {
            let json = serde_json::to_value(event).unwrap();
            assert_eq!(json["type"], event.name());
            assert!(msgtape_protocol::Event::NAMES.contains(&event.name()));
            events.push(json);
        };
        let mut reader = ReplyReader::new();
        chunks.into_iter().for_each(|chunk| reader.feed(chunk, &mut keep));
        let reply = reader.finish(ending, &mut keep);
        Self { events, reply }
    }

    pub fn names(&self) -> Vec<&str> {
        self.events.iter().map(|event| event["type"].as_str().unwrap()).collect()
    }

    /// The `text` of the events with this name, joined.
    pub fn joined(&self, name: &str) -> String {
        let named = self.events.iter().filter(|event| event["type"] == name);
        named.map(|event| event["text"].as_str().unwrap()).collect()
    }

    pub fn message(&self) -> Value {
        serde_json::from_str(&self.reply.message.to_json()).unwrap()
    }

    /// Every start has one end, every delta lies between its own, and one round comes last.
    pub fn assert_balanced(&self) {
        let mut open: Vec<(&str, &Value)> = Vec::new();
        for (name, event) in self.names().into_iter().zip(&self.events) {
            let family = match name {
                "text" => "stream",
                _ => name.split('_').next().unwrap(),
            };
            let key = (family, &event[if family == "advisor" { "id" } else { "index" }]);
            let position = open.iter().position(|entry| *entry == key);
            match name {
                "thinking_start" | "stream_start" | "tool_start" | "advisor_start" => {
                    open.push(key)
                }
                "thinking" | "text" | "tool_input" => assert!(position.is_some(), "stray {event}"),
                // A resumed result has no start.
                "advisor_result" | "advisor_error" if position.is_none() => {}
                "block" | "error" | "round" => {}
                _ => drop(open.remove(position.unwrap_or_else(|| panic!("stray {event}")))),
            }
        }
        assert_eq!(open, [], "starts without an end");
        assert_eq!(
            self.names().iter().position(|name| *name == "round"),
            Some(self.events.len() - 1)
        );
    }
}
