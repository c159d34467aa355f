//! Finds the recorded requests that a live one fits, without trying them all when there are many.

use std::collections::HashSet;

use jiff::Timestamp;
use msgtape_protocol::canonical::Policy;
use msgtape_protocol::outline::{Id, IdMap, Outline, Part};

use super::{Depth, FEW, Fit, Place};
use crate::call::Call;
use crate::ledger::Ledger;
use crate::shelf::{Shelf, Slot};
use crate::varies::{self, Kind, Leeway};

/// The recorded requests of one route that have one number of messages.
#[derive(Debug, Default)]
pub(crate) struct Index {
    pub slots: Vec<Slot>,
    /// How many of them are in `by_key`, which is filled when it is first needed.
    indexed: usize,
    by_key: IdMap<Vec<Slot>>,
    /// The keys of each part that needs no facts filled in.
    parts: IdMap<Keys>,
}

/// A hash of the canonical form, and one that leaves out each word that could vary.
type Keys = [Id; 2];

impl Shelf {
    /// The exchanges whose request means the same, apart from what varies, whether used or not.
    ///
    /// Unless it `is_thorough`, it may overlook one among many that have far more in common with the
    /// request.
    pub fn same_content(
        &mut self,
        live: &Call,
        ledger: &Ledger,
        is_thorough: bool,
        now: Timestamp,
    ) -> Vec<Fit> {
        let (mut fits, mut tried) = (Vec::<Fit>::new(), HashSet::new());
        for tier in 0..4 {
            let slots = self.candidates(live, tier, is_thorough);
            for slot in self.without_twins(slots, ledger) {
                if tried.insert(slot) {
                    fits.extend(self.fit(slot, live, Depth::UntilDrift, now));
                }
            }
            if fits.iter().any(|fit| fit.conflict.is_none() && ledger.can_serve(fit.slot)) {
                break;
            }
        }
        fits
    }

    /// How a live request compares with a recorded one.
    pub fn fit(&mut self, slot: Slot, live: &Call, depth: Depth, now: Timestamp) -> Option<Fit> {
        let recorded = &self.stored[slot].call;
        let (source, old, new) =
            (&mut self.sources[self.stored[slot].source], &recorded.outline, &live.outline);
        let parts = source.compare(&source.pairs(old, new, &mut self.shapes), depth, now)?;
        let is_exact = depth == Depth::UntilDrift
            && source.is_exact(old, new, &mut self.shapes, now)
            && recorded.other_betas(live).is_none();
        let is_in_step = old.messages.len() == new.messages.len();
        Some(self.checked(Fit { slot, parts, is_in_step, is_exact, conflict: None }))
    }

    /// The fit, with the reason why its renamings cannot hold, if there is one.
    pub fn checked(&mut self, fit: Fit) -> Fit {
        let tape = self.stored[fit.slot].source;
        let source = &mut self.sources[tape];
        let given = fit.renamings().filter(|it| it.kind == Kind::Id).find(|renaming| {
            let exchanges = self.stored.iter().filter(|stored| stored.source == tape);
            let exchanges = exchanges.map(|it| (&it.call.outline, it.response.as_deref()));
            source.census.was_given(&renaming.old, &source.leeway, exchanges)
        });
        let given =
            given.map(|it| format!("a reply gave {}, and it came back as {}", it.old, it.new));
        Fit { conflict: given.or_else(|| source.conflict(&fit.parts)), ..fit }
    }

    /// The recorded method and path that a live one stands for, when it holds a secret or a date.
    pub fn route_of(&self, live: &Call, now: Timestamp) -> Option<String> {
        let fits = |(route, slots): &(&String, &crate::shelf::Route)| {
            let context = self.source_of(slots.all[0]).comparer(Policy::SAME, now).context;
            varies::explain(route, &live.route, context)
                .is_some_and(|all| all.iter().all(|it| it.kind != Kind::Id))
        };
        let mut routes = self.routes.iter().filter(fits);
        routes.next().filter(|_| routes.next().is_none()).map(|(route, _)| route.clone())
    }

    /// Of equal requests that have been served alike, only the next to serve or the last served.
    pub(super) fn without_twins(&self, mut slots: Vec<Slot>, ledger: &Ledger) -> Vec<Slot> {
        if slots.len() > FEW {
            let mut chosen = IdMap::<Slot, _>::default();
            for slot in slots.drain(..) {
                let kept =
                    chosen.entry((self.stored[slot].twins, ledger.standing(slot))).or_insert(slot);
                if !ledger.can_serve(slot) {
                    *kept = slot;
                }
            }
            slots.extend(chosen.into_values());
            slots.sort_unstable();
        }
        slots
    }

    /// Each tier has more exchanges, which are less likely to fit.
    fn candidates(&mut self, live: &Call, tier: usize, is_thorough: bool) -> Vec<Slot> {
        let Some(route) = self.routes.get_mut(&live.route) else { return Vec::new() };
        if tier == 3 {
            if !self.sources.iter().any(|source| source.ignores_messages()) {
                return Vec::new();
            }
            let any_length = |&slot: &Slot| {
                self.stored[slot].call.is_known()
                    && self.sources[self.stored[slot].source].ignores_messages()
            };
            return route.all.iter().copied().filter(any_length).collect();
        }
        let Some(index) = route.by_length.get_mut(&live.outline.messages.len()) else {
            return Vec::new();
        };
        match (index.slots.len() <= FEW, tier) {
            (false, 2) if !is_thorough => {
                let length =
                    |slot: Slot, shelf: &Self| shelf.stored[slot].call.outline.messages.len();
                let peers = self.peers(live).into_iter();
                return peers
                    .filter(|&it| length(it, self) == live.outline.messages.len())
                    .collect();
            }
            (true, 0) | (false, 2) => return index.slots.clone(),
            (true, _) => return Vec::new(),
            (false, _) => {}
        }
        while let Some(&slot) = index.slots.get(index.indexed) {
            let stored = &self.stored[slot];
            for key in index.keys(&stored.call.outline, Some(&self.sources[stored.source].leeway)) {
                index.by_key.entry(key).or_default().push(slot);
            }
            index.indexed += 1;
        }
        let key = index.keys(&live.outline, None)[tier];
        index.by_key.get(&key).cloned().unwrap_or_default()
    }
}

impl Index {
    fn keys(&mut self, request: &Outline, leeway: Option<&Leeway>) -> Keys {
        let mut fields =
            Vec::from_iter(request.fields.iter().map(|(key, part)| (Place::Field(key), part)));
        fields.sort_by_key(|(place, _)| place.pointer());
        let messages = request.messages.newest_first().map(|part| (Place::Message(0), part));
        let mut keys = [Id::of("same"), Id::of("rough")];
        for (place, part) in fields.into_iter().chain(messages) {
            let leeway = leeway.filter(|leeway| !leeway.facts.is_empty());
            let id = Id::of(place.pointer()).then(part.id());
            let known = match leeway.filter(|_| part.text().contains("{{")) {
                Some(leeway) => part_keys(place, part, Some(leeway)),
                None => *self.parts.entry(id).or_insert_with(|| part_keys(place, part, None)),
            };
            if known != Keys::default() {
                keys = [keys[0].then(known[0]), keys[1].then(known[1])];
            }
        }
        keys
    }
}

fn part_keys(place: Place<'_>, part: &Part, leeway: Option<&Leeway>) -> Keys {
    let Some(mut value) = place.read(part, Policy::SAME) else { return Keys::default() };
    value.change_text(&mut |text| leeway?.fill(text));
    let same = value.id();
    let could_vary =
        |word: &str| word.len() > 4 && word.contains(|it: char| it.is_ascii_digit() || it == '/');
    value.change_text(&mut |text| {
        Some(text.split_whitespace().filter(|word| !could_vary(word)).collect())
    });
    [same, value.id()]
}
