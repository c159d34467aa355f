//! Plays on after a fault, with any legal recovery, and notes which one the client chose.

mod fresh;
mod report;
mod rest;
mod sequel;

use jiff::{SignedDuration, Timestamp};
use msgtape_protocol::{BlockKind, Reply, Response};

pub use report::{Loss, Reaction, Recovery};
use sequel::Sequel;

use crate::call::Call;
use crate::fault::Plan;
use crate::shelf::Slot;
use crate::{Playback, Problem, ProblemKind, Replay};

/// A client's timer may end this much early.
const TIMER_SLACK: SignedDuration = SignedDuration::from_millis(20);

/// A reply that a fault harmed, and what the client did about it.
#[derive(Debug)]
pub(crate) struct Incident {
    pub recovery: Recovery,
    pub slot: Slot,
    /// The request that got it.
    pub asked: Call,
    /// The ids of the calls whose input never ended.
    broken_calls: Vec<String>,
    /// When the client was told to come back.
    not_before: Option<Timestamp>,
    /// The top-level fields that the recovery changed, such as `model`.
    changed_fields: Vec<String>,
    /// Whether the history from here on may hold messages that the tape does not.
    is_detour: bool,
}

impl Incident {
    /// An error status in place of the reply.
    pub fn status(
        exchange: String,
        slot: Slot,
        fault: String,
        asked: &Call,
        not_before: Option<Timestamp>,
    ) -> Self {
        let recovery = Recovery {
            fault,
            exchange,
            lost: Loss::Reply,
            served: "an error status".into(),
            reaction: Reaction::None,
            next: None,
        };
        Self {
            recovery,
            slot,
            asked: asked.clone(),
            broken_calls: Vec::new(),
            not_before,
            changed_fields: Vec::new(),
            is_detour: false,
        }
    }

    /// A reply that `plan` has broken off, stalled or changed the advice of.
    pub fn broken(
        exchange: String,
        slot: Slot,
        fault: &str,
        asked: &Call,
        whole: &Response,
        plan: &Plan,
    ) -> Self {
        let (whole, seen) = (whole.reply(), plan.before_harm().reply());
        let is_broken = |(at, block): &(usize, &msgtape_protocol::Block)| {
            let input = |block: &msgtape_protocol::Block| block.fields.get("input").cloned();
            block.kind == BlockKind::ToolUse
                && !block.finished
                && whole.message.content.get(*at).map(input) != Some(input(block))
        };
        let broken = seen.message.content.iter().enumerate().filter(is_broken);
        let mut incident = Self::status(exchange, slot, fault.into(), asked, None);
        incident.broken_calls =
            broken.filter_map(|(_, block)| block.call_id().map(String::from)).collect();
        incident.recovery.lost = loss(&whole, &seen, plan);
        incident.recovery.served = report::served(&seen.message);
        incident
    }

    fn is_open(&self) -> bool {
        self.recovery.reaction == Reaction::None
    }
}

fn loss(whole: &Reply, seen: &Reply, plan: &Plan) -> Loss {
    let is_all_there = seen.message.content.len() == whole.message.content.len()
        && seen.message.content.iter().all(|it| it.finished);
    match seen.round.stop_reason {
        _ if plan.lost_from.is_none() && !plan.is_only_stalled() => Loss::Advice,
        Some(_) if is_all_there => Loss::MessageStop,
        None if is_all_there && !whole.message.content.is_empty() => Loss::StopReason,
        _ => Loss::Content,
    }
}

impl Replay {
    /// Serves a request that goes on from a harmed reply, and that the tape does not have as it is.
    /// A script's reply is served again only as the `step` that its player has chosen.
    pub(crate) fn recover(
        &mut self,
        live: &Call,
        step: Option<Slot>,
        now: Timestamp,
    ) -> Option<Playback> {
        let related = (0..self.incidents.len()).filter_map(|nth| {
            let slot = self.incidents[nth].slot;
            (self.shelf.is_step(slot).then_some(slot) == step).then_some(())?;
            Some((nth, self.sequel(nth, live, now)?))
        });
        let related = Vec::from_iter(related);
        let (nth, sequel) = related.last()?;
        if let Some(fit) = self.later_step(&related, live, now) {
            self.note_reaction(live, fit.slot, now);
            self.incidents[*nth].is_detour |=
                self.incidents[*nth].recovery.lost != Loss::Advice && !self.was_retried(*nth);
            self.accept(live, &fit);
            let incidents = || related.iter().map(|(nth, _)| &self.incidents[*nth]);
            let has_leftovers =
                incidents().any(|it| it.is_detour || it.recovery.lost == Loss::Advice);
            let fields = Vec::from_iter(incidents().flat_map(|it| it.changed_fields.clone()));
            self.keep_recovery_off_tape(&fit, has_leftovers, &fields);
            return Some(self.play(live, fit.slot, None, now));
        }
        let slot = self.incidents[*nth].slot;
        if self.ledger.is_used(slot) && !self.ledger.can_serve(slot)
            || !self.incidents[*nth].is_open()
        {
            return None;
        }
        // A client that has run every call has gone on, and the tape does not have what it sent.
        if sequel.has_gone_on(&self.incidents[*nth]) {
            return None;
        }
        self.react(*nth, sequel, live, false, now);
        self.reissue(*nth, &sequel.kept_server_calls());
        let originals = self.shelf.source_of(slot).bindings.originals.clone();
        Some(self.play(live, slot, Some(&|reply| sequel.rest_of(reply, &originals)), now))
    }

    /// Notes what a request that `slot` is about to answer means for the replies that were harmed.
    pub(crate) fn note_reaction(&mut self, live: &Call, slot: Slot, now: Timestamp) {
        for nth in 0..self.incidents.len() {
            let incident = &self.incidents[nth];
            if !incident.is_open() && incident.broken_calls.is_empty() {
                continue;
            }
            let (harmed, was_open) = (incident.slot, incident.is_open());
            let Some(sequel) = self.sequel(nth, live, now) else { continue };
            // The tape may hold a call to the fallback model, as an exchange of its own.
            if harmed == slot || sequel.has_more_messages() || sequel.has_other_model() {
                self.react(nth, &sequel, live, sequel.has_more_messages() && harmed != slot, now);
            }
            if was_open && harmed == slot && !sequel.has_more_messages() {
                self.reissue(nth, &[]);
            }
        }
    }

    /// Notes a request that was refused or missed, if it may be the client's answer to a fault.
    pub(crate) fn note_failure(&mut self, live: &Call, reaction: Reaction, now: Timestamp) {
        let Some(nth) = self.incidents.len().checked_sub(1) else { return };
        let (was_open, sequel) = (self.incidents[nth].is_open(), self.sequel(nth, live, now));
        sequel.iter().for_each(|sequel| self.react(nth, sequel, live, false, now));
        let recovery = &mut self.incidents[nth].recovery;
        let is_worse =
            reaction == Reaction::InvalidHistory || recovery.reaction != Reaction::RanBrokenCall;
        if was_open && is_worse {
            recovery.reaction = reaction;
        }
    }

    fn was_retried(&self, nth: usize) -> bool {
        matches!(
            self.incidents[nth].recovery.reaction,
            Reaction::Retried | Reaction::RetriedWithoutStreaming | Reaction::FellBack
        )
    }

    fn react(&mut self, nth: usize, sequel: &Sequel, live: &Call, went_on: bool, now: Timestamp) {
        let next = self.describe(sequel, live);
        let incident = &mut self.incidents[nth];
        let Recovery { fault, exchange, .. } = &incident.recovery;
        let result = incident.broken_calls.iter().find_map(|id| Some((id, sequel.result_for(id)?)));
        let early =
            incident.not_before.filter(|_| incident.is_open()).map(|time| time.duration_since(now));
        let (reaction, problem) = match (result, early) {
            (Some((id, true)), _) => {
                let message = format!(
                    "after {fault} in {exchange}, the client sent a result for {id}, a call whose input never ended"
                );
                (Reaction::RanBrokenCall, Some(Problem::new(ProblemKind::RanBrokenCall, &message)))
            }
            _ if !incident.is_open() => return,
            // Each model has rate limits of its own.
            (_, Some(early)) if early > TIMER_SLACK && !sequel.has_other_model() => {
                let message = format!(
                    "after {fault} in {exchange}, the client came back {} ms before retry-after allowed",
                    early.as_millis()
                );
                (
                    Reaction::IgnoredRetryAfter,
                    Some(Problem::new(ProblemKind::IgnoredRetryAfter, &message)),
                )
            }
            (Some(_), _) => (Reaction::AnsweredWithError, None),
            _ if sequel.blocks("user").any(|it| it.text("tool_use_id").is_some()) => {
                (Reaction::AnsweredWholeCalls, None)
            }
            _ if went_on => (Reaction::WentOn, None),
            _ if sequel.has_additions() => (Reaction::Resumed, None),
            _ if sequel.has_other_model() => (Reaction::FellBack, None),
            _ if incident.asked.is_stream() && !live.is_stream() => {
                (Reaction::RetriedWithoutStreaming, None)
            }
            _ => (Reaction::Retried, None),
        };
        if problem.is_some() {
            incident.broken_calls.clear();
        }
        (incident.recovery.reaction, incident.recovery.next) = (reaction, Some(next));
        incident.is_detour |= sequel.has_additions() && !went_on;
        if went_on {
            self.ledger.mark_used(incident.slot);
        } else {
            incident.changed_fields.clone_from(&sequel.changed_fields);
        }
        problem.into_iter().for_each(|problem| self.verdict.add_problem(problem));
    }
}
