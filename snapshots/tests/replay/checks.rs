//! What must hold of a fixture, whatever its snapshot says.

use libtest_mimic::Failed;
use msgtape_driver::Progress;
use msgtape_driver::scenario::{Expectations, Scenario};
use msgtape_protocol::Request;
use msgtape_rules::{Body, Conversation, Finding, RequestContext};
use msgtape_tape::Tape;

/// The expected events come, the tape is used up, and the rules find no error in what is built.
pub fn scenario(scenario: &Scenario, tape: &Tape) -> Result<(), Failed> {
    let mut expectations = Expectations::new(&scenario.expect);
    let mut requests = Vec::new();
    msgtape_driver::play(scenario, tape, |report| {
        expectations.observe(report);
        if let Progress::Request(request) = report {
            requests.push(request.clone());
        }
    })?;
    expectations.verdict()?;
    let (built, recorded) = (requests.len(), tape.exchanges.len());
    if built != recorded {
        return Err(format!("{built} requests were built, but the tape has {recorded}").into());
    }
    let catalog = scenario.catalog();
    requests.iter().try_for_each(|request| {
        let head = Request { headers: Some(request.headers().collect()), ..Request::default() };
        let context = RequestContext::recorded(&head).with_catalog(&catalog);
        no_request_error(&msgtape_rules::check_request_body(request.body().as_bytes(), &context))
    })
}

/// A fault that the recorded 400 confirms is no error, so a fixture may exist to show one.
pub fn recorded_requests(tape: &Tape) -> Result<(), Failed> {
    let mut conversation = Conversation::default();
    tape.exchanges
        .iter()
        .try_for_each(|exchange| no_request_error(&conversation.check_exchange(exchange)))
}

fn no_request_error(findings: &[Finding]) -> Result<(), Failed> {
    match findings.iter().find(|finding| finding.is_error() && finding.at.body == Body::Request) {
        Some(error) => Err(format!("a request breaks {}: {}", error.rule.id, error.message).into()),
        None => Ok(()),
    }
}
