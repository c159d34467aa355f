//! Calls and results go out in pairs, or not at all.

use std::collections::{BTreeMap, BTreeSet};

use msgtape_protocol::{Block, BlockKind};

use super::AdvisorHistory;
use crate::Entry;

/// A transcript entry, and a block within it.
type Place = (usize, usize);

/// The calls and results that a request must leave out: stripped, unfinished or without a partner.
#[derive(Debug, Default)]
pub(super) struct Unsendable(BTreeSet<Place>);

/// The server calls of one turn that have no result yet, by id.
type Unanswered<'t> = BTreeMap<&'t str, (Place, BlockKind)>;

impl Unsendable {
    pub fn find(shown: &[(usize, &Entry)], history: AdvisorHistory) -> Self {
        let mut found = Self::default();
        let mut turns = shown.chunk_by(|_, (_, next)| !next.starts_turn()).peekable();
        while let Some(turn) = turns.next() {
            let waiting = turn.iter().rev().find_map(|(at, entry)| Some((*at, entry.received()?)));
            let waiting = waiting.filter(|(_, last)| {
                turns.peek().is_none() && last.reply.round.leaves_calls_pending()
            });
            for (place, kind) in found.pair(turn, history).into_values() {
                // Advice opens the very next response. Other server tools can wait for several.
                let pending = waiting
                    .is_some_and(|(last, _)| kind != BlockKind::AdvisorCall || place.0 == last);
                if !pending {
                    found.0.insert(place);
                }
            }
        }
        found
    }

    pub fn has(&self, entry: usize, block: usize) -> bool {
        self.0.contains(&(entry, block))
    }

    pub fn any(&self, entry: usize) -> bool {
        self.0.range((entry, 0)..=(entry, usize::MAX)).next().is_some()
    }

    fn pair<'t>(&mut self, turn: &[(usize, &'t Entry)], history: AdvisorHistory) -> Unanswered<'t> {
        let mut unanswered = Unanswered::new();
        for (position, &(at, entry)) in turn.iter().enumerate() {
            let Some(received) = entry.received() else { continue };
            let mut results = result_ids(turn.get(position + 1));
            for (index, block) in received.reply.message.content.iter().enumerate() {
                let id = || block.call_id().unwrap_or_default();
                let sendable = match block.kind {
                    kind if kind.is_advisor() && !history.covers(at) => false,
                    kind if kind.is_call() && !block.finished => false,
                    BlockKind::ToolUse => results.remove(id()),
                    BlockKind::AdvisorCall | BlockKind::ServerCall => {
                        let repeated = unanswered.insert(id(), ((at, index), block.kind));
                        self.0.extend(repeated.map(|(place, _)| place));
                        true
                    }
                    BlockKind::AdvisorResult | BlockKind::ServerResult => {
                        unanswered.remove(id()).is_some()
                    }
                    // It may be the result of a server tool that is newer than this crate.
                    BlockKind::Unknown => {
                        block.fields.text("tool_use_id").map(|id| unanswered.remove(id));
                        true
                    }
                    _ => true,
                };
                if !sendable {
                    self.0.insert((at, index));
                }
            }
        }
        unanswered
    }
}

fn result_ids<'t>(next: Option<&(usize, &'t Entry)>) -> BTreeSet<&'t str> {
    match next {
        Some((_, Entry::Results(blocks))) => blocks.iter().filter_map(Block::call_id).collect(),
        _ => BTreeSet::new(),
    }
}
