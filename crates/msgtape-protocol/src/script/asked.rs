//! What a script needs to know of a request. Nothing here reads further back than the last reply.

use crate::json::{Json, Kind};
use crate::outline::{Messages, Outline};
use crate::{Block, BlockKind};

/// Counted by the message, so that a reply is the same whatever paths and dates a prompt holds.
const TOKENS_PER_MESSAGE: u64 = 25;

/// What a reply takes from the request that it answers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Asked {
    /// The model, which the reply names too.
    pub model: String,
    /// Whether the reply is a stream.
    pub stream: bool,
    /// The count to report.
    pub input_tokens: u64,
    /// The advisor tool's model, if the request has that tool.
    pub advisor: Option<String>,
    /// The calls to server tools that the last reply left without a result.
    pub pending_calls: Vec<Block>,
}

/// What the user has sent since the last reply.
#[derive(Debug, Default)]
pub(super) struct UserTurn {
    /// The text of the newest message, and of every tool result.
    pub text: String,
    /// Each result's `tool_use_id`, and whether it is an error.
    pub results: Vec<(String, bool)>,
}

impl Asked {
    /// A first message to `model` that asks for a stream.
    pub fn stream(model: &str) -> Self {
        Self { stream: true, ..Self::whole(model) }
    }

    /// A first message to `model` that asks for the whole reply at once.
    pub fn whole(model: &str) -> Self {
        Self {
            model: model.into(),
            stream: false,
            input_tokens: TOKENS_PER_MESSAGE,
            advisor: None,
            pending_calls: Vec::new(),
        }
    }

    /// What this request asks.
    pub fn of(request: &Outline) -> Self {
        let advisor = |tools: Json<'_>| Some(tool(tools, "advisor")?.text("model")?.into_owned());
        Self {
            model: field_text(request, "model"),
            stream: request.field("stream").is_some_and(|stream| stream.text() == "true"),
            input_tokens: TOKENS_PER_MESSAGE * request.messages.len() as u64,
            advisor: request.field("tools").and_then(|tools| advisor(tools.document().root())),
            pending_calls: pending_calls(&request.messages),
        }
    }
}

impl UserTurn {
    /// A prefill after the user's message is passed over.
    pub fn of(messages: &Messages) -> Self {
        let (mut turn, mut is_newest) = (Self::default(), true);
        for message in messages.newest_first() {
            let document = message.document();
            let Some(content) = document.root().get("content") else { continue };
            match document.root().text("role").as_deref() {
                Some("user") => turn.add(content, std::mem::take(&mut is_newest)),
                Some("assistant") if !is_newest => break,
                _ => {}
            }
        }
        turn
    }

    fn add(&mut self, content: Json<'_>, is_newest: bool) {
        for result in content.items().filter(|block| block.is_type("tool_result")) {
            let is_error = result.get("is_error").and_then(Json::as_bool) == Some(true);
            self.results.push((result.text("tool_use_id").unwrap_or_default().into(), is_error));
            result.get("content").into_iter().for_each(|it| add_text(it, &mut self.text));
        }
        if is_newest {
            add_text(content, &mut self.text);
        }
    }
}

/// The definition with this name in a request's `tools`.
pub(super) fn tool<'doc>(tools: Json<'doc>, name: &str) -> Option<Json<'doc>> {
    tools.items().find(|tool| tool.get("name").is_some_and(|known| known.is_str(name)))
}

/// The text of a top-level field that is a string or a list of blocks.
pub(super) fn field_text(request: &Outline, key: &str) -> String {
    let mut text = String::new();
    request.field(key).into_iter().for_each(|part| add_text(part.document().root(), &mut text));
    text
}

fn add_text(content: Json<'_>, out: &mut String) {
    let blocks = content.items().filter(|block| block.kind() == Kind::Object);
    for text in content.as_str().into_iter().chain(blocks.filter_map(|block| block.text("text"))) {
        out.extend([if out.is_empty() { "" } else { "\n" }, &text]);
    }
}

fn pending_calls(messages: &Messages) -> Vec<Block> {
    let mut documents = messages.newest_first().map(|message| message.document());
    let reply = documents.find(|it| it.root().text("role").as_deref() == Some("assistant"));
    let mut pending = Vec::<Block>::new();
    for block in reply.iter().flat_map(|reply| reply.root().list("content")) {
        if matches!(BlockKind::of(block), BlockKind::AdvisorCall | BlockKind::ServerCall) {
            pending.push(block.into());
        } else if let Some(id) = block.text("tool_use_id") {
            pending.retain(|call| call.call_id() != Some(&id));
        }
    }
    pending
}
