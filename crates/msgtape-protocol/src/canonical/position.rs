//! What is overlooked where. To make two spellings of a request the same, add to these tables.

use std::borrow::Cow;

use super::{Item, Policy, Value};

const BILLING_HEADER: &str = "x-anthropic-billing-header:";

/// Fields with the value that the API assumes when they are absent.
const DEFAULTS: [(Position, &str, &str); 10] = [
    (Position::Request, "service_tier", r#""auto""#),
    (Position::Request, "stream", "false"),
    (Position::Request, "temperature", "1"),
    (Position::Request, "tool_choice", r#"{"type":"auto"}"#),
    (Position::Setting, "disable_parallel_tool_use", "false"),
    (Position::Tool, "defer_loading", "false"),
    (Position::Tool, "strict", "false"),
    (Position::Tool, "type", r#""custom""#),
    (Position::Block, "caller", r#"{"type":"direct"}"#),
    (Position::Block, "is_error", "false"),
];

/// Fields that mean nothing when they are an empty list or object.
const EMPTY_BY_DEFAULT: [(Position, &str); 7] = [
    (Position::Request, "mcp_servers"),
    (Position::Request, "output_config"),
    (Position::Request, "stop_sequences"),
    (Position::Request, "system"),
    (Position::Request, "tools"),
    (Position::Block, "citations"),
    (Position::Block, "content"),
];

/// Where a value stands in the protocol. The same key inside tool input or a schema is just data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// A whole request.
    Request,
    /// Its `model`.
    Model,
    /// Its `tools`.
    Tools,
    /// One tool's definition.
    Tool,
    /// Its `messages`.
    Messages,
    /// One message, in a request or as a response.
    Message,
    /// Its `system`.
    System,
    /// The `content` of a message or a block.
    Content,
    /// One content block.
    Block,
    /// Anything else that the protocol defines, such as `thinking` or an image's `source`.
    Setting,
    /// The user's own JSON, in which nothing is overlooked.
    Data,
}

impl Position {
    /// The position of a field of an object that stands here.
    pub fn of_field(self, key: &str) -> Self {
        match (self, key) {
            (Self::Data, _) | (_, "input" | "input_examples" | "input_schema" | "schema") => {
                Self::Data
            }
            (Self::Request, "model") => Self::Model,
            (Self::Request, "tools") => Self::Tools,
            (Self::Request, "messages") => Self::Messages,
            (Self::Request, "system") => Self::System,
            // One request of a batch.
            (Self::Setting, "params") => Self::Request,
            (_, "content") => Self::Content,
            _ => Self::Setting,
        }
    }

    /// The position of an item of an array that stands here.
    pub fn of_item(self) -> Self {
        match self {
            Self::Tools => Self::Tool,
            Self::Messages => Self::Message,
            Self::System | Self::Content => Self::Block,
            Self::Data => Self::Data,
            _ => Self::Setting,
        }
    }

    pub(super) fn takes_blocks(self) -> bool {
        matches!(self, Self::System | Self::Content)
    }

    pub(super) fn spell(self, text: Cow<'_, str>, policy: Policy) -> String {
        if self == Self::Model && policy.spelling {
            return crate::platform::neutral_model(&text).into_owned();
        }
        text.into_owned()
    }

    pub(super) fn overlooks(self, key: &str, policy: Policy) -> bool {
        match (self, key) {
            (Self::Request, "metadata" | "stream") => policy.delivery,
            (Self::Request | Self::Tool | Self::Block, "cache_control") => policy.delivery,
            (Self::Tool | Self::Block, _) => policy.fields.contains(&key),
            _ => false,
        }
    }

    pub(super) fn is_default(self, key: &str, value: &Value) -> bool {
        match value {
            _ if self == Self::Data => false,
            Value::Token(token) if token == "null" => true,
            Value::List(items) if items.is_empty() => EMPTY_BY_DEFAULT.contains(&(self, key)),
            Value::Object(fields) if fields.is_empty() => EMPTY_BY_DEFAULT.contains(&(self, key)),
            _ => DEFAULTS.iter().any(|&(at, name, default)| {
                (at, name) == (self, key) && value.to_string() == default
            }),
        }
    }

    pub(super) fn arrange(self, items: &mut Vec<Item>, policy: Policy) {
        if self == Self::System && policy.delivery {
            let is_billing =
                |text: &str| text.starts_with(BILLING_HEADER) && !text.trim_end().contains('\n');
            items.retain(|item| !item.value.text("text").is_some_and(is_billing));
        }
        if self == Self::Content && policy.spelling {
            let is_result = |item: &Item| item.value.text("type") == Some("tool_result");
            for results in items.chunk_by_mut(|a, b| is_result(a) && is_result(b)) {
                results
                    .sort_by(|a, b| a.value.text("tool_use_id").cmp(&b.value.text("tool_use_id")));
            }
        }
    }
}
