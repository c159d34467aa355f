//! Writes a stream event by event. To write a reply, use a [`Script`](crate::Script).

use crate::json::{Document, Field, Object, splice};
use crate::{ApiError, Block, BlockKind, Delta, Message};

/// Builds an SSE body, event by event.
///
/// ```
/// use msgtape_protocol::{Reply, StreamWriter};
///
/// let body = StreamWriter::new("claude-sonnet-4-6")
///     .thinking(&["Tides follow ", "the moon."], "c2lnbmF0dXJl")
///     .tool_use("toolu_01", "get_tide", &[r#"{"port":"#, r#""Brest"}"#])
///     .finish("tool_use");
/// assert_eq!(Reply::from_stream(body.as_bytes()).message.content.len(), 2);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct StreamWriter {
    body: String,
    next_index: u64,
    events: usize,
    padded: bool,
    is_like_the_api: bool,
}

impl StreamWriter {
    /// A stream that begins with a plain `message_start`. `default()` begins with nothing.
    pub fn new(model: &str) -> Self {
        Self::default().message_start(Self::envelope("msg_01Synthetic", model, 25))
    }

    /// The `message` of a plain `message_start`.
    pub fn envelope(id: &str, model: &str, input_tokens: u64) -> Object {
        typed("message")
            .with("id", id)
            .with("role", "assistant")
            .with("model", model)
            .with("content", Field::Raw("[]".into()))
            .with("stop_reason", Field::null())
            .with("stop_sequence", Field::null())
            .with("usage", Self::usage(input_tokens, 1))
    }

    /// A `usage` with no cache traffic.
    pub fn usage(input_tokens: u64, output_tokens: u64) -> Object {
        Object::default()
            .with("input_tokens", input_tokens)
            .with("cache_creation_input_tokens", 0)
            .with("cache_read_input_tokens", 0)
            .with("output_tokens", output_tokens)
    }

    /// The whole stream that accumulates to `message`, in deltas of `delta_chars` characters.
    pub fn stream_of(self, message: &Message, delta_chars: usize) -> String {
        let mut opening = message.envelope.clone();
        let mut delta = Object::default();
        for key in ["stop_reason", "stop_sequence", "stop_details"] {
            if let Some(value) = message.envelope.get(key) {
                delta.set(key, value.clone());
                opening.set(key, Field::null());
            }
        }
        let usage = opening.get("usage").cloned().unwrap_or_else(|| Self::usage(0, 0).into());
        let writer = self.message_start(opening);
        let writer =
            message.content.iter().fold(writer, |writer, block| writer.block(block, delta_chars));
        writer.message_delta(delta, usage).message_stop()
    }

    /// Pads later events with a varying run of spaces before their last brace, as the API does.
    pub fn padded(self) -> Self {
        Self { padded: true, ..self }
    }

    /// As the API does, pads later events, sends a ping after the first block's start, and puts a
    /// space after each colon and comma of a [`block`](Self::block)'s input.
    pub fn like_the_api(self) -> Self {
        Self { is_like_the_api: true, ..self.padded() }
    }

    /// Any event, named after its `type`.
    pub fn event(mut self, data: &Object) -> Self {
        self.body.extend(["event: ", data.text("type").unwrap_or_default(), "\ndata: "]);
        data.write(&mut self.body);
        self.events += 1;
        if self.padded {
            self.body.insert_str(self.body.len() - 1, &" ".repeat(self.events * 7 % 16));
        }
        self.raw("\n\n")
    }

    /// Any bytes.
    pub fn raw(mut self, text: &str) -> Self {
        self.body.push_str(text);
        self
    }

    /// A ping, spelled as the API spells it.
    pub fn ping(self) -> Self {
        self.raw("event: ping\ndata: {\"type\": \"ping\"}\n\n")
    }

    /// `message_start`.
    pub fn message_start(self, message: Object) -> Self {
        self.event(&typed("message_start").with("message", message))
    }

    /// `content_block_start`, at the next index.
    pub fn start(mut self, content_block: impl Into<Field>) -> Self {
        self.next_index += 1;
        let event = self.indexed("content_block_start").with("content_block", content_block);
        let writer = self.event(&event);
        if writer.is_like_the_api && writer.next_index == 1 { writer.ping() } else { writer }
    }

    /// `content_block_delta`, for the latest block.
    pub fn delta(self, delta: Delta<'_>) -> Self {
        let named = typed(delta.type_name());
        let payload = match (delta, delta.string_field().zip(delta.string())) {
            (_, Some((field, text))) => named.with(field, text),
            (Delta::Citation(citation), _) => named.with("citation", citation),
            (Delta::Compaction(whole) | Delta::Unknown(whole), _) => whole.into(),
            _ => named,
        };
        let event = self.indexed("content_block_delta").with("delta", payload);
        self.event(&event)
    }

    /// `content_block_stop`, for the latest block.
    pub fn stop(self) -> Self {
        let event = self.indexed("content_block_stop");
        self.event(&event)
    }

    /// A whole text block.
    pub fn text(self, deltas: &[&str]) -> Self {
        self.start(typed("text").with("text", "")).deltas(deltas, Delta::Text).stop()
    }

    /// A whole thinking block.
    pub fn thinking(self, deltas: &[&str], signature: &str) -> Self {
        self.start(typed("thinking").with("thinking", "").with("signature", ""))
            .deltas(deltas, Delta::Thinking)
            .delta(Delta::Signature(signature))
            .stop()
    }

    /// A whole call to a client tool.
    pub fn tool_use(self, id: &str, name: &str, fragments: &[&str]) -> Self {
        self.call(typed("tool_use").with("id", id).with("name", name), fragments)
    }

    /// A whole advisor call.
    pub fn advisor_call(self, id: &str) -> Self {
        self.call(typed("server_tool_use").with("id", id).with("name", "advisor"), &[])
    }

    /// Plain advice for a call.
    pub fn advisor_result(self, id: &str, text: &str) -> Self {
        self.advisor_content(id, typed("advisor_result").with("text", text))
    }

    /// Encrypted advice for a call.
    pub fn advisor_encrypted(self, id: &str, blob: &str) -> Self {
        self.advisor_content(id, typed("advisor_redacted_result").with("encrypted_content", blob))
    }

    /// An advisor error for a call.
    pub fn advisor_error(self, id: &str, code: &str) -> Self {
        self.advisor_content(id, typed("advisor_tool_result_error").with("error_code", code))
    }

    /// Any finished block, as the API would stream it, in deltas of `delta_chars` characters.
    pub fn block(self, block: &Block, delta_chars: usize) -> Self {
        let mut start = block.fields.clone();
        if block.kind.is_call() {
            let input = block.fields.raw("input").filter(|input| *input != "{}");
            let spaced = input.filter(|_| self.is_like_the_api).and_then(spaced);
            let input = spaced.as_deref().or(input).or(block.fields.text("input"));
            return self.call(start, &pieces(input.unwrap_or_default(), delta_chars));
        }
        let Some(prose_field) = block.kind.prose_field() else { return self.start(start).stop() };
        let prose = pieces(block.prose().unwrap_or_default(), delta_chars);
        start.set(prose_field, "");
        if block.kind == BlockKind::Thinking {
            let signature = Delta::Signature(block.signature().unwrap_or_default());
            let writer = self.start(start.with("signature", ""));
            // Thinking that the API leaves out still has one delta.
            let prose = if prose.is_empty() && writer.is_like_the_api { vec![""] } else { prose };
            return writer.deltas(&prose, Delta::Thinking).delta(signature).stop();
        }
        let citations = block.fields.document("citations");
        let citations: Vec<_> = citations.iter().flat_map(|list| list.root().items()).collect();
        if !citations.is_empty() {
            start.set("citations", Field::Raw("[]".into()));
        }
        let writer = self.start(start).deltas(&citations, Delta::Citation);
        writer.deltas(&prose, Delta::Text).stop()
    }

    /// `message_delta`.
    pub fn message_delta(self, delta: Object, usage: impl Into<Field>) -> Self {
        self.event(&typed("message_delta").with("delta", delta).with("usage", usage))
    }

    /// Ends with `message_stop`.
    pub fn message_stop(self) -> String {
        self.event(&typed("message_stop")).cut()
    }

    /// Ends with a plain `message_delta` and `message_stop`.
    pub fn finish(self, stop_reason: &str) -> String {
        let usage = Object::default().with("output_tokens", self.events as u64);
        let delta = Object::default().with("stop_reason", stop_reason);
        self.message_delta(delta.with("stop_sequence", Field::null()), usage).message_stop()
    }

    /// Ends with an `error` event.
    pub fn error(self, error: &ApiError) -> String {
        self.event(&error.to_envelope()).cut()
    }

    /// Ends here, with nothing more.
    pub fn cut(self) -> String {
        self.body
    }

    fn indexed(&self, event_type: &str) -> Object {
        typed(event_type).with("index", self.next_index.saturating_sub(1))
    }

    fn deltas<'a, T: Copy>(self, parts: &[T], variant: fn(T) -> Delta<'a>) -> Self {
        parts.iter().fold(self, |writer, &part| writer.delta(variant(part)))
    }

    fn call(self, start: Object, fragments: &[&str]) -> Self {
        let writer = self.start(start.with("input", Object::default()));
        writer.delta(Delta::InputJson("")).deltas(fragments, Delta::InputJson).stop()
    }

    fn advisor_content(self, id: &str, content: Object) -> Self {
        self.start(typed("advisor_tool_result").with("tool_use_id", id).with("content", content))
            .stop()
    }
}

pub(crate) fn typed(type_name: &str) -> Object {
    Object::default().with("type", type_name)
}

fn spaced(json: &str) -> Option<String> {
    let document = Document::parse(json).ok()?;
    let starts = document.root().walk().map(|value| value.span().start);
    let spaces = starts.filter(|&at| json[..at].ends_with([':', ',']));
    Some(splice(json, spaces.map(|at| (at..at, " ".into())).collect()))
}

fn pieces(text: &str, chars: usize) -> Vec<&str> {
    let starts = || text.char_indices().step_by(chars.max(1)).map(|(at, _)| at);
    starts()
        .zip(starts().skip(1).chain([text.len()]))
        .map(|(start, end)| &text[start..end])
        .collect()
}
