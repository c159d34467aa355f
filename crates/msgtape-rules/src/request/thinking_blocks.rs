//! Thinking blocks in the history, as far as one request shows.

use std::collections::HashMap;

use super::{Block, Report, Role, Type, View, messages};
use crate::rule::rules;
use crate::shape::is_scrubbed;

pub(crate) const INVALID_SIGNATURE: &str = "{block}: Invalid `signature` in `thinking` block";
pub(crate) const INVALID_DATA: &str = "{block}: Invalid `data` in `redacted_thinking` block";
pub(crate) const MODIFIED: &str = "{block}: `thinking` or `redacted_thinking` blocks in the latest \
    assistant message cannot be modified. These blocks must remain as they were in the original response.";

rules! {
    "Thinking blocks in a request";

    SIGNATURE_MISSING: Error "thinking-signature-missing" {
        summary: "A thinking block is sent back without its `signature`.",
        cause: "The client ignores `signature_delta`, or stores only the thinking's text.",
        cure: "Keep the block whole, or leave it out.",
        evidence: [Docs("build-with-claude/thinking"), Observed],
        refusal: 400 "{object}.signature: Field required",
        example: TOOL_LOOP, ", 'signature': 'c2lnbmVk'" => "",
    }
    SIGNATURE_EMPTY: Error "thinking-signature-empty" {
        summary: "A thinking block's `signature`, or a redacted block's `data`, is empty.",
        cause: "The stream was cut before the signature, or the block came from another server. For \
                a model that is not Claude it is a warning, since such servers take it back.",
        cure: "Leave unsigned thinking out of the history.",
        evidence: [Docs("build-with-claude/thinking-troubleshooting"), Observed],
        refusal: 400 INVALID_SIGNATURE,
        example: TOOL_LOOP, "c2lnbmVk" => "",
    }
    DUPLICATED: Error "thinking-block-duplicated" {
        summary: "One message holds the same thinking block twice.",
        cause: "The block was stored once from the stream, and again from the final message.",
        cure: "Keep each block once.",
        evidence: [Observed],
        refusal: 400 MODIFIED,
        example: TOOL_LOOP,
            "{'type': 'tool_use'" => "{'type': 'thinking', 'thinking': 'Look it up.', 'signature': 'c2lnbmVk'},\n      {'type': 'tool_use'",
    }
    NOT_FIRST: Warning "tool-turn-without-leading-thinking" {
        summary: "Manual thinking is on, but the open tool turn does not begin with thinking.",
        cause: "The client dropped or moved the block. That was refused until early 2026. Now a \
                dropped block turns thinking off without a word.",
        cure: "Send the reply back whole and in order.",
        evidence: [Docs("build-with-claude/extended-thinking"), Issue("Kilo-Org/kilocode/issues/5219")],
        refusal: 400 "{block}.type: Expected `thinking` or `redacted_thinking`, but found `{type}`.",
        example: TOOL_LOOP,
            "      {'type': 'thinking', 'thinking': 'Look it up.', 'signature': 'c2lnbmVk'},\n" => "",
    }
    LAST: Warning "message-ends-with-thinking" {
        summary: "An assistant message ends with a thinking block.",
        cause: "The reply was cut off, or its other blocks were filtered out. The refusal is known \
                only from older reports.",
        cure: "Leave the message out, or add a text block after the thinking.",
        evidence: [Observed, Issue("router-for-me/CLIProxyAPI/issues/5321")],
        refusal: 400 "{message}: The final block in an assistant message cannot be `thinking`.",
        example: TOOL_LOOP,
            "]}\n  ]" => "]},\n    {'role': 'assistant', 'content': [{'type': 'thinking', 'thinking': 'So', 'signature': 'bGFzdA=='}]}\n  ]",
    }
    WHILE_DISABLED: Warning "thinking-in-prefill-while-disabled" {
        summary: "Thinking is off, but the final assistant message holds a thinking block.",
        cause: "Thinking was turned off in the middle of a turn. The refusal is known only from older reports.",
        cure: "Change the mode between turns, or leave the block out.",
        evidence: [Observed],
        refusal: 400 "{block}: When thinking is disabled, an `assistant` message in the final position cannot contain `thinking`.",
        example: TOOL_LOOP [
            "]}\n  ]" => "]},\n    {'role': 'assistant', 'content': [{'type': 'redacted_thinking', 'data': 'bGFzdA=='}, {'type': 'text', 'text': 'At'}]}\n  ]"
        ], "'enabled', 'budget_tokens': 2000" => "'disabled'",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    if request.blocks.iter().any(|block| block.kind == Type::Thinking) {
        for message in request.messages.iter().filter(|message| message.role == Role::Assistant) {
            check_seals(request, request.blocks_of(message), report);
        }
        check_endings(request, report);
    }
    if request.thinks_manually()
        && request.continued_thread().is_none()
        && !report.has_error_in("messages")
        && (request.last_prompt().is_some() || !request.elided.history.is_in_loop)
        && let Some(opening) = request.open_tool_loop().next()
        && let Some(first) = request.blocks_of(opening).first()
        && matches!(first.kind, Type::Text | Type::ToolUse)
    {
        let text = "thinking is on, but this tool turn does not begin with a thinking block";
        report.add(&NOT_FIRST, first.json, text).fill("{type}", first.type_name());
    }
}

fn check_seals(request: &View<'_>, blocks: &[Block<'_>], report: &mut Report<'_>) {
    let has_several = blocks.iter().filter(|block| block.kind == Type::Thinking).count() > 1;
    let mut seen = HashMap::new();
    // A model that declines can be stopped before it has signed its thinking.
    let fallback = blocks.iter().rfind(|block| block.kind == Type::Fallback);
    let declined_until = fallback.map_or(0, |block| block.json.span().start);
    for (block, seal) in blocks.iter().filter_map(|block| Some((block, block.seal()?))) {
        if seal.is_str("") {
            let is_claude = request.root.text("model").is_some_and(|id| id.contains("claude"));
            let (text, api_text) = match block.json.get("thinking") {
                None => ("the redacted block's data is empty", INVALID_DATA),
                Some(thinking) if thinking.is_str("") => (
                    "the thinking block has neither text nor signature",
                    "{block}.thinking: each thinking block must contain thinking",
                ),
                Some(_) => ("the signature is empty", INVALID_SIGNATURE),
            };
            let is_certain = is_claude && seal.span().start > declined_until;
            report.add_if_certain(is_certain, &SIGNATURE_EMPTY, seal, text).api_text(api_text);
        } else if has_several && !is_scrubbed(seal.raw())
            // The text counts too, since a recording may have one placeholder for every signature.
            && let Some(first) = seen.insert((seal.raw(), block.json.text("thinking")), block.json)
        {
            report.add(&DUPLICATED, block.json, "the thinking block is repeated").earlier(first);
        }
    }
}

fn check_endings(request: &View<'_>, report: &mut Report<'_>) {
    let is_off = request.has_thinking_off();
    let is_refused_prefill = report.has_finding_of(&messages::PREFILL_UNSUPPORTED);
    let mut turns = request.turns().peekable();
    while let Some((first, blocks)) = turns.next() {
        let is_final = turns.peek().is_none();
        if first.role != Role::Assistant
            || is_final && (is_refused_prefill || request.resumes_by_token())
        {
            continue;
        }
        let is_thinking = |block: &&Block<'_>| block.kind == Type::Thinking;
        if let Some(last) = blocks.last().filter(is_thinking) {
            report.add(&LAST, last.json, "the assistant message ends with thinking");
        } else if is_final
            && is_off
            && let Some(thinking) = blocks.iter().find(is_thinking)
        {
            report.add(
                &WHILE_DISABLED,
                thinking.json,
                "thinking is off, but the prefill holds some",
            );
        }
    }
}
