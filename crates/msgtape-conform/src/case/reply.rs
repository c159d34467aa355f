//! The response that a case has the upstream give.

use std::collections::BTreeMap;
use std::time::Duration;

use msgtape_driver::scenario::JsonObject;
use msgtape_http::replay::Fault;
use msgtape_protocol::json::Object;
use msgtape_protocol::script::{self, Asked};
use msgtape_protocol::{Block, BlockKind, Chunk, Event, Message, Response, StreamWriter};
use serde::Deserialize;

use super::values::JsonList;
use super::{DEFAULT_MODEL, Quirk, chat};

const TEXT: &str = "High tide at Brest is at 06:42, and the water is lowest a little after noon.";
pub(super) const INPUT_TOKENS: u64 = 25;
pub(super) const OUTPUT_TOKENS: u64 = 42;

/// The cases give every id and signature that they look at.
const SEED: u64 = 0;

/// Keeps the two sides of a `split` from arriving in one read.
const SPLIT_PAUSE: Duration = Duration::from_millis(2);

/// A step of a script, with what a script cannot say: its exact bytes and chunks, and a hold.
/// The default is a short text.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StagedReply {
    pub status: u16,
    /// The text of an error status.
    pub error: String,
    /// An empty value takes a header out.
    pub headers: BTreeMap<String, String>,
    /// Takes the place of the message or the error.
    pub body: Option<String>,
    pub content: JsonList,
    /// The stop reason, or a chat completion's finish reason, in place of the natural one.
    pub stop: Option<String>,
    /// More fields for `message_start`'s message.
    pub opening: JsonObject,
    /// More fields for `message_delta`'s delta, or for a chat completion's last choice.
    pub closing: JsonObject,
    /// Laid over the final usage.
    pub usage: JsonObject,
    pub delta_chars: usize,
    pub quirks: Vec<Quirk>,
    /// As `replay --fault` takes it.
    pub fault: Option<String>,
    /// Chunks of this many bytes, in place of one for each event.
    pub chunk: Option<usize>,
    pub split: Option<Split>,
    pub hold: Option<Hold>,
}

/// The form in which a request asks for its reply.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    Messages { stream: bool },
    Chat { stream: bool, include_usage: bool },
}

/// Where chunks end.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Split {
    InsideCharacters,
    BeforeLineFeeds,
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

impl StagedReply {
    /// The message that a correct reader makes of it, if nothing breaks it.
    pub fn message(&self) -> Message {
        self.script(&self.content.0).to_message(&Asked::whole(DEFAULT_MODEL), SEED)
    }

    pub fn response(&self, form: Form) -> Response {
        let (Form::Messages { stream } | Form::Chat { stream, .. }) = form;
        let is_stream = stream && self.status == 200;
        let body = self.body.clone().unwrap_or_else(|| match (form, self.status) {
            (Form::Messages { .. }, 200) if stream => self.script(&self.blocks()).write(
                StreamWriter::default(),
                &Asked::stream(DEFAULT_MODEL),
                SEED,
            ),
            (Form::Messages { .. }, 200) => self.message().to_json(),
            (Form::Messages { .. }, status) => {
                let refusal = script::Step::from(&*self.error).status(status);
                String::from_utf8_lossy(
                    &refusal.response(&Asked::whole(DEFAULT_MODEL), SEED).body.bytes,
                )
                .into()
            }
            (Form::Chat { include_usage, .. }, 200) if stream => chat::stream(self, include_usage),
            (Form::Chat { .. }, 200) => chat::completion(self),
            (Form::Chat { .. }, status) => chat::error(status, &self.error).to_string(),
        });
        let quirks = self.quirks.iter().filter(|quirk| is_stream || quirk.fits_any_body());
        let mut response = Response::json(self.status, quirks.fold(body, Quirk::applied));
        response.is_stream = is_stream;
        response.headers = self.headers().filter(|(_, value)| !value.is_empty()).collect();
        response.chunks = self.chunks(&response.body.bytes);
        let broken = self.fault.as_deref().and_then(|fault| with_fault(&response, fault));
        broken.unwrap_or(response)
    }

    pub fn is_failure(&self) -> bool {
        let has_error = self.quirks.contains(&Quirk::ErrorChunk);
        self.status != 200 || self.fault.is_some() || self.body.is_some() || has_error
    }

    /// Whether it is whole and healthy when it is not streamed, though the case needs it broken.
    pub fn breaks_only_as_a_stream(&self) -> bool {
        let breaks = [Quirk::ErrorChunk, Quirk::InvalidJson, Quirk::TruncatedInput];
        self.fault.as_ref().is_some_and(|fault| !fault.contains("@byte"))
            || self.quirks.iter().any(|quirk| breaks.contains(quirk))
    }

    /// What is unusual about it, without the place. Failures after different ones are kept apart.
    pub fn peculiarity(&self) -> String {
        let fault = self.fault.as_deref().and_then(|fault| fault.split([':', '@']).next());
        let is_cut = fault == Some("cut")
            || self.body.as_deref() == Some("")
            || self.quirks.iter().any(Quirk::is_cut);
        match is_cut {
            true => "cut".into(),
            false => format!("{} {fault:?} {:?} {:?}", self.status, self.quirks, self.body),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.headers.get("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    /// The blocks as they are sent. As in a script, input that is not JSON is a string.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = self.content.0.clone();
        for block in &mut blocks {
            let input = block.fields.raw("input").unwrap_or_default();
            let broken = self.quirks.iter().fold(input.into(), Quirk::applied_to_input);
            if broken != input {
                block.fields.set("input", broken);
            }
        }
        blocks
    }

    pub fn has_calls(&self) -> bool {
        self.content.0.iter().any(|block| block.kind == BlockKind::ToolUse)
    }

    /// Its counts are fixed, so that cases can name them.
    fn script(&self, blocks: &[Block]) -> script::Step {
        let first = Object::default()
            .with("id", "msg_01Synthetic")
            .with("usage", StreamWriter::usage(INPUT_TOKENS, 1));
        let last = StreamWriter::usage(INPUT_TOKENS, OUTPUT_TOKENS);
        let step = blocks.iter().fold(script::Step::new(), script::Step::block);
        (self.stop.iter().fold(step, script::Step::stop))
            .message(laid_over(laid_over(first, &self.opening.0), &self.closing.0))
            .usage(laid_over(last, &self.usage.0))
            .delta_chars(self.delta_chars)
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
        let starts_chunk = |at: &usize| match (self.chunk, self.split) {
            (Some(size), _) => at.is_multiple_of(size),
            (None, Some(Split::InsideCharacters)) => matches!(body[*at], 0x80..=0xbf),
            (None, Some(Split::BeforeLineFeeds)) => body[*at] == b'\n',
            (None, None) => false,
        };
        let is_chunked = self.chunk.is_some() || self.split.is_some();
        let ends = (1..body.len()).filter(starts_chunk).chain(is_chunked.then_some(body.len()));
        let pause = self.split.map_or(Duration::ZERO, |_| SPLIT_PAUSE);
        ends.zip(0..).map(|(end, nth)| Chunk { end, at: pause * nth }).collect()
    }
}

impl Hold {
    /// The part of the response before the hold, unless it is no stream.
    pub fn head_of(self, response: &Response, form: Form) -> Option<Response> {
        let place = match (form, self) {
            // The role and three deltas of the first block.
            (Form::Chat { .. }, _) => "event:4",
            (_, Self::Thinking) => "thinking",
            (_, Self::Text) => "text",
            (_, Self::ToolInput) => "tool-input",
            (_, Self::AdvisorCall) => "advisor-call",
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

impl Default for StagedReply {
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
            usage: JsonObject::default(),
            delta_chars: 12,
            quirks: Vec::new(),
            fault: None,
            chunk: None,
            split: None,
            hold: None,
        }
    }
}

pub(super) fn laid_over(under: Object, over: &Object) -> Object {
    over.iter().fold(under, |object, (key, value)| object.with(key, value.clone()))
}

fn with_fault(response: &Response, fault: &str) -> Option<Response> {
    fault.parse::<Fault>().expect("a valid `fault`").applied_to(response)
}
