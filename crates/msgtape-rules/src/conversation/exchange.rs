//! Every rule, on one exchange of a tape.

use std::collections::HashSet;
use std::sync::Arc;

use msgtape_protocol::ApiError;

use super::served::Reader;
use super::{Conversation, threads};
use crate::request::{self, Request};
use crate::{Asked, Endpoint, Finding, RequestContext, Response, Severity, response};

/// A request and its response, either of which a tape may lack.
#[derive(Debug, Clone, Copy)]
pub struct Exchange<'a> {
    /// The number by which later findings refer to it.
    pub number: usize,
    /// The request's surroundings.
    pub context: RequestContext<'a>,
    /// The request's body.
    pub request: Option<&'a [u8]>,
    /// The response.
    pub response: Option<Response<'a>>,
}

impl Conversation {
    /// Runs every rule on the next exchange of a tape, and records it. A fault in the request that
    /// the recorded refusal confirms is a note: the tape is there to show it.
    pub fn check_exchange(&mut self, exchange: Exchange<'_>) -> Vec<Finding> {
        let Exchange { number, context, .. } = exchange;
        let (document, mut findings) =
            match exchange.request.map(|body| request::parse(body, &context)) {
                Some(Ok(document)) => (Some(document), Vec::new()),
                Some(Err(findings)) => (None, findings),
                None => (None, Vec::new()),
            };
        let request = document.as_ref().map(|document| Request::new(document.root(), &context));
        if let Some(request) = &request {
            findings = request::check(request);
            let mut judged = self.judge_view(request);
            // A malformed block also differs from the one that was served.
            judged.retain(|later| {
                !findings.iter().any(|first| first.is_error() && overlap(first, later))
            });
            findings.extend(judged);
        }
        let Some(response) = exchange.response else { return findings };
        note_confirmed(&mut findings, response);
        let asked = request.as_ref().map_or(Asked::unknown(context.endpoint), |it| self.asked(it));
        let mut reader = Reader::default();
        findings.extend(response::check_with(response, &asked, &mut reader));
        if context.endpoint == Endpoint::Messages {
            self.record(number, Arc::new(reader.finish(request.as_ref())));
        }
        findings
    }

    fn asked(&self, request: &Request<'_>) -> Asked {
        let mut asked = Asked::of(request);
        // A call can stay pending over several responses, so an empty list would prove nothing.
        if let Some(origin) =
            threads::continued(self, request).filter(|it| !it.served.pending.is_empty())
        {
            asked.pending = Some(origin.served.pending.clone());
        }
        asked
    }
}

fn overlap(a: &Finding, b: &Finding) -> bool {
    a.at.span.start < b.at.span.end && b.at.span.start < a.at.span.end && !a.at.label.is_empty()
}

fn note_confirmed(findings: &mut [Finding], response: Response<'_>) {
    if findings.is_empty() || !response.is_failure() {
        return;
    }
    let Some(recorded) = ApiError::from_body(response.body) else { return };
    let confirms = |finding: &&Finding| {
        finding.refusal.as_ref().is_some_and(|refusal| {
            Some(refusal.status) == response.status
                && says_the_same(&refusal.error.message, &recorded.message)
        })
    };
    // The API names only the first place, so it confirms the same fault in others too.
    let confirmed: Vec<_> = findings.iter().filter(confirms).map(|finding| finding.rule).collect();
    for finding in findings.iter_mut().filter(|finding| confirmed.contains(&finding.rule)) {
        finding.severity = Severity::Note;
    }
}

/// The API's wording drifts, so texts count as the same if the shorter shares most of its words.
fn says_the_same(ours: &str, recorded: &str) -> bool {
    let words = |text| -> HashSet<&str> {
        // Nearly every path has these, so they tell nothing.
        let is_telling = |word: &&str| word.len() > 2 && !matches!(*word, "messages" | "content");
        str::split(text, |it: char| !it.is_alphabetic() && it != '_').filter(is_telling).collect()
    };
    let (ours, recorded) = (words(ours), words(recorded));
    let shared = ours.intersection(&recorded).count();
    shared > 0 && shared * 3 >= ours.len().min(recorded.len()) * 2
}
