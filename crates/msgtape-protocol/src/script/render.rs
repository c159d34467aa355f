//! Turns a step into a message, a stream or an error, laid out as the API lays them out.

use super::invent::Inventor;
use super::step::Written;
use super::{Asked, Step};
use crate::json::{Document, Field, Object};
use crate::writer::typed;
use crate::{ApiError, Block, BlockKind, Headers, Message, Response, StreamWriter};

const BYTES_PER_TOKEN: usize = 4;

/// A stream gives these fields of the message at its end.
const CLOSING_FIELDS: [&str; 3] = ["stop_reason", "stop_sequence", "stop_details"];

/// One serving of a step, in the parts that a stream has.
struct Rendered {
    opening: Object,
    content: Vec<Block>,
    closing: Object,
    usage: Object,
}

/// Gives written blocks their ids, and pairs each server tool's result with its call.
struct Blocks {
    inventor: Inventor,
    content: Vec<Block>,
    pending_calls: Vec<Block>,
}

impl Step {
    /// The response, without the step's fault. Another `seed` gives other ids and signatures.
    pub fn response(&self, asked: &Asked, seed: u64) -> Response {
        let request_id = Inventor::new(!seed).id("req");
        let mut response = match self.status {
            200 if asked.stream => {
                Response::stream(self.write(StreamWriter::default().like_the_api(), asked, seed))
            }
            200 => Response::json(200, self.to_message(asked, seed).to_json()),
            status => {
                let envelope = self.error().to_envelope().with("request_id", &*request_id);
                Response::json(status, envelope.to_string())
            }
        };
        response.headers = self.response_headers(&response, &request_id);
        response
    }

    /// The message that the response amounts to, streamed or not.
    pub fn to_message(&self, asked: &Asked, seed: u64) -> Message {
        let Rendered { opening, mut content, closing, usage } = self.render(asked, seed);
        // Only a stream can carry an input that is cut short.
        let is_cut =
            |block: &&mut Block| block.kind.is_call() && block.fields.text("input").is_some();
        content.iter_mut().filter(is_cut).for_each(|it| it.fields.set("input", Object::default()));
        let usage = laid_over(object_under(&opening, "usage"), &usage);
        Message { envelope: laid_over(opening, &closing).with("usage", usage), content }
    }

    /// The stream, in the layout of `writer`, which must be empty.
    pub fn write(&self, writer: StreamWriter, asked: &Asked, seed: u64) -> String {
        let Rendered { opening, content, closing, usage } = self.render(asked, seed);
        let writer = writer.message_start(opening);
        let writer = content.iter().fold(writer, |it, block| it.block(block, self.delta_chars));
        writer.message_delta(closing, usage).message_stop()
    }

    fn error(&self) -> ApiError {
        let message = match (self.blocks.first(), self.status) {
            (Some(Written::Text(text)), _) => text,
            (_, 529) => "Overloaded",
            _ => "msgtape: scripted error",
        };
        ApiError::for_status(self.status, message)
    }

    fn response_headers(&self, response: &Response, request_id: &str) -> Headers {
        let mut headers =
            vec![("content-type", response.content_type()), ("request-id", request_id)];
        match self.status {
            200 => headers.extend(response.is_stream.then_some(("cache-control", "no-cache"))),
            408 | 409 | 429 | 500.. => headers.push(("x-should-retry", "true")),
            _ => headers.push(("x-should-retry", "false")),
        }
        headers.retain(|(usual, _)| self.headers.iter().all(|(name, _)| name != usual));
        let own = self.headers.iter().map(|(name, value)| (&**name, &**value));
        headers.into_iter().chain(own).filter(|(_, value)| !value.is_empty()).collect()
    }

    fn render(&self, asked: &Asked, seed: u64) -> Rendered {
        let mut inventor = Inventor::new(seed);
        let id = inventor.id("msg");
        let pending_calls = asked.pending_calls.clone();
        let mut blocks = Blocks { inventor, content: Vec::new(), pending_calls };
        self.blocks.iter().for_each(|written| blocks.add(written));

        let usage = self.final_usage(asked, &blocks.content);
        let mut opening = Object::default()
            .with("model", &*asked.model)
            .with("id", id)
            .with("type", "message")
            .with("role", "assistant")
            .with("content", Field::Raw("[]".into()));
        let mut closing = Object::default();
        for key in CLOSING_FIELDS {
            opening.set(key, Field::null());
            closing.set(key, Field::null());
        }
        closing.set("stop_reason", self.stop.as_deref().unwrap_or(blocks.stop_reason()));
        opening
            .set("usage", laid_over(opening_usage(&usage), &object_under(&self.message, "usage")));
        for (key, value) in self.message.iter().filter(|(key, _)| *key != "usage") {
            let part = if CLOSING_FIELDS.contains(&key) { &mut closing } else { &mut opening };
            part.set(key, value.clone());
        }
        Rendered { opening, content: blocks.content, closing, usage }
    }

    fn final_usage(&self, asked: &Asked, content: &[Block]) -> Object {
        let natural = StreamWriter::usage(asked.input_tokens, tokens(content));
        let mut usage = laid_over(natural, &self.usage);
        let iterations: Vec<Object> = match self.usage.document("iterations") {
            Some(written) => written.root().items().map(Object::from).collect(),
            None => natural_iterations(&usage, asked, content),
        };
        if !iterations.is_empty() {
            let complete = |written| laid_over(StreamWriter::usage(0, 0), written);
            usage.set("iterations", Field::array(iterations.iter().map(complete)));
        }
        usage
    }
}

impl Blocks {
    fn add(&mut self, written: &Written) {
        match written {
            Written::Text(text) => self.content.push(Block::from_text(text)),
            Written::Thinking(text) => self.push(typed("thinking").with("thinking", &**text)),
            Written::Tool { name, input } => {
                let call = typed("tool_use").with("name", &**name).with("input", input.clone());
                self.push(call.with("caller", typed("direct")));
            }
            Written::Advice(text) => self.advise(typed("advisor_result").with("text", &**text)),
            Written::AdvisorError(code) => {
                self.advise(typed("advisor_tool_result_error").with("error_code", &**code));
            }
            Written::Other(fields) => self.push(fields.clone()),
        }
    }

    fn advise(&mut self, content: Object) {
        if self.pending_calls.iter().all(|call| call.kind != BlockKind::AdvisorCall) {
            self.push(typed("server_tool_use").with("name", "advisor"));
        }
        self.push(typed("advisor_tool_result").with("content", content));
    }

    fn push(&mut self, fields: Object) {
        let kind = Document::parse(&fields.to_string())
            .map_or(BlockKind::Unknown, |document| BlockKind::of(document.root()));
        let mut block = Block { kind, fields, finished: true };
        let mut invented = typed(block.type_name());
        match kind {
            BlockKind::Thinking => {
                invented = invented.with("thinking", "").with("signature", self.inventor.opaque());
            }
            BlockKind::RedactedThinking => invented.set("data", self.inventor.opaque()),
            _ if kind.is_call() => {
                let prefix = match block.type_name() {
                    "tool_use" => "toolu",
                    "mcp_tool_use" => "mcptoolu",
                    _ => "srvtoolu",
                };
                invented.set("id", self.inventor.id(prefix));
                if block.fields.get("input").is_none() {
                    block.fields.set("input", Object::default());
                }
            }
            BlockKind::AdvisorResult | BlockKind::ServerResult => {
                if let Some(call) = self.take_call(&block) {
                    invented.set("tool_use_id", call.call_id().unwrap_or_default());
                }
            }
            _ => {}
        }
        if invented.iter().any(|(key, _)| block.fields.get(key).is_none()) {
            block.fields = laid_over(invented, &block.fields);
        }
        if matches!(kind, BlockKind::AdvisorCall | BlockKind::ServerCall) {
            self.pending_calls.push(block.clone());
        }
        self.content.push(block);
    }

    /// The call that `result` names, or else the oldest that it could belong to.
    fn take_call(&mut self, result: &Block) -> Option<Block> {
        let is_answered = |call: &Block| match result.call_id() {
            Some(id) => call.call_id() == Some(id),
            None => call.kind.is_advisor() == result.kind.is_advisor(),
        };
        Some(self.pending_calls.remove(self.pending_calls.iter().position(is_answered)?))
    }

    fn stop_reason(&self) -> &'static str {
        if self.content.iter().any(|block| block.kind == BlockKind::ToolUse) {
            "tool_use"
        } else if self.pending_calls.iter().any(|call| self.content.contains(call)) {
            "pause_turn"
        } else {
            "end_turn"
        }
    }
}

/// The executor's tokens, and then the advisor's for each piece of advice.
fn natural_iterations(usage: &Object, asked: &Asked, content: &[Block]) -> Vec<Object> {
    let is_advice =
        |block: &&Block| matches!(block.advisor_outcome(), Some(crate::AdvisorOutcome::Advice(_)));
    let advisor = |advice| {
        StreamWriter::usage(asked.input_tokens, tokens(std::slice::from_ref(advice)))
            .with("type", "advisor_message")
            .with("model", asked.advisor.as_deref().unwrap_or(&asked.model))
    };
    let mut iterations = Vec::from_iter(content.iter().filter(is_advice).map(advisor));
    if !iterations.is_empty() {
        let counts = usage.iter().filter(|(key, _)| key.ends_with("_tokens"));
        let counts = Object::from_iter(counts.map(|(key, count)| (key, count.clone())));
        iterations.insert(0, counts.with("type", "message"));
    }
    iterations
}

/// What `message_start` says: the prompt's counts, and one token of output.
fn opening_usage(last: &Object) -> Object {
    let cache = Object::default().with("ephemeral_5m_input_tokens", 0);
    let mut usage = StreamWriter::usage(0, 1)
        .with("cache_creation", cache.with("ephemeral_1h_input_tokens", 0))
        .with("service_tier", "standard");
    // The final counts add up all the iterations, and the stream opens with the first.
    let first =
        last.document("iterations").and_then(|all| all.root().items().next().map(Object::from));
    for (key, count) in
        first.as_ref().unwrap_or(last).iter().filter(|(key, _)| key.ends_with("input_tokens"))
    {
        usage.set(key, count.clone());
    }
    usage
}

fn tokens(blocks: &[Block]) -> u64 {
    let bytes = |block: &Block| {
        let json = || block.fields.raw("input").or(block.fields.raw("content"));
        block.prose().or_else(json).map_or(0, str::len)
    };
    blocks.iter().map(bytes).sum::<usize>().div_ceil(BYTES_PER_TOKEN).max(1) as u64
}

fn object_under(object: &Object, key: &str) -> Object {
    object.document(key).map(|document| document.root().into()).unwrap_or_default()
}

fn laid_over(under: Object, over: &Object) -> Object {
    over.iter().fold(under, |object, (key, value)| object.with(key, value.clone()))
}
