//! The prefix check: on newer models a signature is bound to all that came before its block.

use std::collections::HashSet;

use msgtape_protocol::json::Json;
use msgtape_protocol::{Model, PrefixCheck};

use super::digest::Digest;
use super::{Conversation, Key, Origin};
use crate::request::{Block, Report, Request, Role, Type};
use crate::rule::rules;
use crate::{Body, Location};

rules! {
    "The prefix check";

    PREFIX_CHANGED: Error "thinking-prefix-changed" {
        summary: "What comes before a signed thinking block has changed since it was served.",
        cause: "The system prompt holds the time, the tools changed, or history was edited or stripped. \
                On models that enforce this only for some accounts it is a warning.",
        cure: "Only append to a conversation. After an edit, leave out that thinking and all later \
               thinking, or set `prefix_mismatch_behavior` to `drop_block`.",
        evidence: [Docs("build-with-claude/preserved-thinking/prefix-checks")],
        refusal: 400 "{block}: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".",
        example: TWO_TURNS ["sonnet-5" => "opus-5-6", "sonnet-5" => "opus-5-6", "sonnet-5" => "opus-5-6"],
            "in UTC" => "in CET",
    }
}

/// What a request's thinking gets bound to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Prefix {
    system: Digest,
    tools: Digest,
    /// Of the messages, less their thinking.
    pub messages: Digest,
    last_seal: Option<Digest>,
    model: Option<String>,
}

/// Fields that clients add or drop on the way back, and that do not reach the model as content.
const INCIDENTAL: [&str; 3] = ["caller", "citations", "is_error"];

impl Prefix {
    pub fn of(request: &Request<'_>) -> Self {
        let seal = request.blocks.iter().rev().find_map(|block| block.seal());
        Self {
            system: system_digest(request),
            tools: tools_digest(request),
            messages: request.blocks.iter().fold(Digest::default(), extend),
            last_seal: seal.map(|seal| Digest::of_string(Some(seal))),
            model: request.root.text("model").map(Into::into),
        }
    }
}

/// The digest of the messages before each block, and at the end.
pub(super) fn chain(request: &Request<'_>) -> Vec<Digest> {
    let mut chain = vec![Digest::default()];
    for block in &request.blocks {
        chain.push(extend(chain[chain.len() - 1], block));
    }
    chain
}

pub(super) fn check(conversation: &Conversation, request: &Request<'_>, report: &mut Report<'_>) {
    let Some(is_certain) = enforcement(request) else { return };
    let (chain, system, tools) = (chain(request), system_digest(request), tools_digest(request));
    // A response began somewhere in its assistant turn: at the start, or where a pause was resumed.
    let mut starts = HashSet::new();
    let mut previous_seal = None;
    for (at, block) in request.blocks.iter().enumerate() {
        if block.role != Role::Assistant {
            starts = HashSet::new();
            continue;
        }
        starts.insert(chain[at]);
        // A blanked signature has a finding of its own, and changes the prefix of all that follows.
        if block.seal().is_some_and(|seal| seal.is_str("")) {
            return;
        }
        let Some(seal) = block.seal().map(|seal| Digest::of_string(Some(seal))) else { continue };
        let kept_before = previous_seal.replace(seal);
        let Some(origin) = conversation.origin(Key::Seal(seal)) else { continue };
        let Some(prefix) = bound_prefix(origin, request) else { continue };
        let served_before = match origin.item {
            0 => prefix.last_seal,
            item => Some(origin.served.thinking[item - 1].seal),
        };
        let changed = if prefix.system != system {
            "`system` has changed"
        } else if prefix.tools != tools {
            "`tools` has changed"
        } else if !starts.contains(&prefix.messages) {
            "the earlier messages have changed"
        } else if kept_before.is_some() && kept_before != served_before {
            "the thinking before it has changed"
        } else {
            continue;
        };
        let text = format_args!("{changed} since this thinking was signed");
        let first_request =
            Location { exchange: Some(origin.exchange), ..Location::new(Body::Request, 0..0, "") };
        report
            .add_if_certain(is_certain, &PREFIX_CHANGED, block.json, text)
            .earlier_at(first_request);
        return;
    }
}

/// Whether a changed prefix is sure to be refused, or `None` if there is nothing to check.
fn enforcement(request: &Request<'_>) -> Option<bool> {
    let check = request.model?.prefix_check;
    let behavior = request.root.pointer("/thinking/block_binding/prefix_mismatch_behavior");
    let asks_for = |name| behavior.is_some_and(|behavior| behavior.is_str(name));
    let has = |kind| request.blocks.iter().any(|block| block.kind == kind);
    // After a compaction, and in a thread, the server puts in a history that the request lacks.
    let applies = check != PrefixCheck::Never
        && !asks_for("drop_block")
        && has(Type::Thinking)
        && !has(Type::Compaction)
        && request.continued_thread().is_none();
    applies.then(|| check == PrefixCheck::Always || asks_for("error"))
}

/// Another model's thinking may be dropped unread, so only the same model's is judged.
fn bound_prefix<'a>(origin: &'a Origin, request: &Request<'_>) -> Option<&'a Prefix> {
    let prefix = origin.served.prefix.as_ref().filter(|_| origin.has_one_prefix)?;
    let signer: &Model = request.context.catalog.find(prefix.model.as_deref()?)?;
    (signer.id == request.model?.id).then_some(prefix)
}

fn extend(history: Digest, block: &Block<'_>) -> Digest {
    match block.kind {
        Type::Thinking => history,
        _ => history.then(Digest(block.role as u64)).then(block_digest(*block)),
    }
}

/// A string and a single text block are the same content, also inside a tool result.
fn block_digest(block: Block<'_>) -> Digest {
    match (block.text(), block.kind) {
        (Some(text), _) => Digest::of_string(Some(text)),
        (_, Type::ToolResult) => {
            let parts = Block::all_in(block.json.get("content"), block.role).map(block_digest);
            parts.fold(Digest::of_string(block.json.get("tool_use_id")), Digest::then)
        }
        _ => Digest::of_fields(block.json, &INCIDENTAL),
    }
}

fn system_digest(request: &Request<'_>) -> Digest {
    let is_billing = |block: &Block<'_>| {
        block.text().is_some_and(|text| text.raw().starts_with("\"x-anthropic-billing-header:"))
    };
    let blocks = request.system().filter(|block| !is_billing(block));
    blocks.map(block_digest).fold(Digest::default(), Digest::then)
}

/// A deferred tool is outside the prompt until something refers to it.
fn tools_digest(request: &Request<'_>) -> Digest {
    let is_loaded =
        |tool: &Json<'_>| tool.get("defer_loading").and_then(Json::as_bool) != Some(true);
    let tools = request.root.list("tools").filter(is_loaded);
    tools
        .map(|tool| Digest::of_fields(tool, &["type", "defer_loading"]))
        .fold(Digest::default(), Digest::then)
}
