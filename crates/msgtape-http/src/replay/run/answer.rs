//! Decides a request's fate: exact, refused, equivalent or a miss, in that order.

use std::time::Duration;

use msgtape_rules::{Finding, first_refusal};
use msgtape_tape::Endpoint;
use msgtape_tape::matching::{Query, Sent, Slot};

use super::serve::Likeness;
use super::{Answer, Run};
use crate::replay::{Match, Problem, ProblemKind, lock, miss};
use crate::server::{Request, Response};

/// Clients fall back on a 404, retry a 409 and repair a 400, and none of that would help.
const MISS_STATUS: u16 = 422;

/// Which rules a request is held to.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    History,
    All,
}

impl Run {
    /// `None` if `may_wait`, and the exchange that the request needs may yet be given back.
    pub(super) fn decide(&self, request: &Request, may_wait: bool) -> Option<Answer> {
        let headers = request.headers.iter();
        let headers: Vec<_> = headers
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
            .collect();
        let (method, target) = (request.method.as_str(), request.target());
        let sent = Sent { method, target, headers: &headers, body: &request.body };
        let as_sent = self.0.matcher.query(sent.clone());
        let restored = lock(&self.0.history).with_recorded_advice(&request.body);
        let restored = restored
            .as_ref()
            .map(|body| self.0.matcher.query(Sent { body: body.as_bytes(), ..sent }));
        let query = restored.as_ref().unwrap_or(&as_sent);

        // After an advisor fault, it is the recorded request that sends back what was not served.
        let is_altered =
            restored.is_some() && self.refusal(&sent, &as_sent, Scope::History).is_some();
        let likeness = if restored.is_some() { Likeness::Similar } else { Likeness::Exact };
        if !is_altered && let Some(answer) = self.serve(request, query, query.exact(), likeness) {
            return Some(answer);
        }
        if is_incidental(request) && query.in_order().next().is_none() {
            return Some(self.pass_over(request, query));
        }
        if may_wait && !is_altered && self.is_worth_waiting(query) {
            return None;
        }
        // A request that the API once accepted is valid, even when its exchange is used up.
        let was_accepted = !is_altered && query.exact().any(|slot| !self.is_refusal(slot));
        let refusal = if was_accepted { None } else { self.refusal(&sent, &as_sent, Scope::All) };
        Some(match refusal {
            Some(finding) => self.refuse(request, query, &finding),
            None => self.serve_similar(request, query).unwrap_or_else(|| self.miss(query)),
        })
    }

    fn serve_similar(&self, request: &Request, query: &Query<'_>) -> Option<Answer> {
        let serve = |candidates: &mut dyn Iterator<Item = Slot>| {
            self.serve(request, query, candidates, Likeness::Similar)
        };
        if self.0.options.matching == Match::Order {
            return serve(&mut query.in_order());
        }
        // An equal request's exchange may have been given back since it was looked for.
        serve(&mut query.exact())
            .or_else(|| {
                serve(&mut query.equivalent().filter(|&slot| query.other_betas(slot).is_none()))
            })
            .or_else(|| serve(&mut query.equivalent()))
            .or_else(|| serve(&mut query.without_request()))
    }

    /// The exchanges that may answer a valid request which equals none.
    fn similar<'a>(&self, query: &'a Query<'_>) -> Box<dyn Iterator<Item = Slot> + 'a> {
        match self.0.options.matching {
            Match::Content => Box::new(query.equivalent().chain(query.without_request())),
            Match::Order => Box::new(query.in_order()),
        }
    }

    fn is_refusal(&self, slot: Slot) -> bool {
        let response = self.0.matcher.exchange(slot).response.as_ref();
        response.is_some_and(|response| response.status == 400)
    }

    /// Whether no exchange is left for the request, but one is on its way to a client.
    fn is_worth_waiting(&self, query: &Query<'_>) -> bool {
        let candidates: Vec<_> = query.exact().chain(self.similar(query)).collect();
        let ledger = &lock(&self.0.state).ledger;
        candidates.iter().any(|&slot| ledger.is_in_flight(slot))
            && ledger.choose(candidates.into_iter()).is_none()
    }

    /// The first fault for which the API would refuse the request.
    fn refusal(&self, sent: &Sent<'_>, query: &Query<'_>, scope: Scope) -> Option<Finding> {
        if !Endpoint::of_call(sent.method, sent.target).takes_messages() {
            return None;
        }
        let judge = |body: &[u8], scope| {
            let mut findings = lock(&self.0.history).judge(&msgtape_protocol::Request {
                method: sent.method.into(),
                path: sent.target.into(),
                headers: Some(sent.headers.iter().copied().collect()),
                body: Some(body.to_vec().into()),
                ..Default::default()
            });
            findings.retain(|finding| scope == Scope::All || finding.is_against_served);
            first_refusal(&findings).map(|(finding, _)| finding.clone())
        };
        let finding = judge(sent.body, scope)?;
        // A history saved from the live API has signatures that the tape holds only redacted.
        let redacted = query.redacted().filter(|_| finding.is_against_served);
        let stands = |redacted: &str| judge(redacted.as_bytes(), Scope::History).is_some();
        redacted.is_none_or(stands).then_some(finding)
    }

    fn refuse(&self, request: &Request, query: &Query<'_>, finding: &Finding) -> Answer {
        // A refusal that the tape has too is part of the recording.
        let recorded = self.similar(query).filter(|&slot| self.is_refusal(slot));
        if let Some(answer) = self.serve(request, query, recorded, Likeness::Similar) {
            return answer;
        }
        let refusal = finding.refusal.as_ref().expect("the finding was chosen for its refusal");
        let message = format!("{} got a {}: {finding}", query.route(), refusal.status);
        let response = Response::api_error(refusal.status, &refusal.error);
        self.fail(Problem::new(ProblemKind::Refusal, &query.redact(&message)), response)
    }

    fn miss(&self, query: &Query<'_>) -> Answer {
        let ledger = lock(&self.0.state).ledger.clone();
        let message = miss::explain(&self.0.matcher, query, |slot| ledger.is_used(slot));
        let problem = Problem::new(ProblemKind::Miss, &message);
        let response = Response::error(MISS_STATUS, format!("msgtape: {}", problem.message));
        self.fail(problem, response)
    }

    fn fail(&self, problem: Problem, response: Response) -> Answer {
        if let Some(tell) = self.0.options.on_problem {
            tell(&problem);
        }
        let verdict = &mut lock(&self.0.state).verdict;
        verdict.requests += 1;
        verdict.add_problem(problem);
        Answer(response.without_retry(), Duration::ZERO)
    }

    fn pass_over(&self, request: &Request, query: &Query<'_>) -> Answer {
        if Endpoint::of(request.target()) != Endpoint::OAuth {
            let note = format!("{} is no call to the API, and got a 404", query.route());
            lock(&self.0.state).verdict.add_note(note);
        }
        Answer(not_replayed(), Duration::ZERO)
    }
}

/// No tape holds a token exchange or a probe, so neither can be a miss.
fn is_incidental(request: &Request) -> bool {
    is_probe(request) || Endpoint::of(request.target()) == Endpoint::OAuth
}

/// Whether a request, such as `HEAD /`, only asks if the server is there.
pub fn is_probe(request: &Request) -> bool {
    request.method.is_safe() && !request.uri.path().contains("/v1/")
}

pub fn not_replayed() -> Response {
    Response::error(404, "msgtape: only calls to the API are replayed").without_retry()
}
