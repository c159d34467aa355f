//! One step of a script, and how it is built from Rust.

use std::fmt::Display;
use std::str::FromStr;

use super::ScriptError;
use crate::json::{Document, Field, Kind, Object, quote, splice};

const DELTA_CHARS: usize = 12;

/// One reply, and the conditions on the request that it answers.
///
/// Each method sets the key of the same name in a script file. A parameter called `json` takes a
/// `serde_json::Value` or JSON text, and the method panics if that is not an object.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Step {
    pub(super) blocks: Vec<Written>,
    pub(super) stop: Option<String>,
    pub(super) usage: Object,
    pub(super) message: Object,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) delta_chars: usize,
    pub(super) fault: Option<String>,
    pub(super) when: Vec<(Subject, String)>,
    pub(super) expect: Vec<String>,
    pub(super) repeat: bool,
    pub(super) line: Option<usize>,
    pub(super) fault_line: Option<usize>,
}

/// A block as it is written: without the ids and signatures that each serving makes up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Written {
    Text(String),
    Thinking(String),
    Tool { name: String, input: Object },
    Advice(String),
    AdvisorError(String),
    Other(Object),
}

/// The part of a request that a `when` looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    User,
    System,
    Model,
    Tool,
}

impl Step {
    /// A step whose reply has no blocks yet.
    pub fn new() -> Self {
        Self {
            blocks: Vec::new(),
            stop: None,
            usage: Object::default(),
            message: Object::default(),
            status: 200,
            headers: Vec::new(),
            delta_chars: DELTA_CHARS,
            fault: None,
            when: Vec::new(),
            expect: Vec::new(),
            repeat: false,
            line: None,
            fault_line: None,
        }
    }

    /// Adds a text block. Under an error [`status`](Self::status), it is the error's message.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Written::Text(text.into()))
    }

    /// Adds a signed thinking block.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        self.with(Written::Thinking(text.into()))
    }

    /// Adds a call to a client tool. The request must offer it, with a schema that the input fits.
    #[track_caller]
    pub fn tool(self, name: impl Into<String>, json: impl Display) -> Self {
        self.with(Written::Tool { name: name.into(), input: object(json) })
    }

    /// Adds an advisor call and its advice, or only the advice if the request has a pending call.
    pub fn advisor(self, advice: impl Into<String>) -> Self {
        self.with(Written::Advice(advice.into()))
    }

    /// As [`advisor`](Self::advisor), with an error code such as `overloaded` in place of advice.
    pub fn advisor_error(self, code: impl Into<String>) -> Self {
        self.with(Written::AdvisorError(code.into()))
    }

    /// Adds any block, unchecked. A missing id, `tool_use_id` or signature is filled in.
    #[track_caller]
    pub fn block(self, json: impl Display) -> Self {
        self.with(Written::Other(object(json)))
    }

    /// Replaces the natural stop reason.
    pub fn stop(self, reason: impl Into<String>) -> Self {
        Self { stop: Some(reason.into()), ..self }
    }

    /// Replaces these fields of the final `usage`.
    #[track_caller]
    pub fn usage(self, json: impl Display) -> Self {
        Self { usage: object(json), ..self }
    }

    /// Replaces or adds these fields of the message, such as `model` or `stop_sequence`. A `usage`
    /// among them is the one in `message_start`.
    #[track_caller]
    pub fn message(self, json: impl Display) -> Self {
        Self { message: object(json), ..self }
    }

    /// Makes the response an error, unless `status` is 200.
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Sets a response header. An empty value leaves out one that would be sent.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Sets how many characters each delta holds, in place of 12.
    pub fn delta_chars(self, delta_chars: usize) -> Self {
        Self { delta_chars, ..self }
    }

    /// Has replay break the reply once, with a fault such as `cut@text`.
    pub fn fault(self, fault: impl Into<String>) -> Self {
        Self { fault: Some(fault.into()), ..self }
    }

    /// Answers only a request whose newest user message holds `text`, ahead of the plain steps.
    pub fn when_user(self, text: impl Into<String>) -> Self {
        self.when(Subject::User, text.into())
    }

    /// Answers only a request whose system prompt holds `text`, ahead of the plain steps.
    pub fn when_system(self, text: impl Into<String>) -> Self {
        self.when(Subject::System, text.into())
    }

    /// Answers only a request whose model's name holds `text`, ahead of the plain steps.
    pub fn when_model(self, text: impl Into<String>) -> Self {
        self.when(Subject::Model, text.into())
    }

    /// Answers only a request that offers this tool, ahead of the plain steps.
    pub fn when_tool(self, name: impl Into<String>) -> Self {
        self.when(Subject::Tool, name.into())
    }

    /// Fails the run unless the newest user message, tool results included, holds `text`.
    pub fn expect(mut self, text: impl Into<String>) -> Self {
        self.expect.push(text.into());
        self
    }

    /// Lets the step answer any number of times, including none.
    pub fn repeat(self) -> Self {
        Self { repeat: true, ..self }
    }

    /// The step's [`fault`](Self::fault), read by the crate that knows faults.
    pub fn parse_fault<F: FromStr<Err: Display>>(&self) -> Result<Option<F>, ScriptError> {
        let mistake =
            |error: F::Err| ScriptError { line: self.fault_line, cause: error.to_string() };
        self.fault.as_deref().map(str::parse).transpose().map_err(mistake)
    }

    pub(super) fn is_plain(&self) -> bool {
        self.when.is_empty()
    }

    pub(super) fn when(mut self, subject: Subject, text: String) -> Self {
        self.when.push((subject, text));
        self
    }

    pub(super) fn fill(&mut self, fill: &impl Fn(&str) -> String) {
        let conditions = self.when.iter_mut().map(|(_, text)| text).chain(&mut self.expect);
        conditions.for_each(|text| *text = fill(text));
        for block in &mut self.blocks {
            match block {
                Written::Text(text) | Written::Thinking(text) | Written::Advice(text) => {
                    *text = fill(text);
                }
                Written::Tool { input: object, .. } | Written::Other(object) => {
                    *object = filled(object, fill);
                }
                Written::AdvisorError(_) => {}
            }
        }
    }

    fn with(mut self, block: Written) -> Self {
        self.blocks.push(block);
        self
    }
}

impl Default for Step {
    fn default() -> Self {
        Self::new()
    }
}

impl From<&str> for Step {
    fn from(text: &str) -> Self {
        Self::new().text(text)
    }
}

impl From<String> for Step {
    fn from(text: String) -> Self {
        Self::new().text(text)
    }
}

#[track_caller]
fn object(json: impl Display) -> Object {
    let text = json.to_string();
    match Document::parse(&text) {
        Ok(document) if document.root().kind() == Kind::Object => document.root().into(),
        Ok(_) => panic!("a step needs a JSON object here, and got {text}"),
        Err(error) => panic!("a step needs a JSON object here, and got {text}: {error}"),
    }
}

fn filled(object: &Object, fill: &impl Fn(&str) -> String) -> Object {
    let field = |(key, field): (&str, &Field)| match object.document(key) {
        Some(document) => {
            let strings = document.root().walk();
            let edits = strings.filter_map(|it| Some((it.span(), quote(&fill(&it.as_str()?)))));
            Field::Raw(splice(document.text(), edits.collect()).into())
        }
        None => object.text(key).map_or_else(|| field.clone(), |text| fill(text).into()),
    };
    object.iter().fold(Object::default(), |all, entry| all.with(&fill(entry.0), field(entry)))
}
