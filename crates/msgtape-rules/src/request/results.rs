//! What a client tool's result holds.

use msgtape_protocol::json::{Json, Kind};

use super::{Report, Type, View, is_set, messages};
use crate::rule::rules;

rules! {
    "Tool results";

    EMPTY_ERROR: Error "error-result-empty" {
        summary: "A `tool_result` has `is_error` and no content.",
        cause: "A command failed and printed nothing.",
        cure: "Say in the content that the tool failed.",
        evidence: [Observed, Issue("can1357/oh-my-pi/pull/2250")],
        refusal: 400 "{object}: content cannot be empty if `is_error` is true",
        example: TOOL_LOOP ["'14:20'" => "'No such port.', 'is_error': true"], "No such port." => "",
    }
    ERROR_NOT_TEXT: Error "error-result-not-text" {
        summary: "A `tool_result` has `is_error` and a block other than text.",
        cause: "A tool failed and still returned a screenshot.",
        cure: "Put the image after the result, or leave `is_error` out.",
        evidence: [Observed],
        refusal: 400 "{object}: all content must be type `text` if `is_error` is true",
        example: TOOL_LOOP ["'14:20'" => "[{'type': 'image', 'source': {'type': 'file', 'file_id': 'file_1'}}]"],
            "}}]" => "}}], 'is_error': true",
    }
    MIXED_CONTENT: Error "tool-result-content-mixed" {
        summary: "A `tool_result` holds other blocks beside a `tool_reference` or a `search_result`.",
        cause: "A note or a reminder was appended to the result.",
        cure: "Put the text after the result, in the same message.",
        evidence: [Observed],
        refusal: 400 "Tool definitions/code execution functions cannot be mixed with other content",
        example: SEARCHED, "'get_tide'}" => "'get_tide'},\n      {'type': 'text', 'text': 'Loaded.'}",
    }
    INVALID_STATUS: Warning "invalid-result-status" {
        summary: "A result has both `status` and `is_error`, or is `running` with no wait tool in `tools`.",
        cause: "A tool that runs in the background was added to an ordinary tool loop.",
        cure: "Declare `wait_20261101`, and report a failure as the status `failed`.",
        evidence: [Sdk],
        refusal: 400 "{object}: `status` and `is_error` cannot be sent together",
        example: TOOL_LOOP ["'14:20'" => "'14:20', 'status': 'completed'"], "'completed'" => "'completed', 'is_error': false",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let results = request.blocks.iter().filter(|block| block.kind == Type::ToolResult);
    let mut running = None;
    for result in results.map(|block| block.json) {
        if is_set(result, "is_error") {
            check_error(result, report);
        }
        check_parts(result, report);
        let Some(status) = result.non_null("status") else { continue };
        if result.non_null("is_error").is_some() {
            report.add(&INVALID_STATUS, result, "the result has both `status` and `is_error`");
        }
        running = running.or(status.is_str("running").then_some(status));
    }
    let is_wait = |tool: Json<'_>| tool.text("type").is_some_and(|name| name.starts_with("wait_"));
    if let Some(status) = running
        && !request.root.list("tools").any(is_wait)
        && !request.has_unlisted_tools()
    {
        report
            .add(&INVALID_STATUS, status, "the call is still running, but there is no wait tool")
            .api_text("{path}: a `running` result needs the `wait_20261101` tool");
    }
}

fn check_error(result: Json<'_>, report: &mut Report<'_>) {
    let content = result.non_null("content");
    let is_empty_list = |it: Json<'_>| it.kind() == Kind::Array && it.items().next().is_none();
    if content.is_none_or(|content| content.is_str("") || is_empty_list(content)) {
        // A result with no `content` at all is not known to be refused.
        let text = "the result is an error, and has no content";
        report.add_if_certain(content.is_some(), &EMPTY_ERROR, result, text);
    } else if let Some(part) = result.list("content").find(|part| !part.is_type("text")) {
        let kind = part.text("type").unwrap_or_default();
        let text = format_args!("the result is an error, and holds a block of type `{kind}`");
        report.add(&ERROR_NOT_TEXT, result, text);
    }
}

fn check_parts(result: Json<'_>, report: &mut Report<'_>) {
    let parts = result.list("content");
    for name in ["tool_reference", "search_result"] {
        if let Some(alone) = parts.clone().find(|part| part.is_type(name))
            && let Some(other) = parts.clone().find(|part| !part.is_type(name))
        {
            let text = format_args!("this shares a result with a `{name}`");
            let draft = report.add(&MIXED_CONTENT, other, text).earlier(alone);
            if name == "search_result" {
                draft.api_text("{block}: if any blocks in a tool result are of type `search_result`, all blocks must be of that type");
            }
            return;
        }
    }
    for part in parts {
        if let Some(text) = part.get("text").filter(|text| text.is_str("") && part.is_type("text"))
        {
            report
                .add(&messages::EMPTY_TEXT, text, "the text block is empty")
                .fill("{section}", "messages");
        }
    }
}
