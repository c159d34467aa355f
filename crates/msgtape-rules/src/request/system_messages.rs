//! `system` messages in the middle of a conversation: instructions, effort and tool changes.

use std::collections::HashSet;

use msgtape_protocol::ModelFeature;
use msgtape_protocol::json::Json;

use super::{Block, Message, Report, Role, Type, View};
use crate::rule::rules;

rules! {
    "System messages";

    SYSTEM_UNSUPPORTED: Error "system-message-unsupported" {
        summary: "`messages` holds the role `system`, which this model does not take.",
        cause: "The history is in OpenAI's form, or was written for a newer model.",
        cure: "Move the text to the top-level `system`.",
        evidence: [Observed],
        refusal: 400 "{message}: role 'system' is not supported on this model",
        example: CHAT, "tide?'}" => "tide?'},\n    {'role': 'system', 'content': 'Use UTC.'}",
    }
    SYSTEM_MISPLACED: Error "system-message-misplaced" {
        summary: "A `system` message is not between a user message and the reply to it.",
        cause: "It was put first, or before the next user message.",
        cure: "Put it after the user message. The opening prompt belongs in the top-level `system`.",
        evidence: [Docs("build-with-claude/mid-conversation-system-messages"), Observed],
        refusal: 400 "{message}: role 'system' must follow a 'user' message",
        example: CHAT ["sonnet-4-6" => "opus-5"],
            "{'role'" => "{'role': 'system', 'content': 'Use UTC.'},\n    {'role'",
    }
    SYSTEM_CONTENT: Error "invalid-system-message" {
        summary: "A `system` message is empty, or holds a block other than text and tool changes.",
        cause: "A reminder with an attachment was given the role `system`.",
        cure: "Put the attachment in the user message, and leave out an empty message.",
        evidence: [Sdk, Observed],
        refusal: 400 "{message}: role 'system' supports text, tool_addition, and tool_removal blocks only",
        example: CHAT [
            "sonnet-4-6" => "opus-5",
            "tide?'}" => "tide?'},\n    {'role': 'system', 'content': [{'type': 'text', 'text': 'Use UTC.'}]}"
        ], "'text', 'text': 'Use UTC.'" => "'image', 'source': {'type': 'file', 'file_id': 'file_1'}",
    }
    TURN_SCOPED: Error "invalid-turn-scoped-message" {
        summary: "A `system` message with `clear_at` has a cache breakpoint, an effort or a tool change.",
        cause: "The last message is marked for caching, or a reminder shares a message with a setting.",
        cure: "Keep only text in it, and put the rest in another message.",
        evidence: [Docs("build-with-claude/mid-conversation-system-messages")],
        refusal: 400 "{block}: cache_control is not permitted on a turn-scoped system message (clear_at: 'next_user_message')",
        example: CHAT [
            "sonnet-4-6" => "opus-5",
            "tide?'}" => "tide?'},\n    {'role': 'system', 'clear_at': 'next_user_message', 'content': [{'type': 'text', 'text': 'Use UTC.'}]}"
        ], "UTC.'" => "UTC.', 'cache_control': {'type': 'ephemeral'}",
    }
    EFFORT_UNSUPPORTED: Error "per-turn-effort-unsupported" {
        summary: "A `system` message sets the effort, which this model takes only for a whole request.",
        cause: "A router or a fallback sent a newer model's history to an older one.",
        cure: "Remove the message's `output_config`, and set the top-level one.",
        evidence: [Docs("build-with-claude/effort-per-message"), Observed],
        refusal: 400 "output_config.effort requires a model that supports per-turn effort; this model does not",
        example: CHAT [
            "sonnet-4-6" => "opus-5",
            "tide?'}" => "tide?'},\n    {'role': 'system', 'content': [], 'output_config': {'effort': 'low'}}"
        ], "opus-5" => "sonnet-5",
    }
    CHANGES_UNSUPPORTED: Error "tool-changes-unsupported" {
        summary: "A `system` message adds or removes a tool, which this model does not allow.",
        cause: "A router or a fallback sent a newer model's history to an older one.",
        cure: "Remove the block, and list the tools that are on offer in `tools`.",
        evidence: [Docs("build-with-claude/mid-conversation-system-messages"), Observed],
        refusal: 400 "tool_addition/tool_removal is not supported on this model",
        example: TOOL_CHANGE, "opus-5" => "sonnet-5",
    }
    CHANGE_UNDEFINED: Error "tool-change-undefined" {
        summary: "A tool change names a tool that is neither in `tools` nor defined by an earlier message.",
        cause: "A removed tool was also taken out of `tools`, or a gateway renamed it only there.",
        cure: "Keep the tool in `tools` for the whole conversation, or leave the block out.",
        evidence: [Docs("build-with-claude/mid-conversation-system-messages"), Observed],
        refusal: 400 "{block}: tool_addition/tool_removal references unknown tool '{name}'",
        example: TOOL_CHANGE, "'get_tide'" => "'get_wind'",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let mut messages = request.messages.iter().filter(|it| it.role == Role::System).peekable();
    if messages.peek().is_none() {
        return;
    }
    for message in messages {
        check_content(request, message, report);
        check_turn_scoped(request, message, report);
        if let Some(effort) =
            message.json.pointer("/output_config/effort").filter(|it| !it.is_null())
            && let Some(model) = request.model_without(ModelFeature::PerTurnEffort)
        {
            let text = format_args!("`{}` takes no effort in a message", model.id);
            report.add(&EFFORT_UNSUPPORTED, effort, text);
        }
    }
    check_places(request, report);
    check_tool_changes(request, report);
}

fn check_content(request: &View<'_>, message: &Message<'_>, report: &mut Report<'_>) {
    let blocks = request.blocks_of(message);
    let is_refused = |block: &&Block<'_>| match block.kind {
        Type::Other => block.json.is_type("image") || block.json.is_type("document"),
        kind => kind != Type::Text,
    };
    if let Some(block) = blocks.iter().find(is_refused) {
        let kind = block.type_name();
        let text = format_args!("a system message cannot hold `{kind}` blocks");
        report.add(&SYSTEM_CONTENT, block.json, text);
    } else if blocks.is_empty() && message.json.non_null("output_config").is_none() {
        let at = message.json.get("content").unwrap_or(message.json);
        report
            .add(&SYSTEM_CONTENT, at, "the system message is empty")
            .api_text("{message}: system content must contain at least one block");
    }
}

fn check_turn_scoped(request: &View<'_>, message: &Message<'_>, report: &mut Report<'_>) {
    if !message.json.get("clear_at").is_some_and(|it| it.is_str("next_user_message")) {
        return;
    }
    let blocks = request.blocks_of(message);
    let text = |what| format!("a message that is cleared after one turn cannot {what}");
    if let Some(change) = blocks.iter().find(|block| block.is_tool_change()) {
        report
            .add(&TURN_SCOPED, change.json, text("change tools"))
            .api_text("{message}: a turn-scoped system message supports text blocks only (clear_at: 'next_user_message')");
    } else if let Some(output) = message.json.non_null("output_config") {
        report
            .add(&TURN_SCOPED, output, text("set the effort"))
            .api_text("{message}: output_config is not permitted on a turn-scoped system message (clear_at: 'next_user_message')");
    } else if let Some(mark) = blocks.iter().find_map(|block| block.breakpoint()) {
        report.add(&TURN_SCOPED, mark, text("have a cache breakpoint"));
    }
}

fn check_places(request: &View<'_>, report: &mut Report<'_>) {
    let mut turns = request.turns().enumerate().peekable();
    // What a thread holds before its new turn is unknown.
    let mut may_follow = request.continued_thread().is_some();
    while let Some((number, (first, blocks))) = turns.next() {
        // A message that only changes the effort has no text to place.
        if first.role == Role::System && !blocks.is_empty() {
            let at = first.json.get("role").unwrap_or(first.json);
            if let Some(model) = request.model.filter(|model| !model.system_messages) {
                let text = format_args!("`{}` takes no `system` role in `messages`", model.id);
                let draft = report.add(&SYSTEM_UNSUPPORTED, at, text);
                if blocks.iter().any(|block| block.is_tool_change()) {
                    draft.api_text("tool_addition/tool_removal requires a model that supports mid-conversation system content; this model does not");
                }
            } else if !may_follow {
                let text = "the system message does not follow a user message";
                let draft = report.add(&SYSTEM_MISPLACED, at, text);
                if number == 0 {
                    draft.api_text("{message}: use the top-level 'system' parameter for the initial system prompt");
                }
            } else if turns.peek().is_some_and(|(_, (next, _))| next.role == Role::User) {
                report
                    .add(&SYSTEM_MISPLACED, at, "the system message is followed by a user message")
                    .api_text("{message}: role 'system' must precede an 'assistant' message or end the array");
            }
        }
        may_follow = first.role == Role::User
            || blocks
                .last()
                .is_some_and(|block| matches!(block.kind, Type::ServerResult | Type::Compaction));
    }
}

fn check_tool_changes(request: &View<'_>, report: &mut Report<'_>) {
    let is_change = |block: &&Block<'_>| block.role == Role::System && block.is_tool_change();
    let Some(first) = request.blocks.iter().find(is_change) else { return };
    if let Some(model) = request.model_without(ModelFeature::ToolChanges) {
        let text = format_args!("`{}` takes no tool changes", model.id);
        report.add(&CHANGES_UNSUPPORTED, first.json, text);
        return;
    }
    let changes = request.blocks.iter().filter(is_change);
    for at in changes.filter_map(|block| block.json.pointer("/tool/definition/name")) {
        if let Some(name) = at.as_str() {
            // The SDKs call a definition an entry of `tools`, but no refusal of one is quoted.
            super::tools::check_name(at, &name, false, report);
        }
    }
    if request.continued_thread().is_some() {
        return;
    }
    let name = |tool: Json<'_>| tool.text("name").map(String::from);
    // A toolset has no name, and its members are not listed.
    let mut names: HashSet<_> = request.root.list("tools").map(name).collect();
    // A summary stands for messages that may have defined tools.
    let blocks = request.blocks.iter().take_while(|block| block.kind != Type::Compaction);
    for tool in blocks.filter(is_change).filter_map(|block| block.json.get("tool")) {
        if let Some(definition) = tool.get("definition") {
            names.insert(name(definition));
        } else if let Some(at) = tool.get("name").filter(|_| tool.is_type("tool_reference"))
            && !names.contains(&name(tool))
        {
            let name = at.as_str().unwrap_or_default();
            let text = format_args!("no tool is named `{name}`");
            report
                .add_if_certain(!names.contains(&None), &CHANGE_UNDEFINED, at, text)
                .fill("{name}", &name)
                .error_code("tool_reference_unresolved");
        }
    }
}
