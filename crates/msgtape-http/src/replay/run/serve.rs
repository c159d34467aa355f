//! Serves a recorded exchange, with this run's vars and faults.

use std::borrow::Cow;
use std::time::Duration;

use msgtape_protocol::{ApiError, Ending};
use msgtape_tape::matching::{Query, Slot};

use super::unanswered::is_silence;
use super::{Answer, Run, Shared, State};
use crate::replay::fault::{Plan, injected};
use crate::replay::lock;
use crate::replay::miss::exchange_name;
use crate::server::{Delivery, PATIENCE, Request, Response};

/// How close a request is to the one recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    Exact,
    Similar,
}

impl Run {
    /// Serves the next of `candidates`, unless all are used up.
    pub(super) fn serve(
        &self,
        request: &Request,
        query: &Query<'_>,
        candidates: impl Iterator<Item = Slot>,
        likeness: Likeness,
    ) -> Option<Answer> {
        let Shared { matcher, options, .. } = &*self.0;
        let mut state = lock(&self.0.state);
        let slot = state.ledger.choose(candidates)?;
        let exchange = matcher.exchange(slot);
        let mut plan = Plan::new(exchange.response.as_ref()?);
        state.verdict.requests += 1;
        state.verdict.served += 1;
        if let Some(status) =
            state.traps.iter_mut().find_map(|trap| trap.fire_status(exchange.number))
        {
            return Some(Answer(options.pace.hasten_retry(status_fault(status)), Duration::ZERO));
        }
        self.note_betas(&mut state, query, slot);
        self.put_in_vars(&mut state, query, slot, likeness, &mut plan);
        plan.spring(&mut state.traps, exchange.number);
        let claim = plan.lost_from.is_none().then(|| self.claim(&mut state, slot, &plan));
        drop(state);

        // An equal request is read from the tape, so that no client's body stays in memory.
        let recorded = exchange.request.body.as_ref().filter(|_| likeness == Likeness::Exact);
        let answered = recorded.map_or_else(|| request.body.clone(), |body| body.bytes());
        let mut history = lock(&self.0.history);
        history.note(slot, answered, &plan.response);
        if let Some((call_id, recorded)) = plan.replaced_advice.take() {
            history.replace_advice(&matcher.tapes()[matcher.tape_of(slot)], call_id, &recorded);
        }
        drop(history);

        let response = options.pace.play(&plan).on_delivery(move |delivery| {
            if let Some(claim) = claim {
                claim(delivery);
            }
        });
        let wait = options.pace.scale(plan.response.headers_at);
        Some(Answer(response, if is_silence(&plan.response) { PATIENCE } else { wait }))
    }

    /// Uses up the exchange, and returns what gives it back if the client hangs up.
    fn claim(
        &self,
        state: &mut State,
        slot: Slot,
        plan: &Plan<'_>,
    ) -> impl FnOnce(Delivery) + use<> {
        state.ledger.claim(slot);
        // If the recorded client hung up, then hanging up is how this exchange is used.
        let ends_in_abort =
            plan.response.ending == Ending::ClientAbort || is_silence(&plan.response);
        let shared = self.0.clone();
        move |delivery| {
            let kept = delivery == Delivery::Full || ends_in_abort;
            if !kept {
                lock(&shared.history).withdraw(slot);
            }
            lock(&shared.state).ledger.settle(slot, kept);
            if !kept {
                shared.released.notify_waiters();
            }
        }
    }

    fn put_in_vars(
        &self,
        state: &mut State,
        query: &Query<'_>,
        slot: Slot,
        likeness: Likeness,
        plan: &mut Plan<'_>,
    ) {
        // Values last for the run, since a request that continues a thread does not repeat them.
        let bindings = state.bindings.entry(self.0.matcher.tape_of(slot)).or_default();
        if likeness == Likeness::Similar || !bindings.is_empty() {
            query.bind(slot, bindings);
        }
        if !bindings.is_empty()
            && let Some(rewritten) = bindings.apply(&plan.response)
        {
            plan.response = Cow::Owned(rewritten);
        }
    }

    fn note_betas(&self, state: &mut State, query: &Query<'_>, slot: Slot) {
        if let Some((recorded, sent)) = query.other_betas(slot) {
            let (name, recorded, sent) =
                (exchange_name(&self.0.matcher, slot), recorded.join(","), sent.join(","));
            let note = format!(
                "{name} was recorded with the betas [{recorded}], and asked for with [{sent}]"
            );
            state.verdict.add_note(query.redact(&note));
        }
    }
}

fn status_fault(status: u16) -> Response {
    let response = Response::api_error(status, &injected(ApiError::type_for_status(status)));
    if status == 429 { response.with_header("retry-after", "1") } else { response }
}
