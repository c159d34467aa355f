//! Serves a recorded exchange, with this run's values and faults.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use msgtape_protocol::{ApiError, Ending, Endpoint, Response};

use crate::call::Call;
use crate::convert::converted;
use crate::fault::{Plan, injected};
use crate::matching::Fit;
use crate::recovery::Incident;
use crate::shelf::Slot;
use crate::{Pace, Problem, ProblemKind, Replay};

/// Gives a changed response, or `None` if it has nothing to change.
pub(crate) type Edit<'a> = &'a dyn Fn(&Response) -> Option<Response>;

/// What to send to a client.
#[derive(Debug)]
#[non_exhaustive]
pub struct Playback {
    /// The response, as faults have left it.
    pub response: Arc<Response>,
    /// Silences, each before a byte of the body.
    pub stalls: Vec<(usize, Duration)>,
    /// The most bytes in one write.
    pub chunk_bytes: Option<usize>,
    /// Whether the recorded client gave up before any response, so that this one should be given
    /// the time to do so too.
    pub is_withheld: bool,
    /// Hand it to [`Replay::settle`] when the response has been sent, or the client has hung up.
    pub claim: Option<Claim>,
    /// What the request did wrong, the first time that it was done.
    pub problem: Option<Problem>,
}

/// The use of an exchange, which is given back if its client hangs up.
#[derive(Debug)]
pub struct Claim {
    slot: Slot,
    /// If the recorded client hung up, then hanging up is how this exchange is used.
    ends_in_abort: bool,
    /// What becomes of a stall if the client does not sit it out.
    stalled: Option<Box<Incident>>,
}

impl Playback {
    /// A response that is sent as it is.
    pub fn of(response: impl Into<Arc<Response>>) -> Self {
        Self {
            response: response.into(),
            stalls: Vec::new(),
            chunk_bytes: None,
            is_withheld: false,
            claim: None,
            problem: None,
        }
    }

    /// The answer to a request that is no call to the API.
    pub fn not_replayed() -> Self {
        let error = ApiError::for_status(404, "msgtape: only calls to the API are replayed");
        Self::final_error(Response::error(404, &error), None)
    }

    /// An error that the official SDKs do not retry.
    pub(crate) fn final_error(response: Response, problem: Option<Problem>) -> Self {
        Self { problem, ..Self::of(response.with_header("x-should-retry", "false")) }
    }
}

impl Replay {
    /// Ends a claim. It says whether the exchange was given back.
    pub fn settle(&mut self, claim: Claim, was_delivered: bool) -> bool {
        let is_kept = was_delivered || claim.ends_in_abort;
        self.ledger.settle(claim.slot, is_kept);
        self.settle_step(claim.slot, is_kept, claim.stalled.as_ref().map(|it| it.recovery.lost));
        if !is_kept {
            self.conversation.withdraw(claim.slot);
            self.incidents.extend(claim.stalled.map(|incident| *incident));
        }
        !is_kept
    }

    pub(crate) fn serve(&mut self, live: &Call, fit: &Fit, now: Timestamp) -> Playback {
        self.note_reaction(live, fit.slot, now);
        self.accept(live, fit);
        self.play(live, fit.slot, None, now)
    }

    /// Makes a fit hold for the rest of the run, and reports how the request differs.
    pub(crate) fn accept(&mut self, live: &Call, fit: &Fit) {
        let stored = &self.shelf.stored[fit.slot];
        let source = &mut self.shelf.sources[stored.source];
        let fresh = source.commit(fit, (&stored.call.outline, &live.outline));
        let facts =
            source.leeway.facts.iter().filter(|fact| !fresh.is_empty() && fact.has_changed());
        let labels = fresh.iter().flat_map(|part| &part.renamings).filter_map(|it| it.kind.label());
        facts
            .map(|fact| fact.label())
            .chain(labels)
            .for_each(|label| self.verdict.add_varied(label));
        for hunk in self.hunks(fresh.iter().flat_map(|part| &part.drift), live) {
            self.verdict.add_drift(hunk);
        }
        if fit.drift().next().is_some() {
            self.drifted.push((fit.slot, live.outline.clone()));
            self.keys.extend(self.secrets(live));
        }
        if !fit.is_exact && self.shelf.stored[fit.slot].call.is_known() {
            self.note_delivery(live, fit.slot);
        }
    }

    /// Plays an exchange, or for a client that has kept some of its reply, what `rest` makes of it.
    pub(crate) fn play(
        &mut self,
        live: &Call,
        slot: Slot,
        rest: Option<Edit>,
        now: Timestamp,
    ) -> Playback {
        self.verdict.requests += 1;
        self.verdict.served += 1;
        let number = self.shelf.stored[slot].number;
        let fired = self
            .traps
            .iter_mut()
            .find_map(|trap| Some((trap.fire_status(number)?, trap.fault.to_string())));
        if let Some(((status, wait), fault)) = fired {
            let incident =
                Incident::status(self.shelf.name(slot), slot, fault, live, wait.map(|it| now + it));
            self.incidents.push(incident);
            return Playback::of(self.status_fault(status, wait));
        }
        let whole = self.reply(live, slot, rest);
        self.first_replies.entry(number).or_insert_with(|| (slot, whole.clone()));
        let mut plan = Plan::new(whole.clone());
        plan.spring(&mut self.traps, number);
        self.conversation.served(slot, &live.request, &plan.response);
        let incident = plan
            .harm
            .as_ref()
            .map(|harm| Incident::broken(self.shelf.name(slot), slot, harm, live, &whole, &plan));
        let (stalled, incident) =
            if plan.is_only_stalled() { (incident, None) } else { (None, incident) };
        self.incidents.extend(incident);
        let is_withheld = self.shelf.stored[slot].was_unanswered;
        let claim = plan.lost_from.is_none().then(|| {
            self.ledger.claim(slot);
            let ends_in_abort = plan.response.ending == Ending::ClientAbort || is_withheld;
            Claim { slot, ends_in_abort, stalled: stalled.map(Box::new) }
        });
        let Plan { mut response, stalls, chunk_bytes, .. } = plan;
        // A script's own `retry-after` is kept, since the test is about that wait.
        let is_wait_written = self.shelf.is_step(slot)
            && ["retry-after", "retry-after-ms"]
                .iter()
                .any(|it| response.headers.get(it).is_some());
        if response.status >= 400 && self.options.pace == Pace::Instant && !is_wait_written {
            hasten_retry(Arc::make_mut(&mut response));
        }
        Playback { response, stalls, chunk_bytes, is_withheld, claim, problem: None }
    }

    /// The recorded reply, with this run's values and in the form that was asked for.
    pub(crate) fn reply(&mut self, live: &Call, slot: Slot, rest: Option<Edit>) -> Arc<Response> {
        let (stored, source) = (&self.shelf.stored[slot], self.shelf.source_of(slot));
        let mut response =
            stored.response.clone().expect("only exchanges with a response are chosen");
        let mut replace = |change: Edit| {
            change(&response).into_iter().for_each(|new| response = Arc::new(new));
        };
        replace(&|it| source.bindings.apply(&source.leeway, it));
        replace(&|it| source.bindings.redirect(&source.leeway, it));
        rest.into_iter().for_each(&mut replace);
        let is_as_recorded = stored.call.is_known() && stored.call.is_stream() == live.is_stream();
        if live.endpoint() == Endpoint::Messages && !is_as_recorded {
            replace(&|it| converted(it, live.is_stream()));
        }
        response
    }

    fn status_fault(&self, status: u16, wait: Option<Duration>) -> Response {
        let mut response = Response::error(status, &injected(ApiError::type_for_status(status)));
        let seconds = wait.map(|wait| wait.as_secs_f64().ceil()).or((status == 429).then_some(1.0));
        seconds
            .iter()
            .for_each(|seconds| response.headers.append("retry-after", &seconds.to_string()));
        match wait {
            Some(wait) if wait.subsec_nanos() > 0 => {
                response.headers.append("retry-after-ms", &wait.as_millis().to_string())
            }
            None if self.options.pace == Pace::Instant => hasten_retry(&mut response),
            _ => {}
        }
        response
    }

    /// Reports what matching overlooks, and yet changes what a call costs or can do.
    fn note_delivery(&mut self, live: &Call, slot: Slot) {
        let recorded = &self.shelf.stored[slot].call;
        let mut notes = Vec::new();
        if let Some([then, now]) = recorded.other_betas(live) {
            let message = format!(
                "was recorded with the betas [{}], and asked for with [{}]",
                then.join(","),
                now.join(",")
            );
            let is_problem = self.options.strict && then.iter().any(|beta| !now.contains(beta));
            notes.push((message, is_problem));
        }
        if self.shelf.shapes.has_breakpoint(&recorded.outline)
            && !self.shelf.shapes.has_breakpoint(&live.outline)
        {
            notes.push((
                "was recorded with cache breakpoints, and asked for with none".into(),
                false,
            ));
        }
        if recorded.is_stream() != live.is_stream() && self.incidents.is_empty() {
            let how = if live.is_stream() {
                "without streaming, and asked for with it"
            } else {
                "with streaming, and asked for without"
            };
            notes.push((format!("was recorded {how}"), false));
        }
        for (message, is_problem) in notes {
            if self.shown.insert(msgtape_protocol::outline::Id::of(&message), ()).is_none() {
                let message = self.hide(&format!("{} {message}", self.shelf.name(slot)), live);
                match is_problem {
                    true => {
                        self.verdict.add_problem(Problem::new(ProblemKind::DroppedBeta, &message))
                    }
                    false => self.verdict.add_note(message),
                }
            }
        }
    }
}

/// Asks the client not to sleep before it retries.
fn hasten_retry(response: &mut Response) {
    response.headers.remove("retry-after-ms");
    response.headers.append("retry-after-ms", "1");
}
