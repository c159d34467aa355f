//! A request, indexed once for all of its rules.

use std::borrow::Cow;
use std::ops::Range;

use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::{BlockKind, Model, ModelFeature, ThinkingMode};

use super::Elided;
use crate::RequestContext;

pub(crate) struct View<'a> {
    pub root: Json<'a>,
    pub context: RequestContext<'a>,
    /// The model, if the catalog has it.
    pub model: Option<&'a Model>,
    pub messages: Vec<Message<'a>>,
    /// The blocks of all messages, in order.
    pub blocks: Vec<Block<'a>>,
    /// What stands for the parts that were checked in an earlier request, and are left out.
    pub elided: Elided,
}

pub(crate) struct Message<'a> {
    pub json: Json<'a>,
    pub role: Role,
    /// Its part of [`View::blocks`].
    pub blocks: Range<usize>,
}

/// A content block. Content that is a string, and not empty, counts as one text block.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub json: Json<'a>,
    pub kind: Type,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    Assistant,
    System,
}

/// The types of block that the rules tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Text,
    /// Redacted or not.
    Thinking,
    ToolUse,
    ToolResult,
    ServerCall,
    ServerResult,
    Compaction,
    /// Marks where one model declined and another took over.
    Fallback,
    Other,
}

impl<'a> View<'a> {
    pub fn new(root: Json<'a>, context: &RequestContext<'a>) -> Self {
        let (mut messages, mut blocks) = (Vec::new(), Vec::new());
        for json in root.list("messages") {
            let role = match json.text("role").as_deref() {
                Some("assistant") => Role::Assistant,
                Some("system") => Role::System,
                _ => Role::User,
            };
            let start = blocks.len();
            blocks.extend(Block::all_in(json.get("content"), role));
            messages.push(Message { json, role, blocks: start..blocks.len() });
        }
        let model = root.text("model").and_then(|name| context.catalog.find(&name));
        Self { root, context: *context, model, messages, blocks, elided: Elided::default() }
    }

    pub fn blocks_of(&self, message: &Message<'a>) -> &[Block<'a>] {
        &self.blocks[message.blocks.clone()]
    }

    /// The blocks of the top-level `system`.
    pub fn system(&self) -> impl Iterator<Item = Block<'a>> + Clone + use<'a> {
        Block::all_in(self.root.get("system"), Role::System)
    }

    /// Each run of messages of one role, which the API joins, with all of its blocks.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = (&Message<'a>, &[Block<'a>])> {
        self.messages
            .chunk_by(|a, b| a.role == b.role)
            .map(|run| (&run[0], &self.blocks[run[0].blocks.start..run[run.len() - 1].blocks.end]))
    }

    /// The start of the last user turn that has no tool result.
    pub fn last_prompt(&self) -> Option<&Message<'a>> {
        let is_prompt = |(first, blocks): &(&Message<'_>, &[Block<'_>])| {
            first.role == Role::User && blocks.iter().all(|block| block.kind != Type::ToolResult)
        };
        self.turns().rfind(is_prompt).map(|(first, _)| first)
    }

    /// The assistant messages since the user last sent anything but tool results.
    pub fn open_tool_loop(&self) -> impl Iterator<Item = &Message<'a>> {
        let start = self.last_prompt().map_or(0, |first| first.json.span().start);
        let has_results = self.messages.last().is_some_and(|last| last.role != Role::Assistant);
        self.messages.iter().filter(move |message| {
            has_results && message.role == Role::Assistant && message.json.span().start >= start
        })
    }

    /// The id of the response that this request continues, with only its new turn.
    pub fn continued_thread(&self) -> Option<Json<'a>> {
        let thread = self.root.get("thread").filter(|thread| thread.is_type("continue"))?;
        thread.get("previous_message_id").or(Some(thread))
    }

    /// Whether it asks the server to take up a response that was broken off.
    pub fn resumes_by_token(&self) -> bool {
        self.root.pointer("/resumption/token").is_some_and(|token| !token.is_null())
            || self.root.non_null("fallback_credit_token").is_some()
    }

    /// The `thinking.type` that was sent, if it is a known one.
    pub fn thinking_mode(&self) -> Option<ThinkingMode> {
        Some(match &*self.root.get("thinking")?.text("type")? {
            "adaptive" | "auto" => ThinkingMode::Adaptive,
            "enabled" => ThinkingMode::Enabled,
            "disabled" => ThinkingMode::Disabled,
            "between_tools" => ThinkingMode::BetweenTools,
            _ => return None,
        })
    }

    /// Whether it asks for manual thinking, of a model that is not known to lack it.
    pub fn thinks_manually(&self) -> bool {
        self.thinking_mode() == Some(ThinkingMode::Enabled)
            && self.model.is_none_or(|model| model.supports(ThinkingMode::Enabled))
    }

    /// The `tool_choice`, if it forces a call.
    pub fn forced_tool_choice(&self) -> Option<Json<'a>> {
        self.root
            .get("tool_choice")
            .filter(|choice| choice.is_type("any") || choice.is_type("tool"))
    }

    /// The output format, under its present name or its older one.
    pub fn output_format(&self) -> Option<Json<'a>> {
        let current = self.root.get("output_config").and_then(|config| config.non_null("format"));
        current.or(self.root.non_null("output_format"))
    }

    /// The model, if it is known to lack `feature`.
    pub fn model_without(&self, feature: ModelFeature) -> Option<&'a Model> {
        self.model.filter(|model| model.lacks.contains(&feature))
    }

    /// Whether thinking is known to be off.
    pub fn has_thinking_off(&self) -> bool {
        match self.thinking_mode() {
            Some(mode) => mode == ThinkingMode::Disabled,
            None => self.model.is_some_and(|model| !model.thinks_by_default),
        }
    }

    /// Whether there may be tools that `tools` does not list.
    pub fn has_unlisted_tools(&self) -> bool {
        self.continued_thread().is_some()
            || self.elided.history.adds_tools
            || self.blocks.iter().any(|block| block.adds_tools())
    }

    pub fn max_tokens(&self) -> Option<(Json<'a>, u64)> {
        let value = self.root.get("max_tokens")?;
        Some((value, value.as_u64()?))
    }

    pub fn is_streamed(&self) -> bool {
        is_set(self.root, "stream")
    }
}

impl<'a> Block<'a> {
    /// The blocks of a `content` or `system` value.
    pub fn all_in(content: Option<Json<'a>>, role: Role) -> impl Iterator<Item = Self> + Clone {
        let text = content.filter(|value| value.kind() == Kind::String && value.raw() != "\"\"");
        let values = text.into_iter().chain(content.into_iter().flat_map(Json::items));
        values.map(move |json| Self { json, kind: Type::of(json), role })
    }

    /// The string of a text block.
    pub fn text(self) -> Option<Json<'a>> {
        match (self.kind, self.json.kind()) {
            (Type::Text, Kind::String) => Some(self.json),
            (Type::Text, _) => self.json.get("text"),
            _ => None,
        }
    }

    /// The id of a call, or of the call that a result answers, and its place.
    pub fn call_id(self) -> Option<(Cow<'a, str>, Json<'a>)> {
        let place = self.json.get(match self.kind {
            Type::ToolUse | Type::ServerCall => "id",
            Type::ToolResult | Type::ServerResult => "tool_use_id",
            _ => return None,
        })?;
        Some((place.as_str()?, place))
    }

    /// The `signature` of a thinking block, or the `data` of a redacted one.
    pub fn seal(self) -> Option<Json<'a>> {
        (self.kind == Type::Thinking).then(|| {
            self.json.get(if self.json.is_type("thinking") { "signature" } else { "data" })
        })?
    }

    /// The block, and if it is a tool result, the blocks inside it.
    pub fn with_parts(self) -> impl Iterator<Item = Json<'a>> {
        let parts = (self.kind == Type::ToolResult).then(|| self.json.list("content"));
        std::iter::once(self.json).chain(parts.into_iter().flatten())
    }

    /// Whether it is a summary that was asked for, which replaces the messages before it.
    pub fn is_signed_compaction(self) -> bool {
        self.kind == Type::Compaction
            && ["signature", "content"].iter().all(|key| self.json.non_null(key).is_some())
    }

    /// Whether it is a call that running code made to a client tool.
    pub fn is_called_by_code(self) -> bool {
        self.kind == Type::ToolUse
            && self.json.non_null("caller").is_some_and(|caller| !caller.is_type("direct"))
    }

    /// Its `cache_control`. A result and its parts end at one place in the prompt.
    pub fn breakpoint(self) -> Option<Json<'a>> {
        let mark = |holder: Json<'a>| holder.non_null("cache_control");
        let parts = (self.kind == Type::ToolResult).then(|| self.json.list("content"));
        mark(self.json).or_else(|| parts?.filter_map(mark).last())
    }

    /// Whether later text may cite a web page in it.
    pub fn may_hold_pages(self) -> bool {
        matches!(self.kind, Type::ServerResult | Type::Compaction)
    }

    pub fn is_tool_change(self) -> bool {
        self.kind == Type::Other
            && (self.json.is_type("tool_addition") || self.json.is_type("tool_removal"))
    }

    /// Whether it can bring tools that `tools` does not name.
    pub fn adds_tools(self) -> bool {
        self.role != Role::User && self.json.is_type("tool_addition")
            || self.json.non_null("tool_changes").is_some()
    }

    pub fn type_name(self) -> Cow<'a, str> {
        self.json.text("type").unwrap_or("text".into())
    }

    /// Whether it is text with nothing but whitespace.
    pub fn is_blank(self) -> bool {
        self.text().is_some_and(|text| {
            // Nearly every text shows in its first byte that it need not be decoded.
            let first = text.raw().as_bytes().get(1).copied().unwrap_or_default();
            !first.is_ascii_alphanumeric()
                && text.as_str().is_some_and(|text| text.trim_start().is_empty())
        })
    }
}

impl Type {
    fn of(block: Json<'_>) -> Self {
        match BlockKind::of(block) {
            BlockKind::Text => Self::Text,
            BlockKind::Thinking | BlockKind::RedactedThinking => Self::Thinking,
            BlockKind::ToolUse => Self::ToolUse,
            BlockKind::AdvisorCall | BlockKind::ServerCall => Self::ServerCall,
            BlockKind::AdvisorResult | BlockKind::ServerResult => Self::ServerResult,
            BlockKind::Compaction => Self::Compaction,
            BlockKind::Fallback => Self::Fallback,
            _ if block.kind() == Kind::String => Self::Text,
            _ => match block.text("type").as_deref() {
                Some("tool_result") => Self::ToolResult,
                Some(name) if name.ends_with("_tool_result") => Self::ServerResult,
                _ => Self::Other,
            },
        }
    }
}

/// Whether the object has `true` under `key`.
pub(crate) fn is_set(object: Json<'_>, key: &str) -> bool {
    object.get(key).and_then(Json::as_bool) == Some(true)
}
