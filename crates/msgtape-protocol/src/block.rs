//! One content block, kept whole.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::json::{Json, Object};

/// A content block with every field that it came with. `Display` gives its API JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    /// What it is.
    pub kind: BlockKind,
    /// Its fields. Tool input that never became valid JSON is a string under `input`, so it cannot
    /// be mistaken for a smaller object.
    pub fields: Object,
    /// False if the stream ended inside it, or its tool input is not a whole JSON object.
    pub finished: bool,
}

/// The kinds of block that behave differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockKind {
    /// `text`.
    Text,
    /// `thinking`.
    Thinking,
    /// `redacted_thinking`.
    RedactedThinking,
    /// `tool_use`: a call that the client must run.
    ToolUse,
    /// `server_tool_use` named `advisor`.
    AdvisorCall,
    /// `advisor_tool_result`.
    AdvisorResult,
    /// Any other `server_tool_use`, and `mcp_tool_use`.
    ServerCall,
    /// The result of such a call.
    ServerResult,
    /// `compaction`.
    Compaction,
    /// `fallback`.
    Fallback,
    /// `container_upload` and `mcp_tool_listing`.
    Notice,
    /// A type that this version does not know in a response.
    Unknown,
}

/// What an `advisor_tool_result` holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AdvisorOutcome {
    /// The advice, or `None` if it is encrypted or in an unknown form.
    Advice(Option<String>),
    /// The `error_code`.
    Error(String),
}

impl BlockKind {
    /// The kind of a block's JSON.
    pub fn of(block: Json<'_>) -> Self {
        match block.text("type").as_deref().unwrap_or_default() {
            "text" => Self::Text,
            "thinking" => Self::Thinking,
            "redacted_thinking" => Self::RedactedThinking,
            "tool_use" => Self::ToolUse,
            "server_tool_use" if block.text("name").as_deref() == Some("advisor") => {
                Self::AdvisorCall
            }
            "advisor_tool_result" => Self::AdvisorResult,
            "server_tool_use" | "mcp_tool_use" => Self::ServerCall,
            "web_search_tool_result"
            | "web_fetch_tool_result"
            | "tool_search_tool_result"
            | "code_execution_tool_result"
            | "bash_code_execution_tool_result"
            | "text_editor_code_execution_tool_result"
            | "mcp_tool_result" => Self::ServerResult,
            "compaction" => Self::Compaction,
            "fallback" => Self::Fallback,
            "container_upload" | "mcp_tool_listing" => Self::Notice,
            _ => Self::Unknown,
        }
    }

    /// Whether it calls a tool, on the client or the server.
    pub fn is_call(self) -> bool {
        matches!(self, Self::ToolUse | Self::AdvisorCall | Self::ServerCall)
    }

    /// Whether it is thinking, redacted or not.
    pub fn is_thinking(self) -> bool {
        matches!(self, Self::Thinking | Self::RedactedThinking)
    }

    /// Whether it is an advisor call or result.
    pub fn is_advisor(self) -> bool {
        matches!(self, Self::AdvisorCall | Self::AdvisorResult)
    }

    /// The field that text or thinking deltas append to.
    pub fn prose_field(self) -> Option<&'static str> {
        match self {
            Self::Text => Some("text"),
            Self::Thinking => Some("thinking"),
            _ => None,
        }
    }

    /// Whether its start event holds all of it.
    pub fn arrives_whole(self) -> bool {
        use BlockKind::{AdvisorResult, Fallback, Notice, RedactedThinking, ServerResult};
        matches!(self, RedactedThinking | AdvisorResult | ServerResult | Fallback | Notice)
    }
}

impl Block {
    /// A text block.
    pub fn from_text(text: impl Into<String>) -> Self {
        let fields = Object::default().with("type", "text").with("text", text.into());
        Self { kind: BlockKind::Text, fields, finished: true }
    }

    /// Its `type` on the wire.
    pub fn type_name(&self) -> &str {
        self.fields.text("type").unwrap_or_default()
    }

    /// The text of a text block, or the thinking of a thinking block.
    pub fn prose(&self) -> Option<&str> {
        self.fields.text(self.kind.prose_field()?)
    }

    /// The id of a call, or of the call that a result answers.
    pub fn call_id(&self) -> Option<&str> {
        self.fields.text("tool_use_id").or_else(|| self.fields.text("id"))
    }

    /// The signature, unless it is missing or empty.
    pub fn signature(&self) -> Option<&str> {
        self.fields.text("signature").filter(|signature| !signature.is_empty())
    }

    /// What an advisor result holds.
    pub fn advisor_outcome(&self) -> Option<AdvisorOutcome> {
        if self.kind != BlockKind::AdvisorResult {
            return None;
        }
        let content = self.fields.document("content");
        let text = |key| Some(content.as_ref()?.root().text(key)?.into_owned());
        Some(match text("type").as_deref() {
            Some("advisor_tool_result_error") => {
                AdvisorOutcome::Error(text("error_code").unwrap_or_default())
            }
            _ => AdvisorOutcome::Advice(text("text")),
        })
    }
}

impl From<Json<'_>> for Block {
    fn from(block: Json<'_>) -> Self {
        Self { kind: BlockKind::of(block), fields: block.into(), finished: true }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fields.fmt(formatter)
    }
}

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields.serialize(serializer)
    }
}
