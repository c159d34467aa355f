//! A response that the upstream is scripted to give.

use std::collections::BTreeMap;
use std::time::Duration;

use msgtape_driver::scenario::JsonObject;
use msgtape_http::replay::Fault;
use msgtape_protocol::json::{Field, Object};
use msgtape_protocol::{ApiError, Block, BlockKind, Event, Message, StreamWriter};
use msgtape_tape::{Chunk, Response};
use regex::bytes::RegexBuilder;
use serde::Deserialize;

use super::DEFAULT_MODEL;
use super::values::{JsonList, Rewrites};

const TEXT: &str = "High tide at Brest is at 06:42, and the water is lowest a little after noon.";
const INPUT_TOKENS: u64 = 25;

/// Keeps the two sides of a `split` from arriving in one read.
const SPLIT_PAUSE: Duration = Duration::from_millis(2);

/// A response, streamed or not as the request asks. The default is a short text.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Script {
    pub status: u16,
    /// The text of an error status.
    error: String,
    /// An empty value takes a header out.
    headers: BTreeMap<String, String>,
    /// Takes the place of the message or the error.
    body: Option<String>,
    content: JsonList,
    /// `tool_use` if there is a call, and `end_turn` otherwise.
    stop: Option<String>,
    /// More fields for `message_start`'s message.
    opening: JsonObject,
    /// More fields for `message_delta`'s delta.
    closing: JsonObject,
    /// `message_delta`'s usage.
    usage: JsonObject,
    delta_chars: usize,
    /// Edits to the body, for bytes that no writer would produce.
    rewrite: Rewrites,
    /// As `replay --fault` takes it.
    fault: Option<String>,
    /// Chunks of this many bytes, in place of one for each event.
    chunk: Option<usize>,
    /// A chunk ends before each byte that this regular expression matches.
    split: Option<String>,
    pub hold: Option<Hold>,
}

/// Where the upstream stops until the client has caught up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Hold {
    Thinking,
    Text,
    ToolInput,
    AdvisorCall,
}

impl Script {
    /// The message that a correct reader makes of it, if nothing breaks it.
    pub fn message(&self) -> Message {
        let usage = laid_over(StreamWriter::usage(INPUT_TOKENS, 1), &self.usage.0);
        let envelope = laid_over(self.opening(), &self.closing()).with("usage", usage);
        Message { envelope, content: self.content.0.clone() }
    }

    /// The response to a request that asks, or does not ask, for a stream.
    pub fn response(&self, stream: bool) -> Response {
        let is_stream = stream && self.status == 200;
        let body = self.body.clone().unwrap_or_else(|| match self.status {
            200 if is_stream => self.stream(),
            200 => self.message().to_json(),
            status => {
                let envelope = ApiError::for_status(status, &self.error).to_envelope();
                envelope.with("request_id", "req_01Synthetic").to_string()
            }
        });
        let mut response = Response::json(self.status, self.rewrite.apply(body));
        response.is_stream = is_stream;
        response.headers = self.headers().filter(|(_, value)| !value.is_empty()).collect();
        response.chunks = self.chunks(&response.body.bytes);
        let broken = self.fault.as_deref().and_then(|fault| with_fault(&response, fault));
        broken.unwrap_or(response)
    }

    pub fn is_failure(&self) -> bool {
        self.status != 200 || self.fault.is_some() || self.body.is_some()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.headers.get("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    fn stream(&self) -> String {
        let writer = StreamWriter::default().message_start(self.opening());
        let blocks = self.content.0.iter();
        let writer = blocks.fold(writer, |writer, block| writer.block(block, self.delta_chars));
        writer.message_delta(self.closing(), self.usage.0.clone()).message_stop()
    }

    fn opening(&self) -> Object {
        let plain = StreamWriter::envelope("msg_01Synthetic", DEFAULT_MODEL, INPUT_TOKENS);
        laid_over(plain, &self.opening.0)
    }

    fn closing(&self) -> Object {
        let calls = self.content.0.iter().any(|block| block.kind == BlockKind::ToolUse);
        let stop = self.stop.as_deref().unwrap_or(if calls { "tool_use" } else { "end_turn" });
        let plain = Object::default().with("stop_reason", stop);
        laid_over(plain.with("stop_sequence", Field::null()), &self.closing.0)
    }

    /// An error that may be retried says that there is no need to wait, which keeps a run short.
    fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut headers = BTreeMap::new();
        if matches!(self.status, 408 | 409 | 429 | 500..) {
            headers.extend([("retry-after", "0"), ("retry-after-ms", "1")]);
        }
        headers.extend(self.headers.iter().map(|(name, value)| (&**name, &**value)));
        headers.into_iter()
    }

    fn chunks(&self, body: &[u8]) -> Vec<Chunk> {
        if let Some(size) = self.chunk {
            let ends = (size..body.len()).step_by(size).chain([body.len()]);
            return ends.map(|end| Chunk { end, at: Duration::ZERO }).collect();
        }
        let Some(pattern) = &self.split else { return Vec::new() };
        let pattern = RegexBuilder::new(pattern).unicode(false).build().expect("a valid `split`");
        let ends = pattern.find_iter(body).map(|found| found.start()).chain([body.len()]);
        ends.zip(0..).map(|(end, nth)| Chunk { end, at: SPLIT_PAUSE * nth }).collect()
    }
}

impl Hold {
    /// The part of the response before the hold, unless it is no stream.
    pub fn head_of(self, response: &Response) -> Option<Response> {
        let place = match self {
            Self::Thinking => "thinking",
            Self::Text => "text",
            Self::ToolInput => "tool-input",
            Self::AdvisorCall => "advisor-call",
        };
        with_fault(response, &format!("cut@{place}"))
    }

    /// Whether this event shows that the client has reached the block that is held.
    pub fn is_shown_by(self, event: Event<'_>) -> bool {
        match (self, event) {
            (Self::Thinking, Event::Thinking { text, .. })
            | (Self::Text, Event::Text { text, .. })
            | (Self::ToolInput, Event::ToolInput { partial_json: text, .. }) => !text.is_empty(),
            (Self::AdvisorCall, Event::AdvisorStart { .. }) => true,
            _ => false,
        }
    }
}

impl Default for Script {
    fn default() -> Self {
        Self {
            status: 200,
            error: "Scripted by the conformance suite.".into(),
            headers: BTreeMap::new(),
            body: None,
            content: JsonList(vec![Block::from_text(TEXT)]),
            stop: None,
            opening: JsonObject::default(),
            closing: JsonObject::default(),
            usage: JsonObject(Object::default().with("output_tokens", 42)),
            delta_chars: 12,
            rewrite: Rewrites::default(),
            fault: None,
            chunk: None,
            split: None,
            hold: None,
        }
    }
}

fn laid_over(under: Object, over: &Object) -> Object {
    over.iter().fold(under, |object, (key, value)| object.with(key, value.clone()))
}

fn with_fault(response: &Response, fault: &str) -> Option<Response> {
    fault.parse::<Fault>().expect("a valid `fault`").applied_to(response)
}
