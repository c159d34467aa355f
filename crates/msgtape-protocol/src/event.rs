//! What the parser reports at block boundaries.

use serde::Serialize;

use crate::json::Field;
use crate::{ApiError, Block, Round};

/// One block-boundary event. Every start gets exactly one end, also when the stream is cut.
///
/// `index` is the block's index on the wire, `id` the id of the call, and `complete` is false for a
/// block that was cut short.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields recur, and are described once above")]
pub enum Event<'a> {
    /// A thinking block opened.
    ThinkingStart { index: u64 },
    /// More thinking.
    Thinking { index: u64, text: &'a str },
    /// The thinking block ended. An empty signature counts as none.
    ThinkingEnd { index: u64, signature: Option<&'a str>, complete: bool },
    /// A text block opened.
    StreamStart { index: u64 },
    /// More text.
    Text { index: u64, text: &'a str },
    /// The text block ended.
    StreamEnd { index: u64, complete: bool },
    /// A call to a client tool opened.
    ToolStart { index: u64, id: &'a str, name: &'a str },
    /// A fragment of the call's input.
    ToolInput { index: u64, partial_json: &'a str },
    /// The call ended. Only a complete call has an `input`.
    ToolEnd { index: u64, id: &'a str, input: Option<&'a Field>, complete: bool },
    /// The executor called the advisor.
    AdvisorStart { index: u64, id: &'a str },
    /// The advisor answered, with no `text` if the advice is encrypted. A resumed call has no start.
    AdvisorResult { index: u64, id: &'a str, text: Option<&'a str> },
    /// The advisor failed, and the response goes on.
    AdvisorError { index: u64, id: &'a str, code: &'a str },
    /// The call is unanswered, and its result will open the next response.
    AdvisorPending { index: u64, id: &'a str },
    /// The call is unanswered, and will stay so.
    AdvisorInterrupted { index: u64, id: &'a str },
    /// Any other block, known or not, once it has ended.
    Block { index: u64, block: &'a Block, complete: bool },
    /// An `error` event, which ends the response.
    Error(&'a ApiError),
    /// The end of the response: always the last event.
    Round(&'a Round),
}

impl Event<'_> {
    /// Every [`name`](Self::name).
    pub const NAMES: [&'static str; 17] = [
        "thinking_start",
        "thinking",
        "thinking_end",
        "stream_start",
        "text",
        "stream_end",
        "tool_start",
        "tool_input",
        "tool_end",
        "advisor_start",
        "advisor_result",
        "advisor_error",
        "advisor_pending",
        "advisor_interrupted",
        "block",
        "error",
        "round",
    ];

    /// The event's `type` in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Event::ThinkingStart { .. } => "thinking_start",
            Event::Thinking { .. } => "thinking",
            Event::ThinkingEnd { .. } => "thinking_end",
            Event::StreamStart { .. } => "stream_start",
            Event::Text { .. } => "text",
            Event::StreamEnd { .. } => "stream_end",
            Event::ToolStart { .. } => "tool_start",
            Event::ToolInput { .. } => "tool_input",
            Event::ToolEnd { .. } => "tool_end",
            Event::AdvisorStart { .. } => "advisor_start",
            Event::AdvisorResult { .. } => "advisor_result",
            Event::AdvisorError { .. } => "advisor_error",
            Event::AdvisorPending { .. } => "advisor_pending",
            Event::AdvisorInterrupted { .. } => "advisor_interrupted",
            Event::Block { .. } => "block",
            Event::Error(_) => "error",
            Event::Round(_) => "round",
        }
    }
}
