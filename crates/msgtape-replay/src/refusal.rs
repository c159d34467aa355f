//! Requests that the API would refuse.

use jiff::Timestamp;
use msgtape_protocol::{Headers, Request, Response};
use msgtape_rules::{Body, Finding, first_refusal};
use msgtape_tape::Origin;
use msgtape_tape::redact::Redactor;

use crate::call::Call;
use crate::matching::Fit;
use crate::{Playback, Problem, ProblemKind, Reaction, Replay};

impl Replay {
    /// The first fault for which the API would refuse the request.
    pub(crate) fn refusal(&mut self, live: &Call, fits: &[Fit]) -> Option<Finding> {
        // The recording shows what the API makes of an equal request. Only what a tape does not hold
        // is left to judge: the key, and after a fault, what this client was really served.
        let equal = fits.iter().find(|fit| {
            fit.is_exact
                && (self.shelf.status(fit.slot) != Some(400) || self.ledger.can_serve(fit.slot))
        });
        let lacks_header = equal.is_some_and(|fit| self.lacks_recorded_header(live, fit));
        // Once its exchanges are used up, a repeated request may be invalid: it could continue a thread twice.
        let is_spent =
            |fit: &Fit| !self.ledger.can_serve(fit.slot) && !self.ledger.is_in_flight(fit.slot);
        let is_off_record = !self.incidents.is_empty() || fits.iter().all(is_spent);
        if !live.endpoint().takes_messages()
            && live.endpoint() != msgtape_protocol::Endpoint::Batches
        {
            return None;
        }
        if equal.is_some() && !lacks_header && !is_off_record {
            return None;
        }
        let counts = |finding: &Finding| {
            equal.is_none()
                || (lacks_header && finding.at.body == Body::Headers)
                || (is_off_record && finding.is_against_served)
        };
        let finding = self.first_refusal(&live.request, counts)?;
        let body =
            live.request.body.as_ref().filter(|_| finding.is_against_served).map(|it| it.bytes());
        let Some(body) = body else { return Some(finding) };
        // A history that was saved from the live API has signatures that the tape holds only redacted.
        let body = String::from_utf8_lossy(&body);
        match Redactor::default().hide_json(&body) {
            std::borrow::Cow::Owned(redacted) => {
                let request = Request { body: Some(redacted.into()), ..live.request.clone() };
                self.first_refusal(&request, counts).map(|_| finding)
            }
            std::borrow::Cow::Borrowed(_) => Some(finding),
        }
    }

    pub(crate) fn refuse(&mut self, live: &Call, finding: &Finding, now: Timestamp) -> Playback {
        let refusal = finding.refusal.as_ref().expect("the finding was chosen for its refusal");
        let message = format!("{} got a {}: {finding}", live.route, refusal.status);
        let problem = Problem {
            rule: Some(finding.rule.id),
            ..Problem::new(ProblemKind::Refusal, &self.hide(&message, live))
        };
        self.note_failure(live, Reaction::InvalidHistory, now);
        self.verdict.requests += 1;
        if !self.verdict.problems.contains(&problem) {
            self.verdict.add_problem(problem.clone());
        }
        Playback::final_error(Response::error(refusal.status, &refusal.error), Some(problem))
    }

    fn first_refusal(
        &mut self,
        request: &Request,
        counts: impl Fn(&Finding) -> bool,
    ) -> Option<Finding> {
        let mut findings = self.conversation.judge(request);
        findings.retain(counts);
        first_refusal(&findings).map(|(finding, _)| finding.clone())
    }

    fn lacks_recorded_header(&self, live: &Call, fit: &Fit) -> bool {
        let (recorded, manifest) =
            (&self.shelf.stored[fit.slot].call, &self.shelf.source_of(fit.slot).manifest);
        let lacks_version = live.header("anthropic-version").is_none();
        let lacks_key = Headers::KEYS.iter().all(|name| live.header(name).is_none());
        // A version 1 tape does not say whether there was a key, and a local server needs none.
        let may_be_keyless = manifest.origin == Some(Origin::Recorded)
            && manifest.seconds.is_none()
            && manifest.source.as_ref().is_some_and(|source| source.starts_with("http:"));
        let had_key = recorded.header(Headers::KEYLESS).is_none() && !may_be_keyless;
        recorded.header("anthropic-version").is_some()
            && self.shelf.status(fit.slot) != Some(401)
            && (lacks_version || (lacks_key && had_key))
    }
}
