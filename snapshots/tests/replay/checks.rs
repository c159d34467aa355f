//! What must hold of a fixture, whatever its snapshot says.

use libtest_mimic::Failed;
use msgtape_driver::Progress;
use msgtape_driver::scenario::{Expectations, Scenario};
use msgtape_protocol::Catalog;
use msgtape_rules::{Body, Conversation, Endpoint, Finding, Headers, RequestContext};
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
        let headers = Headers::recorded(request.headers());
        let context =
            RequestContext { endpoint: Endpoint::Messages, headers: &headers, catalog: &catalog };
        no_request_error(&msgtape_rules::check_request_body(request.body().as_bytes(), &context))
    })
}

/// A fault that the recorded 400 confirms is no error, so a fixture may exist to show one.
pub fn recorded_requests(tape: &Tape) -> Result<(), Failed> {
    let mut conversation = Conversation::default();
    tape.exchanges.iter().try_for_each(|exchange| {
        let request = &exchange.request;
        let headers = request.headers.as_ref().map(|headers| Headers::recorded(headers.iter()));
        let context = RequestContext {
            endpoint: Endpoint::of_call(&request.method, &request.path),
            headers: headers.as_ref().unwrap_or(Headers::UNKNOWN),
            catalog: Catalog::builtin(),
        };
        let response = exchange.response.as_ref().map(|response| msgtape_rules::Response {
            status: Some(response.status),
            body: &response.body.bytes,
            is_stream: response.is_stream,
            ending: response.ending,
        });
        no_request_error(&conversation.check_exchange(msgtape_rules::Exchange {
            number: exchange.number,
            context,
            request: request.body.as_ref().and_then(|body| body.as_whole()).map(|bytes| &bytes[..]),
            response,
        }))
    })
}

fn no_request_error(findings: &[Finding]) -> Result<(), Failed> {
    match findings.iter().find(|finding| finding.is_error() && finding.at.body == Body::Request) {
        Some(error) => Err(format!("a request breaks {}: {}", error.rule.id, error.message).into()),
        None => Ok(()),
    }
}
