//! Explains why a request was not served, and what to do about it.

mod advice;

use std::collections::BTreeSet;

use jiff::Timestamp;
use msgtape_protocol::align::{self, Change, Hunk};
use msgtape_protocol::canonical::Policy;
use msgtape_protocol::text::count;
use msgtape_protocol::{ApiError, Endpoint, Headers, Response};
use msgtape_tape::redact::{Keys, PLACEHOLDER};

use crate::call::Call;
use crate::matching::{Choice, Fit, field_pairs, message_pairs};
use crate::shelf::Slot;
use crate::varies::{Kind, Renaming};
use crate::{Playback, Problem, ProblemKind, Reaction, Remedy, Replay};

/// Clients fall back on a 404, retry a 409 and repair a 400, and none of that would help.
const MISS_STATUS: u16 = 422;

/// Changes shown for one miss.
const CHANGES: usize = 8;

/// Other calls named in one explanation.
const ROUTES: usize = 5;

/// Requests of other lengths that are compared to find the nearest.
const NEIGHBOURS: usize = 8;

/// A shorter secret would be found all over ordinary text.
const SHORTEST_SECRET: usize = 4;

impl Replay {
    pub(crate) fn miss(
        &mut self,
        live: &Call,
        choice: &Choice,
        fits: &[Fit],
        now: Timestamp,
    ) -> Playback {
        self.note_failure(live, Reaction::OffTape, now);
        self.verdict.requests += 1;
        let (cause, is_new) = match *choice {
            Choice::Ambiguous(one, other) => (self.ambiguous(one, other), true),
            Choice::Used(slot) => (
                format!("was already answered by {}. {}", self.shelf.name(slot), self.once(slot)),
                true,
            ),
            _ => match self.nearest(live, fits, now) {
                Some(nearest) => self.differs(live, &nearest, now),
                None => (self.nothing_like(live), true),
            },
        };
        let cause = self.with_script_causes(live, cause);
        let damaged = self
            .shelf
            .damaged()
            .map(|error| format!("\nOne recorded request cannot be read. {error}"));
        let message = format!("{} {cause}{}", live.route, damaged.unwrap_or_default());
        let problem = Problem::new(ProblemKind::Miss, &self.hide(&message, live));
        let error = ApiError::for_status(MISS_STATUS, format!("msgtape: {}", problem.message));
        let is_new = is_new && !self.verdict.problems.contains(&problem);
        match is_new {
            true => self.verdict.add_problem(problem.clone()),
            false => self.repeated_misses += 1,
        }
        Playback::final_error(Response::error(MISS_STATUS, &error), is_new.then_some(problem))
    }

    /// Text about a request, with every secret that is known or can be recognised overwritten.
    pub(crate) fn hide(&self, text: &str, live: &Call) -> String {
        let bound = self.shelf.sources.iter().flat_map(|source| source.bindings.secrets());
        let secrets = self.secrets(live);
        let known = bound
            .chain(secrets.iter().map(|secret| (PLACEHOLDER, &**secret)))
            .filter(|(_, it)| it.len() >= SHORTEST_SECRET);
        let text = known
            .fold(text.to_owned(), |text, (placeholder, secret)| text.replace(secret, placeholder));
        // Tapes without rules of their own all hide the same.
        let sources = self
            .shelf
            .sources
            .iter()
            .enumerate()
            .filter(|(nth, it)| *nth == 0 || !it.manifest.redact.is_empty());
        sources.fold(text, |text, (_, source)| source.leeway.redactor.hide(&text).into_owned())
    }

    /// What a recorder would have known to be secret: from the headers and from the environment.
    pub(crate) fn secrets(&self, live: &Call) -> Vec<String> {
        let mut keys = Keys::of(live.request.headers.iter().flat_map(Headers::iter));
        self.surroundings.secrets.iter().for_each(|secrets| keys.merge(secrets()));
        // Backwards, so that a secret comes before any that it starts with.
        keys.into_values().rev().collect()
    }

    /// Each distinct passage that changed, with its secrets overwritten.
    pub(crate) fn hunks<'a>(
        &self,
        changes: impl Iterator<Item = &'a Change>,
        live: &Call,
    ) -> Vec<Hunk> {
        let mut seen = BTreeSet::new();
        let hidden =
            changes.map(|change| change.clone().hidden(|text| Some(self.hide(text, live))));
        hidden.flat_map(|change| change.hunks()).filter(|hunk| seen.insert(hunk.id())).collect()
    }

    pub(crate) fn word(&self, remedy: &Remedy) -> String {
        self.options.word(remedy)
    }

    /// The recorded request that is most like this one. Of equals, an unused one comes first.
    fn nearest(&mut self, live: &Call, fits: &[Fit], now: Timestamp) -> Option<Fit> {
        if let Some(fit) = fits.first() {
            return Some(fit.clone());
        }
        let mut rivals = self.shelf.rivals(live, &self.ledger, now);
        if rivals.is_empty() {
            let mut slots = self.shelf.on_route(&live.route).to_vec();
            slots.retain(|&slot| self.shelf.stored[slot].call.is_known());
            slots.sort_by_key(|&slot| {
                self.shelf.stored[slot]
                    .call
                    .outline
                    .messages
                    .len()
                    .abs_diff(live.outline.messages.len())
            });
            slots.truncate(NEIGHBOURS);
            rivals = self.shelf.nearest_first(&slots, live, now);
        }
        let rank = |(fit, distance): &(Fit, crate::matching::Distance)| {
            (fit.is_other_step(), distance.bytes, distance.letters, self.ledger.is_used(fit.slot))
        };
        rivals.into_iter().min_by_key(rank).map(|(fit, _)| fit)
    }

    /// The explanation, and whether it tells anything that no earlier miss has.
    fn differs(&mut self, live: &Call, nearest: &Fit, now: Timestamp) -> (String, bool) {
        let name = self.shelf.name(nearest.slot);
        let mut hunks = self.hunks(nearest.drift(), live);
        if hunks.is_empty() {
            if let Some(conflict) = &nearest.conflict {
                return (
                    format!(
                        "is not on the tape. It differs from {name} in values that may vary, but {conflict}."
                    ),
                    true,
                );
            }
            if self.shelf.status(nearest.slot).is_none() {
                return (
                    format!(
                        "is {name}, which has no response. {}",
                        self.record_again(nearest.slot)
                    ),
                    true,
                );
            }
            let changes = self.exact_changes(live, nearest.slot);
            hunks = self.hunks(changes.iter(), live);
        }
        // A client may answer a miss by trying again with features dropped.
        let is_first_try = self.missed.insert(nearest.slot);
        let unseen = hunks.iter().filter(|hunk| self.shown.insert(hunk.id(), ()).is_none()).count();
        let is_spent =
            self.shelf.on_route(&live.route).iter().all(|&slot| self.ledger.is_used(slot));
        let spent = if is_spent { ", whose exchanges are all used" } else { "" };
        let place = self
            .place(nearest.slot, &hunks)
            .map(|place| format!(", at {place}"))
            .unwrap_or_default();
        let mut text = format!(
            "is not on the tape{spent}. The nearest request is {name}{place} (- recorded, + sent):"
        );
        text.extend(hunks.iter().take(CHANGES).map(|hunk| format!("\n{hunk}")));
        if hunks.len() > CHANGES {
            text += &format!("\n... and {}", count(hunks.len() - CHANGES, "more change"));
        }
        if let Some([then, now]) =
            self.shelf.stored[nearest.slot].call.other_betas(live).filter(|_| hunks.is_empty())
        {
            text += &format!("\nthe betas changed\n- {}\n+ {}", then.join(","), now.join(","));
        }
        let mut drifting = nearest.parts.iter().filter(|part| !part.drift.is_empty());
        let is_date = |it: &Renaming| it.kind == Kind::Date && text.contains(&it.old);
        if drifting.any(|part| part.renamings.iter().any(is_date)) {
            text += "\nDates that moved with the clock are shown as they were recorded.";
        }
        text += &self.advice(live, nearest, now);
        (text, is_first_try && (unseen > 0 || hunks.is_empty()))
    }

    /// The file and line of the first change.
    fn place(&self, slot: Slot, hunks: &[Hunk]) -> Option<String> {
        let body = self.shelf.stored[slot].call.request.body.as_ref()?;
        self.surroundings.locate?(body, &hunks.first()?.pointer)
    }

    /// What only `--match exact` minds.
    fn exact_changes(&mut self, live: &Call, slot: Slot) -> Vec<Change> {
        let (old, new) = (&self.shelf.stored[slot].call.outline, &live.outline);
        let messages =
            message_pairs((&old.messages, &new.messages), &mut self.shelf.shapes, |_| false);
        let changes = field_pairs(old, new).chain(messages).flat_map(|pair| {
            let [mut old, new] =
                [pair.old, pair.new].map(|part| pair.place.read(part?, Policy::EXACT));
            old.iter_mut().for_each(|old| {
                old.change_text(&mut |text| self.shelf.source_of(slot).leeway.fill(text))
            });
            align::changes(&pair.place.pointer(), old.as_ref(), new.as_ref())
        });
        changes.collect()
    }

    fn ambiguous(&self, one: Slot, other: Slot) -> String {
        let (one, other) = (self.shelf.name(one), self.shelf.name(other));
        format!(
            "is ambiguous: it fits {one} and {other} equally well, and their replies differ. They differ only in \
             values that vary between runs. Make those values the same in every run, or name each with {}.",
            self.word(&Remedy::Set("NAME".into()))
        )
    }

    fn once(&self, slot: Slot) -> String {
        format!(
            "Each exchange is served once, unless you use {}. {}",
            self.word(&Remedy::Repeat),
            self.record_again(slot)
        )
    }

    fn record_again(&self, slot: Slot) -> String {
        if !self.incidents.is_empty() {
            return "It follows a fault, so change the tape only if it also misses without one."
                .into();
        }
        match self.shelf.source_of(slot).path.to_string_lossy().into_owned() {
            name if name.is_empty() => "Record the tape again.".into(),
            name => {
                format!("To record the tape again, use {}.", self.word(&Remedy::Rerecord(name)))
            }
        }
    }

    fn nothing_like(&self, live: &Call) -> String {
        if let [.., last] = self.shelf.on_route(&live.route) {
            let responses = count(self.shelf.on_route(&live.route).len(), "response");
            return format!("has used up its {responses}. {}", self.once(*last));
        }
        let calls = BTreeSet::from_iter(
            self.shelf.routes.keys().filter_map(|route| route.split('?').next()),
        );
        let named = Vec::from_iter(calls.into_iter().take(ROUTES));
        let named = if named.is_empty() { "no exchanges".into() } else { named.join(", ") };
        let advice = match Endpoint::of(&live.request.path) {
            Endpoint::Other => {
                format!(" A call to that path is recorded only with {}.", self.word(&Remedy::Also))
            }
            _ => String::new(),
        };
        format!("is not on the tape, which has {named}.{advice}")
    }
}
