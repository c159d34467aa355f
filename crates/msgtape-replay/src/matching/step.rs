//! Whether a request that drifts is, without doubt, the same step of the same conversation.

use std::collections::BTreeSet;

use jiff::Timestamp;
use msgtape_protocol::align::{Change, changed_words, common_prefix};
use msgtape_protocol::canonical::Value;
use msgtape_protocol::outline::Id;

use super::{Depth, Fit};
use crate::call::Call;
use crate::ledger::Ledger;
use crate::shelf::{Shelf, Slot};

/// A rival leaves doubt unless it has all of the nearest request's drift, or this many times as much.
const FAR: usize = 3;

/// A question is still the same one if no more than this many of its words changed, or half of them.
const FEW_WORDS: usize = 2;

/// The passages that drift, and how many bytes they have.
#[derive(Debug, Default)]
pub(crate) struct Distance {
    passages: BTreeSet<Id>,
    pub bytes: usize,
    /// How many of those bytes are left once equal starts of words are skipped. It only breaks ties.
    pub letters: usize,
}

impl Shelf {
    /// How the request compares with each one that could be its step, the nearest first.
    pub fn rivals(&mut self, live: &Call, ledger: &Ledger, now: Timestamp) -> Vec<(Fit, Distance)> {
        let peers = self.peers(live);
        self.nearest_first(&self.without_twins(peers, ledger), live, now)
    }

    /// The requests that have as many of the assistant's turns. Of many, only the nearest.
    pub(super) fn peers(&mut self, live: &Call) -> Vec<Slot> {
        let Some(route) = self.routes.get_mut(&live.route) else { return Vec::new() };
        for &slot in &route.all[std::mem::replace(&mut route.sorted, route.all.len())..] {
            let call = &self.stored[slot].call;
            if call.is_known() {
                route
                    .by_turns
                    .entry(self.shapes.turns(&call.outline.messages))
                    .or_default()
                    .add(slot);
            }
        }
        let peers = route.by_turns.get_mut(&self.shapes.turns(&live.outline.messages));
        peers.map(|peers| peers.shortlist(&live.outline, &self.stored)).unwrap_or_default()
    }

    pub fn nearest_first(
        &mut self,
        slots: &[Slot],
        live: &Call,
        now: Timestamp,
    ) -> Vec<(Fit, Distance)> {
        let fits = slots.iter().filter_map(|&slot| self.fit(slot, live, Depth::Whole, now));
        let fits = Vec::from_iter(fits);
        let measure = |fit: Fit| {
            let distance = if slots.len() > 1 { Distance::of(&fit) } else { Distance::default() };
            (fit, distance)
        };
        let mut fits = Vec::from_iter(fits.into_iter().map(measure));
        fits.sort_by_key(|(fit, distance)| (fit.is_other_step(), distance.bytes));
        fits
    }

    /// The exchanges that are the request's step: several if they drift alike, none if in doubt.
    pub fn same_step(&mut self, live: &Call, ledger: &Ledger, now: Timestamp) -> Vec<Fit> {
        let mut rivals =
            if live.has_messages { self.rivals(live, ledger, now) } else { Vec::new() };
        rivals.retain(|(fit, _)| !fit.is_other_step());
        let Some((_, nearest)) = rivals.first() else { return Vec::new() };
        let is_beaten = |rival: &Distance| {
            nearest.passages.is_subset(&rival.passages) || rival.bytes >= nearest.bytes * FAR
        };
        if !rivals.iter().all(|(_, rival)| is_beaten(rival)) {
            return Vec::new();
        }
        let alike = rivals.iter().filter(|(_, rival)| rival.passages == nearest.passages);
        alike.map(|(fit, _)| fit.clone()).filter(|fit| self.can_answer(fit.slot, live)).collect()
    }

    /// Whether the request offers each tool that the recorded reply calls.
    pub fn can_answer(&self, slot: Slot, live: &Call) -> bool {
        let stored = &self.stored[slot];
        let tools = |call: &Call| call.outline.field("tools").map(|part| part.id());
        let Some(response) = &stored.response else { return false };
        if !stored.call.is_known() || tools(&stored.call) == tools(live) {
            return true;
        }
        let (offered, recorded, message) =
            (live.tools(), stored.call.tools(), response.reply().message);
        let mut called = message.content.iter().filter_map(|block| block.fields.text("name"));
        called.all(|name| {
            offered.iter().any(|it| it == name) || !recorded.iter().any(|it| it == name)
        })
    }
}

impl Fit {
    pub fn is_other_step(&self) -> bool {
        self.parts.iter().any(|part| part.is_other_step)
    }
}

impl Distance {
    fn of(fit: &Fit) -> Self {
        let mut distance = Self::default();
        for change in fit.drift() {
            let mut add = |old: &str, new: &str| {
                let bytes = old.len().max(new.len());
                distance.bytes += bytes;
                distance.letters += bytes - common_prefix(old.as_bytes(), new.as_bytes());
                // A diff may put the marks around an added sentence on either side of it.
                let words = [old, new].map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()));
                let [old, new] = if words[0] == words[1] { [old, new] } else { words };
                distance.passages.insert(
                    [&change.pointer, old, new]
                        .map(Id::of)
                        .into_iter()
                        .fold(Id::default(), Id::then),
                );
            };
            if let (Some(Value::Text(old)), Some(Value::Text(new))) = (&change.old, &change.new) {
                changed_words(old, new).into_iter().for_each(|it| add(&old[it.old], &new[it.new]));
            } else {
                let [old, new] = [&change.old, &change.new]
                    .map(|it| it.as_ref().map(Value::to_string).unwrap_or_default());
                add(&old, &new);
            }
        }
        distance
    }
}

/// Whether a change in one part breaks what ties a request to its step: who said what, which calls
/// were made, and what the user asked.
pub(super) fn is_other(change: &Change, old: Option<&Value>, new: Option<&Value>) -> bool {
    if !change.pointer.starts_with("/messages/") {
        return change.pointer.ends_with("/previous_message_id");
    }
    let steps = Vec::from_iter(change.pointer.split('/').skip(3));
    let sides = || change.old.iter().chain(&change.new);
    let is_type =
        |block: &Value, names: &[&str]| block.text("type").is_some_and(|it| names.contains(&it));
    let is_call = |block: &Value| is_type(block, &["tool_use", "tool_result"]);
    let is_assistant = old.or(new).and_then(|message| message.text("role")) == Some("assistant");
    // Without a call's id, only its text shows which reply a message is.
    let is_tied_by_text =
        || is_assistant && !old.is_some_and(|message| message.blocks().any(is_call));
    match steps[..] {
        [] => is_assistant || sides().flat_map(Value::blocks).any(is_call),
        ["role"]
        | ["content", _, "id" | "tool_use_id"]
        | ["content", _, "source", "data" | "url" | "file_id"] => true,
        ["content", _] => {
            sides().any(|block| is_call(block) || (is_type(block, &["text"]) && is_tied_by_text()))
        }
        ["content", _, "text"] if is_assistant => is_tied_by_text(),
        ["content", _, "text"] => match (&change.old, &change.new) {
            (Some(Value::Text(asked)), Some(Value::Text(now))) => {
                let last =
                    old.and_then(|message| message.blocks().rev().find_map(|it| it.text("text")));
                last == Some(asked)
                    && !old.is_some_and(|it| it.blocks().any(is_call))
                    && is_rewritten(asked, now)
            }
            _ => false,
        },
        _ => false,
    }
}

fn is_rewritten(old: &str, new: &str) -> bool {
    let words = |text: &str| {
        text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).count()
    };
    let lost = changed_words(old, new).into_iter().map(|it| words(&old[it.old])).sum::<usize>();
    lost > FEW_WORDS && lost * 2 > words(old)
}
