//! The shapes of events, messages and blocks. Fields beyond these are never a finding.

use msgtape_protocol::json::Json;

use super::report::Report;
use crate::rule::rules;
use crate::shape::Shape::{self, *};
use crate::shape::{Mismatch, object};

rules! {
    "Response fields";

    MALFORMED: Error "malformed-response" {
        summary: "An event, a message or a block lacks a required field, or has one of the wrong type.",
        cause: "A compatible server writes only the fields that its own client reads. Typed clients fail on it.",
        cure: "Send the field that the finding names.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM, ",'input':{}" => "",
    }
    MISSING_USAGE: Error "missing-usage" {
        summary: "A message or a `message_delta` has no `usage`.",
        cause: "The upstream gave no token counts. Both official SDKs crash on it.",
        cure: "Send `usage`, with zeros if need be.",
        evidence: [Sdk, Issue("earendil-works/pi/issues/6567")],
        example: STREAM, ",'usage':{'output_tokens':40}" => "",
    }
    UNKNOWN_TYPE: Warning "unknown-response-type" {
        summary: "An event, a block, a delta or an advisor result has a type that this version does not know.",
        cause: "It is private to a gateway, or newer than msgtape. Clients must tolerate it.",
        cure: "If it is a new feature, allow this rule.",
        evidence: [Docs("api/versioning"), Sdk],
        example: STREAM, "event: ping\ndata: {'type': 'ping'}" => "event: heartbeat\ndata: {'type': 'heartbeat'}",
    }
}

const EVENT_TYPES: Shape = Known(&[
    "content_block_delta",
    "content_block_start",
    "content_block_stop",
    "message_start",
    "message_delta",
    "message_stop",
    "ping",
    "error",
]);

const MESSAGE: Shape = object! {
    {
        id: Text, type: Only(&["message"]), role: Only(&["assistant"]), model: Text, content: List(&Any),
        usage: object!({ input_tokens: Integer, output_tokens: Integer } { iterations: ITERATIONS }),
    }
    { stop_reason: Text, stop_sequence: Text }
};

const MESSAGE_DELTA: Shape = object! {
    {
        delta: object!({} { stop_reason: Text, stop_sequence: Text }),
        usage: object!({ output_tokens: Integer } { input_tokens: Integer, iterations: ITERATIONS }),
    }
};

const ITERATIONS: Shape = List(&Tagged(&[
    ("message", object! { { input_tokens: Integer, output_tokens: Integer } }),
    ("advisor_message", object! { { model: Text, input_tokens: Integer, output_tokens: Integer } }),
    ("compaction", Map),
    ("fallback_message", Map),
]));

const BLOCK: Shape = Tagged(&[
    ("text", object! { { text: Text } { citations: List(&Map) } }),
    ("thinking", object! { { thinking: Text } { signature: Text } }),
    ("redacted_thinking", object! { { data: Text } }),
    ("tool_use", CALL),
    ("server_tool_use", CALL),
    ("mcp_tool_use", CALL),
    ("advisor_tool_result", object! { { tool_use_id: Text, content: ADVICE } }),
    ("web_search_tool_result", RESULT),
    ("web_fetch_tool_result", RESULT),
    ("code_execution_tool_result", RESULT),
    ("bash_code_execution_tool_result", RESULT),
    ("text_editor_code_execution_tool_result", RESULT),
    ("tool_search_tool_result", RESULT),
    ("mcp_tool_result", RESULT),
    ("mcp_tool_listing", Map),
    ("container_upload", object! { { file_id: Text } }),
    ("compaction", Map),
    ("fallback", object! { { to: Map } }),
]);

const CALL: Shape = object! { { id: Text, name: Text, input: Map } };
const RESULT: Shape = object! { { tool_use_id: Text, content: Any } };

/// The `content` of an `advisor_tool_result`.
pub(crate) const ADVICE: Shape = Tagged(&[
    ("advisor_result", object! { { text: Text } { stop_reason: Text } }),
    ("advisor_redacted_result", object! { { encrypted_content: Text } { stop_reason: Text } }),
    ("advisor_tool_result_error", object! { { error_code: ADVISOR_ERRORS } }),
]);

const ADVISOR_ERRORS: Shape = Known(&[
    "max_uses_exceeded",
    "too_many_requests",
    "overloaded",
    "prompt_too_long",
    "execution_time_exceeded",
    "model_not_found",
    "unavailable",
]);

/// An event without a usable `type` is the parser's to report.
pub(super) fn check_event(event: Json<'_>, report: &mut Report) {
    if let Some(name) = event.get("type").filter(|name| name.as_str().is_some()) {
        check(&EVENT_TYPES, name, report);
    }
}

pub(super) fn check_message(message: Json<'_>, report: &mut Report) {
    check(&MESSAGE, message, report);
}

pub(super) fn check_message_delta(event: Json<'_>, report: &mut Report) {
    check(&MESSAGE_DELTA, event, report);
}

pub(super) fn check_block(block: Json<'_>, report: &mut Report) {
    check(&BLOCK, block, report);
}

pub(super) fn check(shape: &Shape, value: Json<'_>, report: &mut Report) {
    shape.check(value, &mut |mismatch, at| {
        let rule = match mismatch {
            Mismatch::UnknownField | Mismatch::ForbiddenField => return,
            Mismatch::UnknownValue => &UNKNOWN_TYPE,
            Mismatch::Missing("usage") => &MISSING_USAGE,
            _ => &MALFORMED,
        };
        report.add(rule, report.cursor.spot(at), None, mismatch.describe(at));
    });
}
