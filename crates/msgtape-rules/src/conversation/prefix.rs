//! The prefix check: on newer models a signature is bound to all that came before its block.

use std::collections::HashSet;

use msgtape_protocol::{Model, PrefixCheck};

use super::digest;
use super::origins::{Key, Origin, Origins};
use crate::request::{Block, Report, Role, Type, View};
use crate::rule::rules;
use crate::{Body, Location};
use msgtape_protocol::outline::Id;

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
    system: Id,
    tools: Id,
    pub history: History,
    model: Option<String>,
}

/// What a list of messages adds to a prefix.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct History {
    /// Of the messages, less their thinking.
    pub content: Id,
    last_seal: Option<Id>,
}

impl Prefix {
    pub fn of(request: &View<'_>, history: History) -> Self {
        let (system, tools) = preamble(request);
        Self { system, tools, history, model: request.root.text("model").map(Into::into) }
    }
}

impl History {
    pub fn push(&mut self, block: Block<'_>) {
        if !matches!(block.kind, Type::Thinking | Type::Fallback) {
            self.content =
                self.content.then(Id::of([block.role as u8])).then(digest::of_block(block.json));
        } else if let Some(seal) = block.seal() {
            self.last_seal = Some(digest::of_string(Some(seal)));
        }
    }

    /// That of the view's messages before the block at `end`.
    pub fn before(request: &View<'_>, end: usize) -> Self {
        let mut history = request.elided.history.signed;
        request.blocks[..end].iter().for_each(|block| history.push(*block));
        history
    }
}

/// The digest of the messages before each block, and at the end.
pub(super) fn chain(request: &View<'_>) -> Vec<Id> {
    let mut history = request.elided.history.signed;
    let mut chain = vec![history.content];
    for block in &request.blocks {
        history.push(*block);
        chain.push(history.content);
    }
    chain
}

pub(super) fn check(origins: &Origins, request: &View<'_>, report: &mut Report<'_>) {
    let Some(is_certain) = enforcement(request) else { return };
    let (chain, (system, tools)) = (chain(request), preamble(request));
    // A response began somewhere in its assistant turn: at the start, or where a pause was resumed.
    let mut starts = HashSet::new();
    let mut previous_seal = request.elided.history.signed.last_seal;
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
        let Some(seal) = block.seal().map(|seal| digest::of_string(Some(seal))) else { continue };
        let kept_before = previous_seal.replace(seal);
        let Some(origin) = origins.origin(Key::Seal(seal)) else { continue };
        let Some(prefix) = bound_prefix(origin, request) else { continue };
        let served_before = match origin.item {
            0 => prefix.history.last_seal,
            item => Some(origin.served.thinking[item - 1].seal),
        };
        let changed = if prefix.system != system {
            "`system` has changed"
        } else if prefix.tools != tools {
            "`tools` has changed"
        } else if !starts.contains(&prefix.history.content) {
            "the earlier messages have changed"
        } else if kept_before.is_some_and(|seal| !is_declined(origins, seal))
            && kept_before != served_before
        {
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

/// The model that took over from one that declined never saw that one's thinking.
fn is_declined(origins: &Origins, seal: Id) -> bool {
    origins.origin(Key::Seal(seal)).is_some_and(|it| it.served.thinking[it.item].is_declined)
}

/// Whether a changed prefix is sure to be refused, or `None` if there is nothing to check.
fn enforcement(request: &View<'_>) -> Option<bool> {
    let check = request.model?.prefix_check;
    let behavior = request.root.pointer("/thinking/block_binding/prefix_mismatch_behavior");
    let asks_for = |name| behavior.is_some_and(|behavior| behavior.is_str(name));
    let has = |kind| request.blocks.iter().any(|block| block.kind == kind);
    // After a compaction, and in a thread, the server puts in a history that the request lacks.
    let applies = check != PrefixCheck::Never
        && !asks_for("drop_block")
        && has(Type::Thinking)
        && !has(Type::Compaction)
        && request.elided.history.compactions == 0
        && request.continued_thread().is_none();
    applies.then(|| check == PrefixCheck::Always || asks_for("error"))
}

/// Another model's thinking may be dropped unread, so only the same model's is judged.
fn bound_prefix<'a>(origin: &'a Origin, request: &View<'_>) -> Option<&'a Prefix> {
    let prefix = origin.served.occasion.prefix.as_ref().filter(|_| origin.has_one_prefix)?;
    let signer: &Model = request.context.catalog.find(prefix.model.as_deref()?)?;
    (signer.id == request.model?.id).then_some(prefix)
}

/// The digests of `system` and `tools`.
fn preamble(request: &View<'_>) -> (Id, Id) {
    let system =
        request.elided.system.unwrap_or_else(|| digest::of_system(request.root.get("system")));
    (system, request.elided.tools.unwrap_or_else(|| digest::of_tools(request.root.get("tools"))))
}
