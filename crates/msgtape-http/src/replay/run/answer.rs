//! Decides a request's fate: exact, refused, equivalent or a miss, in that order.

use std::time::Duration;

use msgtape_protocol::Catalog;
use msgtape_protocol::json::{Document, Json};
use msgtape_rules::{
    Finding, Headers, RequestContext, check_request, check_request_body, first_refusal,
};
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
        // A request that the API once accepted is valid, even when its exchange is used up.
        let was_accepted = !is_altered && query.exact().any(|slot| !self.is_refusal(slot));
        if !was_accepted && let Some(finding) = self.refusal(&sent, &as_sent, Scope::All) {
            // A refusal that the tape has too is part of the recording.
            let recorded = self.similar(query).filter(|&slot| self.is_refusal(slot));
            let recorded = self.serve(request, query, recorded, Likeness::Similar);
            return Some(recorded.unwrap_or_else(|| self.refuse(query, &finding)));
        }
        let similar = || self.similar(query).chain(query.without_request());
        let preferred = query.equivalent().filter(|&slot| query.other_betas(slot).is_none());
        let preferred = preferred.filter(|_| self.0.options.matching == Match::Content);
        self.serve(request, query, preferred, Likeness::Similar)
            .or_else(|| self.serve(request, query, similar(), Likeness::Similar))
            .or_else(|| {
                let must_wait = may_wait && self.may_be_given_back(query.exact().chain(similar()));
                (!must_wait).then(|| self.miss(query))
            })
    }

    fn similar<'a>(&self, query: &'a Query<'_>) -> Box<dyn Iterator<Item = Slot> + 'a> {
        match self.0.options.matching {
            Match::Content => Box::new(query.equivalent()),
            Match::Order => Box::new(query.in_order()),
        }
    }

    fn is_refusal(&self, slot: Slot) -> bool {
        self.0
            .matcher
            .exchange(slot)
            .response
            .as_ref()
            .is_some_and(|response| response.status == 400)
    }

    /// Whether a candidate is on its way to a client, or was given back a moment ago.
    fn may_be_given_back(&self, mut candidates: impl Iterator<Item = Slot>) -> bool {
        let state = lock(&self.0.state);
        candidates.any(|slot| state.ledger.is_in_flight(slot) || !state.ledger.is_used(slot))
    }

    /// The first fault for which the API would refuse the request.
    fn refusal(&self, sent: &Sent<'_>, query: &Query<'_>, scope: Scope) -> Option<Finding> {
        let context = RequestContext {
            endpoint: msgtape_rules::Endpoint::of(sent.method, sent.target),
            headers: &Headers::live(sent.headers.iter().copied()),
            catalog: self.0.options.catalog.unwrap_or_else(Catalog::builtin),
        };
        let first =
            |findings: Vec<Finding>| first_refusal(&findings).map(|(finding, _)| finding.clone());
        if context.endpoint == msgtape_rules::Endpoint::Other {
            return None;
        }
        let Some(request) = query.json() else {
            return first(check_request_body(sent.body, &context));
        };
        if scope == Scope::All
            && let Some(finding) = first(check_request(request, &context))
        {
            return Some(finding);
        }
        let judge = |request: Json<'_>| first(lock(&self.0.history).judge(request, &context));
        let finding = judge(request)?;
        // A history saved from the live API has signatures that the tape holds only redacted.
        let redacted = query.redacted().and_then(|text| Document::parse(text).ok());
        redacted.is_none_or(|redacted| judge(redacted.root()).is_some()).then_some(finding)
    }

    fn refuse(&self, query: &Query<'_>, finding: &Finding) -> Answer {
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
