//! Inputs generated from a seed.

use msgtape_protocol::StreamWriter;
use msgtape_protocol::json::{Field, Json, Kind, Object};

pub const MODEL: &str = "claude-sonnet-4-6";

/// What the text of a stream is made of.
#[derive(Clone, Copy)]
pub enum Prose {
    Plain,
    /// Quotes, backslashes, line breaks, control characters and CJK.
    Escaped,
}

pub struct Inputs(fastrand::Rng);

impl Inputs {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// About `bytes` of words.
    pub fn words(&mut self, bytes: usize) -> String {
        let letter = |_| if self.0.u8(..6) == 0 { ' ' } else { self.0.lowercase() };
        (0..bytes).map(letter).collect()
    }

    /// A stream of about `bytes`. Plain events average 145 bytes, with the API's padding.
    pub fn stream(&mut self, bytes: usize, prose: Prose) -> String {
        let deltas: Vec<String> = (0..bytes / 145).map(|_| self.delta(prose)).collect();
        let deltas: Vec<&str> = deltas.iter().map(String::as_str).collect();
        let (thinking, text) = deltas.split_at(deltas.len() / 4);
        let signature = self.words(400).replace(' ', "+");
        StreamWriter::new(MODEL)
            .padded()
            .thinking(thinking, &signature)
            .text(text)
            .finish("end_turn")
    }

    /// A reply of 200 events, and its text, which has 20 characters for each delta.
    pub fn reply(&mut self) -> (String, String) {
        let deltas = Vec::from_iter((0..195).map(|_| self.words(20)));
        let deltas = Vec::from_iter(deltas.iter().map(String::as_str));
        (StreamWriter::new(MODEL).padded().text(&deltas).finish("end_turn"), deltas.concat())
    }

    /// An agent's request: a question, then `rounds` tool calls with about 2 KB for each.
    pub fn request(&mut self, rounds: usize) -> String {
        let message = |role: &str, content: Field| {
            Object::default().with("role", role).with("content", content)
        };
        let block = |kind: &str| Object::default().with("type", kind);
        let mut messages = vec![message("user", format!("Go {}", self.words(60)).into())];
        for round in 0..rounds {
            let id = format!("toolu_{round:024}");
            let note = block("text").with("text", format!("Next {}", self.words(295)));
            let input = Object::default().with("path", self.words(30));
            let call = block("tool_use").with("id", &*id).with("name", "read").with("input", input);
            let lines = Vec::from_iter((0..24).map(|_| self.words(59)));
            let result =
                block("tool_result").with("tool_use_id", id).with("content", lines.join("\n"));
            // llmposter refuses a user message that has no text.
            let nudge = block("text").with("text", "Go on.");
            messages.extend([
                message("assistant", Field::array([note, call])),
                message("user", Field::array([result, nudge])),
            ]);
        }
        let request =
            Object::default().with("model", MODEL).with("max_tokens", 4096).with("stream", true);
        request.with("messages", Field::array(messages)).to_string()
    }

    fn delta(&mut self, prose: Prose) -> String {
        const AWKWARD: [&str; 12] =
            ["\"", "\\", "\n", "\t", "\u{1}", "潮", "汐", "表", "です", "🌊", "if x ", "é"];
        let length = self.0.usize(5..37);
        match prose {
            Prose::Plain => self.words(length),
            Prose::Escaped => {
                (0..length / 2).map(|_| AWKWARD[self.0.usize(..AWKWARD.len())]).collect()
            }
        }
    }
}

/// The same JSON, with every object's keys in the opposite order.
pub fn reordered(value: Json<'_>) -> Field {
    match value.kind() {
        Kind::Array => Field::array(value.items().map(reordered)),
        Kind::Object => {
            let fields = Vec::from_iter(value.fields());
            Object::from_iter(fields.iter().rev().map(|(key, value)| (&**key, reordered(*value))))
                .into()
        }
        _ => value.into(),
    }
}
