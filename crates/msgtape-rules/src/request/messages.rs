//! The list of messages: roles, empty content and prefill.

use msgtape_protocol::json::Json;

use super::{Block, Message, Report, Role, Type, View};
use crate::Endpoint;
use crate::rule::rules;

rules! {
    "Messages";

    NO_MESSAGES: Error "no-messages" {
        summary: "`messages` is empty.",
        cause: "The only message was a system prompt, which was moved to `system`.",
        cure: "Send at least one user message.",
        evidence: [Observed],
        refusal: 400 "messages: at least one message is required",
        example: CHAT, "    {'role': 'user', 'content': 'When is high tide?'}\n" => "",
    }
    EMPTY_MESSAGE: Error "empty-message" {
        summary: "A message has no content.",
        cause: "An empty prompt was sent, or filtering took a message's last block. For an assistant \
                message it is a warning: that was once refused, and has since been seen to pass.",
        cure: "Leave the message out, or give it some text.",
        evidence: [Observed, Issue("langchain-ai/langchain/pull/35504")],
        refusal: 400 "{message}: user messages must have non-empty content",
        example: CHAT, "When is high tide?" => "",
    }
    EMPTY_TEXT: Error "empty-text-block" {
        summary: "A text block is empty.",
        cause: "The client always writes a text block, also for a reply that had only tool calls.",
        cure: "Leave out empty text blocks.",
        evidence: [Observed, Issue("anthropics/anthropic-sdk-python/issues/461")],
        refusal: 400 "{section}: text content blocks must be non-empty",
        example: TOOL_LOOP, "{'type': 'tool_use'" => "{'type': 'text', 'text': ''},\n      {'type': 'tool_use'",
    }
    BLANK_TEXT: Error "whitespace-text-block" {
        summary: "A text block holds only whitespace.",
        cause: "A space or a line break stands in for empty content. Beside other blocks it is a \
                warning, or in an assistant message no finding, since the API writes such blocks itself.",
        cure: "Leave the block out, or use a visible placeholder.",
        evidence: [Observed],
        refusal: 400 "{section}: text content blocks must contain non-whitespace text",
        example: CHAT, "When is high tide?" => " ",
    }
    BLOCK_IN_WRONG_ROLE: Error "block-in-wrong-role" {
        summary: "A block is in a message of a role that cannot hold it.",
        cause: "Thinking, a tool call or a tool change went into a user message, or a tool result, an image or a \
                search result into an assistant message. Version `2026-10-21` also refuses documents from the assistant and citations \
                from the user.",
        cure: "Keep a reply's blocks in its assistant message, and answer calls in the next user message.",
        evidence: [Observed, Docs("api/migration-2026-10-21")],
        refusal: 400 "{message}.content: {type} blocks may only be in `{role}` messages",
        example: TOOL_LOOP, "'user'" => "'assistant'",
    }
    PREFILL_UNSUPPORTED: Error "prefill-unsupported" {
        summary: "The last message is from the assistant, and the model takes no prefill.",
        cause: "Models from 4.6 on do not continue a partial reply. Resuming a paused turn is allowed.",
        cure: "End with a user message. To fix the form of the reply, use an output format.",
        evidence: [Docs("api/errors")],
        refusal: 400 "This model does not support assistant message prefill. The conversation must end with a user message.",
        example: CHAT, "tide?'}" => "tide?'},\n    {'role': 'assistant', 'content': 'At'}",
    }
    PREFILL_WITH_THINKING: Warning "prefill-with-thinking" {
        summary: "A reply is prefilled while manual thinking is on.",
        cause: "The documentation forbids it. The API has been seen to answer, with no thinking.",
        cure: "Drop either the prefill or the thinking.",
        evidence: [Docs("build-with-claude/thinking"), Observed],
        refusal: 400 "{message}.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`.",
        example: TOOL_LOOP, "]}\n  ]" => "]},\n    {'role': 'assistant', 'content': 'At'}\n  ]",
    }
    PREFILL_WHITESPACE: Error "prefill-trailing-whitespace" {
        summary: "A prefill ends in whitespace.",
        cause: "It is the start of a sentence, or the text of a reply that was cut off.",
        cure: "Trim its end.",
        evidence: [Observed],
        refusal: 400 "messages: final assistant content cannot end with trailing whitespace",
        example: CHAT [
            "sonnet-4-6" => "haiku-4-5",
            "tide?'}" => "tide?'},\n    {'role': 'assistant', 'content': 'At'}"
        ], "'At'" => "'At '",
    }
    TOO_MANY_MESSAGES: Error "too-many-messages" {
        summary: "There are more than 100,000 messages.",
        cause: "A loop appends to the history and never ends.",
        cure: "Compact or trim the history.",
        evidence: [Sdk],
        refusal: 400 "messages: List should have at most 100000 items",
        example: CHAT, "{'role'" => "<100,000 messages>\n    {'role'",
    }
    PREFILL_WITH_FORMAT: Error "prefill-with-output-format" {
        summary: "A reply is prefilled in a request that has an output format.",
        cause: "The history ends with an earlier reply, or the client still prefills `{` to get JSON.",
        cure: "End with a user message.",
        evidence: [Observed],
        refusal: 400 "Your API request included an `assistant` message in the final position, which would pre-fill the `assistant` response. When using output format, pre-filling the `assistant` response is not supported.",
        example: STRICT ["sonnet-4-6" => "haiku-4-5"],
            "tide?'}" => "tide?'},\n    {'role': 'assistant', 'content': 'At'}",
    }
}

pub(crate) const MOST_MESSAGES: usize = 100_000;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let Some(list) = request.root.get("messages") else { return };
    if request.messages.is_empty() && request.continued_thread().is_none() {
        report.add(&NO_MESSAGES, list, "the request has no messages");
    }
    if let Some(excess) = request.messages.get(MOST_MESSAGES) {
        let count = request.messages.len();
        let text = format_args!("there are {count} messages");
        report.add(&TOO_MANY_MESSAGES, excess.json, text);
    }
    check_text(request.system(), "system", false, report);
    for (at, message) in request.messages.iter().enumerate() {
        let blocks = request.blocks_of(message);
        let is_prefill = message.role == Role::Assistant && at + 1 == request.messages.len();
        if blocks.is_empty() && !is_prefill {
            add_empty(message, report);
        }
        // What a token resumes goes back as it was served.
        if !(is_prefill && request.resumes_by_token()) {
            check_text(blocks.iter().copied(), "messages", is_prefill, report);
        }
        if let Some((block, what, role)) =
            blocks.iter().find_map(|block| misplaced(request, *block))
        {
            let text = format_args!("{what} blocks belong in `{role}` messages");
            let draft = report
                .add(&BLOCK_IN_WRONG_ROLE, block, text)
                .fill("{type}", &what)
                .fill("{role}", role);
            if block.is_type("image") {
                draft.api_text(
                    "{message}.content: 'image' blocks are not permitted within assistant turns.",
                );
            } else if role == "system" {
                draft.api_text("{message}.content: 'tool_addition'/'tool_removal' blocks are only permitted within role: \"system\" messages");
            }
        }
    }
    super::system_messages::check(request, report);
    if request.context.endpoint == Endpoint::Messages
        && !report.has_finding_of(&BLOCK_IN_WRONG_ROLE)
    {
        check_prefill(request, report);
    }
}

fn add_empty(message: &Message<'_>, report: &mut Report<'_>) {
    let at = message.json.get("content").unwrap_or(message.json);
    if message.role == Role::User {
        report.add(&EMPTY_MESSAGE, at, "the user message is empty");
    } else if message.role == Role::Assistant {
        report.add_if_certain(false, &EMPTY_MESSAGE, at, "the message is empty").api_text(
            "{message}: all messages must have non-empty content except for the optional final assistant message",
        );
    }
}

fn check_text<'a>(
    blocks: impl Iterator<Item = Block<'a>> + Clone,
    section: &str,
    is_prefill: bool,
    report: &mut Report<'_>,
) {
    let mut is_all_blank = None;
    for block in blocks.clone().filter(|block| block.is_blank()) {
        let at = block.text().unwrap_or(block.json);
        let is_alone = *is_all_blank.get_or_insert_with(|| blocks.clone().all(Block::is_blank));
        if at.is_str("") && block.json.non_null("cache_control").is_some() {
            report.add(&super::caching::CACHED_EMPTY_TEXT, at, "the cached text block is empty");
        } else if at.is_str("") {
            let is_certain = !(is_prefill && is_alone);
            let draft =
                report.add_if_certain(is_certain, &EMPTY_TEXT, at, "the text block is empty");
            draft.fill("{section}", section);
        } else if !is_prefill && (is_alone || block.role != Role::Assistant) {
            let draft =
                report.add_if_certain(is_alone, &BLANK_TEXT, at, "the text is only whitespace");
            draft.fill("{section}", section);
        }
    }
}

/// A block that its role cannot hold, with what it is and the role that can.
fn misplaced<'a>(request: &View<'_>, block: Block<'a>) -> Option<(Json<'a>, String, &'static str)> {
    let is_new_version = || request.context.is_new_version();
    let (what, role) = match (block.role, block.kind) {
        (Role::User, Type::Thinking) => ("thinking".into(), "assistant"),
        (Role::User, Type::ToolUse | Type::ServerCall) => {
            (format!("`{}`", block.type_name()), "assistant")
        }
        (Role::User, Type::ServerResult) if block.json.is_type("advisor_tool_result") => {
            ("`advisor_tool_result`".into(), "assistant")
        }
        (Role::User, Type::Other) if block.is_tool_change() => {
            (format!("`{}`", block.type_name()), "system")
        }
        (Role::Assistant, Type::ToolResult) => ("`tool_result`".into(), "user"),
        (Role::Assistant, Type::Other)
            if block.json.is_type("image") || block.json.is_type("search_result") =>
        {
            (format!("`{}`", block.type_name()), "user")
        }
        (Role::Assistant, Type::Other) if is_new_version() && block.json.is_type("document") => {
            ("`document`".into(), "user")
        }
        (Role::User, Type::Text)
            if is_new_version() && block.json.list("citations").next().is_some() =>
        {
            ("cited text".into(), "assistant")
        }
        _ => return None,
    };
    Some((block.json, what, role))
}

fn check_prefill(request: &View<'_>, report: &mut Report<'_>) {
    let Some((first, blocks)) = request.turns().next_back() else { return };
    let Some(last) = blocks.last().filter(|_| first.role == Role::Assistant) else { return };
    // A paused turn is resumed, and an unanswered client call has a rule of its own.
    let is_prose = |block: &Block<'_>| matches!(block.kind, Type::Text | Type::Thinking);
    let only_summarises = request.root.non_null("compaction").is_some();
    if !blocks.iter().all(is_prose) || request.resumes_by_token() || only_summarises {
        return;
    }
    let is_empty = |block: &Block<'_>| block.text().is_some_and(|text| text.is_str(""));
    if let Some(model) =
        request.model.filter(|model| !model.prefill && !blocks.iter().all(is_empty))
    {
        let text = format_args!(
            "the last message is from the assistant, but `{}` takes no prefill",
            model.id
        );
        report.add(&PREFILL_UNSUPPORTED, first.json.get("role").unwrap_or(first.json), text);
    } else if let Some(format) = request.output_format().filter(|_| !blocks.iter().all(is_empty)) {
        let text = "the reply is prefilled, but the request has an output format";
        report.add(&PREFILL_WITH_FORMAT, last.json, text).earlier(format);
    } else if let Some(text) = last.text()
        && text.as_str().is_some_and(|text| text.ends_with(char::is_whitespace))
    {
        report.add(&PREFILL_WHITESPACE, text, "the prefill ends in whitespace");
    } else if request.thinks_manually() && blocks.iter().all(|block| block.kind == Type::Text) {
        report.add(
            &PREFILL_WITH_THINKING,
            last.json,
            "the reply is prefilled while thinking is on",
        );
    }
}
