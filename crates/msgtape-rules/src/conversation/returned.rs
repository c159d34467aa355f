//! Thinking and advice as they are sent back, against how they were served.

use std::cell::LazyCell;
use std::collections::HashSet;

use msgtape_protocol::PrefixCheck;
use msgtape_protocol::json::Json;

use super::digest;
use super::origins::{Key, Origin, Origins};
use super::prefix;
use super::served::{Thinking, advice_digest};
use crate::request::server_calls::{self, OpenCall};
use crate::request::thinking_blocks::{INVALID_DATA, INVALID_SIGNATURE, MODIFIED};
use crate::request::{Block, Message, Report, Role, Type, View};
use crate::rule::rules;
use crate::shape::is_scrubbed;
use msgtape_protocol::outline::Id;

rules! {
    "Blocks sent back";

    SIGNATURE_ALTERED: Error "thinking-signature-altered" {
        summary: "A thinking block comes back with another signature than it was served with.",
        cause: "The signature was cut or re-encoded in storage, or a placeholder took its place.",
        cure: "Store it as an opaque string of any length.",
        evidence: [Docs("build-with-claude/thinking-troubleshooting"), Issue("anthropics/anthropic-sdk-python/issues/1598")],
        refusal: 400 INVALID_SIGNATURE,
        example: TWO_TURNS, "Zmlyc3Q=" => "Zmly",
    }
    DATA_ALTERED: Error "redacted-thinking-altered" {
        summary: "A redacted thinking block comes back with other `data` than it was served with.",
        cause: "The data was cut or re-encoded in storage.",
        cure: "Store it as an opaque string of any length.",
        evidence: [Docs("build-with-claude/thinking"), Observed],
        refusal: 400 INVALID_DATA,
        example: TWO_TURNS, "c2Vjb25k" => "c2Vj",
    }
    TEXT_EDITED: Warning "thinking-text-edited" {
        summary: "A thinking block comes back with its signature, but with other text.",
        cause: "The text was trimmed or shortened. The documentation says that this is refused; the \
                API has been seen to ignore the text.",
        cure: "Send the block back unchanged.",
        evidence: [Docs("api/errors"), Observed],
        refusal: 400 MODIFIED,
        example: TWO_TURNS, "Ask first." => "Ask.",
    }
    REARRANGED: Error "thinking-blocks-rearranged" {
        summary: "A message holds thinking blocks out of order, or those of two responses.",
        cause: "The client sorts blocks by kind, or joins a retried reply to the first try.",
        cure: "Keep each response as one message, in its order.",
        evidence: [Docs("api/errors"), Observed],
        refusal: 400 MODIFIED,
        example: TWO_TURNS,
            "      {'type': 'redacted_thinking', 'data': 'c2Vjb25k'},\n" => "",
            "{'type': 'thinking'" => "{'type': 'redacted_thinking', 'data': 'c2Vjb25k'},\n      {'type': 'thinking'",
    }
    JOINED: Warning "thinking-blocks-joined" {
        summary: "Two thinking blocks are now adjacent, which were served with other blocks between them.",
        cause: "An advisor call and its result were stripped from between them.",
        cure: "With the pair, leave out the thinking that follows it in the message.",
        evidence: [Sdk, Issue("can1357/oh-my-pi/pull/6496")],
        refusal: 400 MODIFIED,
        example: TWO_TURNS,
            "      {'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'advisor', 'input': {}},\n" => "",
            "      {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Check the tide.'}},\n" => "",
    }
    DROPPED: Warning "thinking-dropped-in-tool-loop" {
        summary: "A reply comes back within its tool loop without some of its thinking.",
        cause: "The client filters out redacted thinking, or thinking with no text. The model loses \
                its reasoning in the middle of the turn.",
        cure: "Within a tool loop, send every block back.",
        evidence: [Docs("build-with-claude/thinking")],
        refusal: 400 MODIFIED,
        example: TWO_TURNS, "      {'type': 'redacted_thinking', 'data': 'c2Vjb25k'},\n" => "",
    }
    ADVICE_ALTERED: Error "advisor-result-altered" {
        summary: "An advisor result comes back with other content than it was served with.",
        cause: "The client shortened the advice, or has no place for the encrypted form.",
        cure: "Send it back unchanged, or leave out the call and the result together.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool"), Observed],
        refusal: 400 "{block}: Advisor tool result content could not be processed",
        example: TWO_TURNS, "Check the tide." => "Check.",
    }
    ADVICE_DROPPED: Warning "advisor-result-dropped" {
        summary: "An advisor call comes back without the result that it was served with.",
        cause: "The client has no place for the result block. The call then looks pending, and the \
                advice is lost or paid for again.",
        cure: "Send the result back too, or leave out the call and the result together.",
        evidence: [Docs("agents-and-tools/tool-use/advisor-tool")],
        refusal: 400 "`advisor` tool use with id `{id}` was found without a corresponding `advisor_tool_result` block",
        example: TWO_TURNS ["UTC.'," => "UTC.', 'tools': [{'type': 'advisor_20260301', 'name': 'advisor', 'model': 'claude-opus-5'}],"],
            "      {'type': 'advisor_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': {'type': 'advisor_result', 'text': 'Check the tide.'}},\n" => "",
    }
}

/// One thinking block of a message in the request.
struct Returned<'a> {
    block: Block<'a>,
    /// Its place in the message.
    position: usize,
    seal: Json<'a>,
    origin: Option<&'a Origin>,
}

pub(super) fn check<'a>(origins: &'a Origins, request: &View<'a>, report: &mut Report<'_>) {
    check_pending(origins, request, report);
    let chain = LazyCell::new(|| prefix::chain(request));
    let loop_start = request.open_tool_loop().next().map(|message| message.json.span().start);
    for message in request.messages.iter().filter(|message| message.role == Role::Assistant) {
        let blocks = request.blocks_of(message);
        check_advice(origins, blocks, report);
        let is_in_loop = loop_start.is_some_and(|start| message.json.span().start >= start);
        if !is_in_loop && blocks.iter().all(|block| block.kind != Type::Thinking) {
            continue;
        }
        let returned = returned_thinking(origins, blocks);
        let findings = report.findings.len();
        check_known(&returned, report);
        let is_unknown = |it: &&Returned<'_>| it.origin.is_none() && !origins.knows(it.seal);
        if let Some(unknown) = returned.iter().find(is_unknown) {
            let tie = strong_tie(origins, blocks, &returned)
                .or_else(|| tie_by_text(origins, blocks, unknown, || chain[message.blocks.start]));
            check_unknown(unknown, tie, &returned, report);
        } else if is_in_loop && report.findings.len() == findings {
            check_dropped(origins, request, message, &returned, report);
        }
    }
}

impl Origins {
    /// Whether this signature was served, by however many responses, or is for another rule.
    fn knows(&self, seal: Json<'_>) -> bool {
        seal.as_str().is_none_or(|seal| seal.is_empty() || self.has(Key::Seal(Id::of(&*seal))))
    }
}

fn returned_thinking<'a>(origins: &'a Origins, blocks: &[Block<'a>]) -> Vec<Returned<'a>> {
    let returned = |(position, &block): (usize, &Block<'a>)| {
        let seal = block.seal()?;
        let origin = origins.origin(Key::Seal(digest::of_string(Some(seal))));
        Some(Returned { block, position, seal, origin })
    };
    blocks.iter().enumerate().filter_map(returned).collect()
}

/// A call that looks pending, though the response that made it also answered it.
fn check_pending(origins: &Origins, request: &View<'_>, report: &mut Report<'_>) {
    for OpenCall { id, block, .. } in server_calls::pending(request) {
        let call = Id::of(&*id);
        if let Some(advice) = origins.origin(Key::Advice(call))
            && advice.served.calls.contains(&call)
        {
            let text = format_args!("the result that `{id}` was served with is left out");
            let served_at = advice.place(advice.served.advice[advice.item].at);
            report.add(&ADVICE_DROPPED, block.json, text).earlier_at(served_at).fill("{id}", &id);
        }
    }
}

fn check_advice(origins: &Origins, blocks: &[Block<'_>], report: &mut Report<'_>) {
    for block in blocks.iter().filter(|block| block.kind == Type::ServerResult) {
        if let Some((id, _)) = block.call_id()
            && let Some(origin) = origins.origin(Key::Advice(Id::of(&*id)))
            && let Some(content) = block.json.get("content")
            && advice_digest(block.json) != origin.served.advice[origin.item].content
        {
            let text = format_args!("the result of `{id}` is not the one that was served");
            let served_at = origin.place(origin.served.advice[origin.item].at);
            report.add(&ADVICE_ALTERED, content, text).earlier_at(served_at);
        }
    }
}

/// The blocks whose signatures are intact: their text, and their order.
fn check_known(returned: &[Returned<'_>], report: &mut Report<'_>) {
    let mut previous: Option<(&Returned<'_>, &Origin)> = None;
    for (this, origin) in returned.iter().filter_map(|it| Some((it, it.origin?))) {
        let served = origin.served.thinking[origin.item];
        let served_at = || origin.place(served.at);
        if let Some((text, served_text)) = this.block.json.get("thinking").zip(served.text)
            && digest::of_string(Some(text)) != served_text
        {
            report
                .add(&TEXT_EDITED, text, "the thinking is not what was served")
                .earlier_at(served_at());
        }
        let Some((before, earlier)) = previous.replace((this, origin)) else { continue };
        let (rule, text) = if !earlier.is(origin) {
            if !origin.served.occasion.opens_a_message || earlier.served.was_declined {
                continue;
            }
            (&REARRANGED, "this thinking is from another response than the thinking before it")
        } else if earlier.item > origin.item {
            (&REARRANGED, "this thinking was served before the thinking that it now follows")
        } else if before.position + 1 == this.position
            && served.ordinal - origin.item
                > earlier.served.thinking[earlier.item].ordinal - earlier.item
        {
            (&JOINED, "other blocks were served between this thinking and the one before it")
        } else {
            continue;
        };
        report.add(rule, this.block.json, text).earlier(before.block.json);
        return;
    }
}

/// The response that a message came from, by a signature or a call id.
fn strong_tie<'a>(
    origins: &'a Origins,
    blocks: &[Block<'_>],
    returned: &[Returned<'a>],
) -> Option<&'a Origin> {
    let by_call = |block: &Block<'_>| {
        let (id, _) = block.call_id().filter(|_| block.kind != Type::ServerResult)?;
        origins.origin(Key::Call(Id::of(&*id)))
    };
    returned.iter().find_map(|it| it.origin).or_else(|| blocks.iter().find_map(by_call))
}

/// The response that a message came from, by its thinking, or by its history and its text.
fn tie_by_text<'a>(
    origins: &'a Origins,
    blocks: &[Block<'_>],
    unknown: &Returned<'_>,
    history: impl FnOnce() -> Id,
) -> Option<&'a Origin> {
    // A call id that was never served shows that the message is from elsewhere.
    if blocks.iter().any(|block| block.call_id().is_some()) {
        return None;
    }
    let thinking = unknown.block.json.get("thinking").map(|text| digest::of_string(Some(text)));
    thinking.and_then(|text| origins.origin(Key::ThinkingText(text))).or_else(|| {
        let text: String = blocks.iter().filter_map(|block| block.text()?.as_str()).collect();
        let origin = origins.origin(Key::Reply(history(), Id::of(&text)))?;
        origin.served.thinking.iter().any(|served| served.text == thinking).then_some(origin)
    })
}

/// A signature that was never served is an altered one if it stands in for one that is missing.
fn check_unknown(
    unknown: &Returned<'_>,
    tie: Option<&Origin>,
    returned: &[Returned<'_>],
    report: &mut Report<'_>,
) {
    let is_redacted = !unknown.block.json.is_type("thinking");
    if let Some(origin) = tie
        && let Some(served) = missing(origin, returned).find(|it| it.text.is_none() == is_redacted)
        && served.is_scrubbed == is_scrubbed(unknown.seal.raw())
    {
        let (rule, text) = match is_redacted {
            true => (&DATA_ALTERED, "the redacted data is not what was served"),
            false => (&SIGNATURE_ALTERED, "the signature is not the one that was served"),
        };
        report.add(rule, unknown.seal, text).earlier_at(origin.place(served.at));
    }
}

fn check_dropped<'a>(
    origins: &'a Origins,
    request: &View<'a>,
    message: &Message<'a>,
    returned: &[Returned<'a>],
    report: &mut Report<'_>,
) {
    let blocks = request.blocks_of(message);
    let sent = blocks.iter().filter(|block| block.kind == Type::Thinking).count();
    // These have findings of their own, which need no earlier exchange.
    if sent == 0 && request.thinks_manually()
        || returned.iter().filter(|it| it.origin.is_some()).count() < sent
    {
        return;
    }
    let Some(origin) = strong_tie(origins, blocks, returned) else { return };
    // Thinking has to go where its prefix has changed, or where advice before it was stripped.
    let is_bound = request.model.is_some_and(|model| model.prefix_check != PrefixCheck::Never);
    let lost_advice =
        !origin.served.advice.is_empty() && blocks.iter().all(|it| it.kind != Type::ServerResult);
    if let Some(served) =
        missing(origin, returned).find(|it| !it.is_declined).filter(|_| !is_bound && !lost_advice)
    {
        let text = "this reply was served with thinking that is now left out";
        let at = blocks.first().map_or(message.json, |block| block.json);
        report.add(&DROPPED, at, text).earlier_at(origin.place(served.at));
    }
}

/// The response's thinking that is not among `returned`.
fn missing<'a>(
    origin: &'a Origin,
    returned: &[Returned<'_>],
) -> impl Iterator<Item = &'a Thinking> {
    let seals: HashSet<_> = returned.iter().map(|it| digest::of_string(Some(it.seal))).collect();
    origin.served.thinking.iter().filter(move |served| !seals.contains(&served.seal))
}
