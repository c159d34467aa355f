//! Inputs generated from a seed.

use msgtape_protocol::StreamWriter;
use msgtape_protocol::json::{Field, Json, Kind, Object};

pub const MODEL: &str = "claude-sonnet-4-6";

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "the", "a", "of", "to", "in", "is", "and", "that", "it", "for",
    "with", "when", "from", "each", "not", "file", "test", "value", "name", "key",
    "token", "user", "order", "price", "cart", "item", "path", "result", "error", "config",
    "request", "response", "session", "index", "cache", "query", "table", "field", "line", "change",
    "read", "write", "parse", "check", "update", "should", "returns", "before", "after", "first",
    "empty", "list", "default", "option", "client", "server", "handler", "account", "payment", "retry",
    "build", "import", "module", "string", "number",
];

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

    /// About `bytes` of a programmer's English.
    pub fn prose(&mut self, bytes: usize) -> String {
        let mut text = String::from(self.word());
        while text.len() < bytes {
            let gap = [". ", ", ", ".\n"].get(self.0.usize(..24)).unwrap_or(&" ");
            text.extend([gap, self.word()]);
        }
        text
    }

    /// About `bytes` of source code with numbered lines, some of which come close to being secrets.
    pub fn listing(&mut self, bytes: usize) -> String {
        let mut text = String::new();
        for number in 1.. {
            let [a, b, c] = [(); 3].map(|()| self.word());
            let line = match self.0.u8(..40) {
                0 => format!("# See https://example.com/{a}/{b}?page={number}"),
                1 => format!("{a}_hash = \"{:016x}\"", self.0.u64(..)),
                2..8 => format!("# {}", self.prose(50)),
                8..14 => format!("def {a}_{b}(self, {c}: str) -> None:"),
                14..20 => format!("    raise ValueError(\"{a} {b}\", {})", self.0.u16(..)),
                20..30 => format!("    {a}_{b} = self.{c}({a}, limit={})", self.0.u8(..)),
                _ => format!("    if {a}.{b} is not None and {c}[0] > {number}:"),
            };
            text += &format!("{number:6}\t{line}\n");
            if text.len() >= bytes {
                break;
            }
        }
        text
    }

    pub fn file(&mut self, folder: &str) -> String {
        format!("{folder}/src/{}/{}_{}.py", self.word(), self.word(), self.word())
    }

    /// Random letters and digits, as in an id or a signature.
    pub fn token(&mut self, length: usize) -> String {
        (0..length).map(|_| self.0.alphanumeric()).collect()
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.0.usize(..WORDS.len())]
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
