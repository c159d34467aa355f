//! Decides a request's fate. The first rung that has an answer gives it.

use jiff::Timestamp;
use msgtape_protocol::{Endpoint, Request};

use crate::call::{Call, is_probe};
use crate::matching::{Choice, Depth, Fit};
use crate::{Match, Playback, Replay};

impl Replay {
    /// The answer to a request that has arrived at `now`, with all its headers.
    ///
    /// It is `None` only if `may_wait`, and the exchange that the request needs is on its way to a
    /// client that may yet hang up. Then call it again after the next [`settle`](Self::settle).
    pub fn decide(
        &mut self,
        request: &Request,
        now: Timestamp,
        may_wait: bool,
    ) -> Option<Playback> {
        let live = self.read(request, now);
        let mode = self.options.matching;
        if self.is_incidental(&live) {
            return Some(self.pass_over(&live));
        }

        let mut fits = self.same_content(&live, now);
        fits.retain(|fit| fit.is_exact || mode > Match::Exact);

        // Refused: the API would not take it, whatever the tape has.
        if let Some(finding) = self.refusal(&live, &fits) {
            fits.retain(|fit| self.shelf.status(fit.slot) == Some(400));
            return Some(match self.shelf.choose(&fits, &live, &self.ledger, now) {
                Choice::One(recorded_refusal) => self.serve(&live, &recorded_refusal, now),
                _ => self.refuse(&live, &finding, now),
            });
        }

        // Exact, or Same and Varies.
        let mut choice = self.shelf.choose(&fits, &live, &self.ledger, now);
        if let Choice::One(fit) = &choice {
            return Some(self.serve(&live, fit, now));
        }
        if may_wait && fits.iter().any(|fit| self.ledger.is_in_flight(fit.slot)) {
            return None;
        }

        // A way of going on after a fault.
        if let Some(playback) = self.recover(&live, None, now) {
            return Some(playback);
        }

        // A step of a script.
        if may_wait && self.may_retry_a_step(&live) {
            return None;
        }
        if let Some(playback) = self.follow_script(&live, now) {
            return Some(playback);
        }

        // Drift, in what is without doubt the same step of the same conversation.
        if mode >= Match::Conversation && matches!(choice, Choice::None) {
            let steps = self.shelf.same_step(&live, &self.ledger, now);
            choice = self.shelf.choose(&steps, &live, &self.ledger, now);
            if let Choice::One(fit) = &choice {
                return Some(self.serve(&live, fit, now));
            }
        }

        // The next exchange: any under `order`, and otherwise one whose request was not kept.
        let next = self.next_in_order(&live, &choice, now);
        Some(match next {
            Some(fit) => self.serve(&live, &fit, now),
            None => self.miss(&live, &choice, &fits, now),
        })
    }

    fn read(&mut self, request: &Request, now: Timestamp) -> Call {
        self.shelf.sources.iter_mut().for_each(|source| source.forget_drift());
        let mut live = Call::new(request.clone(), &mut self.shelf.outliner);
        if !self.shelf.routes.contains_key(&live.route) {
            live.route = self.shelf.route_of(&live, now).unwrap_or(live.route);
        }
        live
    }

    /// Under `repeat`, the client may be run again and again, each time with values of its own.
    fn same_content(&mut self, live: &Call, now: Timestamp) -> Vec<Fit> {
        // Trying every exchange is slow. It is in vain once the run has failed, and where drift is allowed.
        let is_thorough = self.missed.is_empty() && self.options.matching < Match::Conversation;
        let fits = self.shelf.same_content(live, &self.ledger, is_thorough, now);
        let is_outdated = |fit: &Fit| fit.conflict.is_some() && self.ledger.is_used(fit.slot);
        if !self.options.repeat || fits.is_empty() || !fits.iter().all(is_outdated) {
            return fits;
        }
        for fit in fits {
            self.shelf.sources[self.shelf.stored[fit.slot].source].start_over();
        }
        self.shelf.same_content(live, &self.ledger, is_thorough, now)
    }

    fn next_in_order(&mut self, live: &Call, choice: &Choice, now: Timestamp) -> Option<Fit> {
        let takes_any = match choice {
            Choice::Ambiguous(..) => return None,
            // Its exchange was served to a request that drifted. Those that are left belong to others.
            Choice::Used(slot) if self.drifted.iter().any(|(given, _)| given == slot) => {
                return None;
            }
            _ => self.options.matching == Match::Order,
        };
        // One that could be its step comes first, so that parallel requests keep their answers.
        let mut steps =
            if takes_any { self.shelf.rivals(live, &self.ledger, now) } else { Vec::new() };
        steps.retain(|(fit, _)| !fit.is_other_step() && !self.ledger.is_used(fit.slot));
        let route = self.shelf.routes.get(&live.route)?;
        let others = if takes_any { &route.all } else { &route.without_request };
        let slots = steps.iter().map(|(fit, _)| fit.slot).chain(others.iter().copied());
        let usable =
            |&slot: &usize| self.ledger.can_serve(slot) && self.shelf.can_answer(slot, live);
        let slot = self.ledger.choose(slots.filter(usable))?;
        if !self.shelf.stored[slot].call.is_known() {
            return Some(Fit::blind(slot));
        }
        self.given_in_order.insert(slot);
        self.shelf.fit(slot, live, Depth::Whole, now)
    }

    /// No tape holds a token exchange or a probe, so neither can be a miss.
    fn is_incidental(&self, live: &Call) -> bool {
        !self.shelf.routes.contains_key(&live.route)
            && (is_probe(&live.request.method, &live.request.path)
                || live.endpoint() == Endpoint::OAuth)
    }

    fn pass_over(&mut self, live: &Call) -> Playback {
        if live.endpoint() != Endpoint::OAuth {
            let note = format!("{} is no call to the API, and got a 404", live.route);
            let note = self.hide(&note, live);
            self.verdict.add_note(note);
        }
        Playback::not_replayed()
    }
}
