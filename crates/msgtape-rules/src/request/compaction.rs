//! Context editing and compaction.

use msgtape_protocol::json::Json;

use super::{Report, Type, View, parameters};
use crate::rule::rules;

rules! {
    "Context management";

    CLEARING_WITHOUT_THINKING: Error "clear-thinking-without-thinking" {
        summary: "`context_management` clears thinking, but thinking is off.",
        cause: "A gateway or a fallback removed `thinking` and left the edit.",
        cure: "Remove the edit too.",
        evidence: [Observed],
        refusal: 400 "`{type}` strategy requires `thinking` to be enabled or adaptive",
        example: TOOL_LOOP ["4096," => "4096, 'context_management': {'edits': [{'type': 'clear_thinking_20251015'}]},"],
            "'enabled', 'budget_tokens': 2000" => "'disabled'",
    }
    CLEARING_NOT_FIRST: Error "clear-thinking-not-first" {
        summary: "The edit that clears thinking is not the first in `context_management.edits`.",
        cause: "It was appended to a list that already had an edit.",
        cure: "Put it first.",
        evidence: [Observed],
        refusal: 400 "context_management: `{type}` must be the first strategy in `context_management.edits` when provided",
        example: TOOL_LOOP ["4096," => "4096, 'context_management': {'edits': [{'type': 'clear_thinking_20251015'}]},"],
            "'edits': [" => "'edits': [{'type': 'clear_tool_uses_20250919'}, ",
    }
    EMPTY_COMPACTION: Error "compaction-block-empty" {
        summary: "A `compaction` block's `content` is an empty string.",
        cause: "The client ignores `compaction_delta`, or turned a null into an empty string.",
        cure: "Send the block back as it was served, or leave it out.",
        evidence: [Sdk, Issue("vercel/ai/issues/13335")],
        refusal: 400 "{path}: content cannot be empty",
        example: COMPACTED, "We sail from Brest." => "",
    }
    MISPLACED_COMPACTION: Error "compaction-block-misplaced" {
        summary: "A signed `compaction` block is not the first block of the conversation.",
        cause: "It was appended to the messages that it summarises, or an older one was kept.",
        cure: "Replace those messages, and any older block, with the new block.",
        evidence: [Sdk, Observed],
        refusal: 400 "{block}: the `compaction` block must be the first block of the conversation",
        example: COMPACTED, "{'role': 'assistant'" => "{'role': 'user', 'content': 'From Brest.'},\n    {'role': 'assistant'",
    }
    COMPACTION_CONFLICT: Warning "compaction-conflict" {
        summary: "A request to compact has a setting that only shapes a reply, or the two kinds of compaction are mixed.",
        cause: "The request kept `context_management`, stop sequences, an output format or a forced \
                tool. Or a compaction edit is sent with a signed `compaction` block.",
        cure: "Leave the setting out of this request.",
        evidence: [Sdk],
        refusal: 400 "`compaction` cannot be combined with `{path}`",
        example: CHAT ["4096," => "4096, 'compaction': {'type': 'summarize'},"],
            "4096," => "4096, 'stop_sequences': ['END'],",
    }
}

const LEAST_TRIGGER: u32 = 50_000;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    for (position, edit) in edits(request).enumerate() {
        let name = edit.text("type").unwrap_or_default();
        if name.starts_with("clear_thinking_") {
            if request.has_thinking_off() {
                let text = "the edit clears thinking, but thinking is off";
                report.add(&CLEARING_WITHOUT_THINKING, edit, text).fill("{type}", &name);
            } else if position > 0 {
                report
                    .add(&CLEARING_NOT_FIRST, edit, "this edit must come first")
                    .fill("{type}", &name);
            }
        } else if name.starts_with("compact_") {
            if let Some(trigger) = edit.pointer("/trigger/value") {
                let text = "context_management: trigger.value must be at least {minimum}";
                parameters::check_at_least(trigger, LEAST_TRIGGER, text, report);
            }
            if request.elided.history.has_signed_compaction
                || request.blocks.iter().any(|it| it.is_signed_compaction())
            {
                report.add(
                    &COMPACTION_CONFLICT,
                    edit,
                    "the history has a signed `compaction` block",
                );
            }
        }
    }
    check_blocks(request, report);
    if let Some(compaction) = request.root.non_null("compaction") {
        let stops = request.root.get("stop_sequences").filter(|list| list.items().next().is_some());
        let settings = [
            request.root.non_null("context_management"),
            stops,
            request.output_format(),
            request.forced_tool_choice(),
        ];
        if let Some(setting) = settings.into_iter().flatten().next() {
            let text = "a request to compact gets no reply for this to shape";
            report.add(&COMPACTION_CONFLICT, setting, text).earlier(compaction);
        }
    }
}

pub(super) fn edits<'a>(request: &View<'a>) -> impl Iterator<Item = Json<'a>> + use<'a> {
    request.root.get("context_management").into_iter().flat_map(|it| it.list("edits"))
}

fn check_blocks(request: &View<'_>, report: &mut Report<'_>) {
    let blocks = request.blocks.iter().enumerate();
    for (position, block) in blocks.filter(|(_, block)| block.kind == Type::Compaction) {
        if let Some(content) = block.json.get("content").filter(|content| content.is_str("")) {
            report.add(&EMPTY_COMPACTION, content, "the summary is empty");
        } else if block.is_signed_compaction() && position + request.elided.history.messages > 0 {
            let text = "the messages that this summarises are still before it";
            report
                .add(&MISPLACED_COMPACTION, block.json, text)
                .error_code("compaction_block_misplaced");
        }
    }
}
