//! The rules on real traffic, which is read in place.

use std::path::Path;
use std::process::ExitCode;

use msgtape_protocol::{ApiError, Exchange, Request, Response};
use msgtape_rules::{
    Conversation, Finding, Permitted, RequestContext, Severity, check_request_body, check_response,
    first_refusal,
};
use testkit::outside::{self, CorpusExchange};

fn main() -> ExitCode {
    outside::run(&[
        ("real_tapes_raise_no_false_alarm", real_tapes_raise_no_false_alarm),
        ("real_files_raise_no_false_alarm", real_files_raise_no_false_alarm),
        ("real_refusals_are_foreseen", real_refusals_are_foreseen),
    ])
}

fn real_tapes_raise_no_false_alarm(folder: &Path) {
    let mut exchanges = outside::corpus(folder);
    exchanges.sort_by(|a, b| (&a.tape, &a.number).cmp(&(&b.tape, &b.number)));
    let mut results = Vec::new();
    for tape in exchanges.chunk_by(|a, b| a.tape == b.tape) {
        let mut conversation = Conversation::default();
        for (number, exchange) in tape.iter().enumerate() {
            let (request, (body, is_stream)) =
                (exchange.read("request.json"), response_body(exchange));
            let findings = conversation.check_exchange(&Exchange {
                number,
                request: Request { body: request.map(Into::into), ..Request::default() },
                response: Some(Response { is_stream, ..Response::json(exchange.status, body) }),
            });
            results.push((exchange, findings));
        }
    }
    assert_quiet(&results);
}

fn real_files_raise_no_false_alarm(folder: &Path) {
    let exchanges = outside::corpus(folder);
    let check = |exchange| {
        let (body, is_stream) = response_body(exchange);
        let response = Response { is_stream, ..Response::stream(body) };
        let mut findings = check_response(&response, &Permitted::default());
        if let Some(request) = exchange.read("request.json") {
            findings.extend(check_request_body(&request, &RequestContext::default()));
        }
        (exchange, findings)
    };
    assert_quiet(&Vec::from_iter(exchanges.iter().filter(|it| it.status == 200).map(check)));
}

/// Each recorded text must begin with the one that the rule gives.
fn real_refusals_are_foreseen(folder: &Path) {
    let mut foreseen = 0;
    for exchange in outside::corpus(folder).iter().filter(|exchange| exchange.status == 400) {
        let recorded = ApiError::from_body(&response_body(exchange).0).unwrap().message;
        let findings =
            check_request_body(&exchange.read("request.json").unwrap(), &Default::default());
        match first_refusal(&findings) {
            Some((finding, refusal)) => {
                assert!(recorded.starts_with(&refusal.error.message), "{recorded}\n{refusal:?}");
                println!("{}: {recorded}", finding.rule.id);
                foreseen += 1;
            }
            None => println!("not foreseen: {recorded}"),
        }
    }
    assert!(foreseen >= 16, "only {foreseen} were foreseen");
}

fn response_body(exchange: &CorpusExchange) -> (Vec<u8>, bool) {
    let stream = exchange.read("response.sse").map(|body| (body, true));
    stream.unwrap_or_else(|| (exchange.read("response.json").unwrap(), false))
}

/// No error anywhere, and warnings on under 2% of the exchanges.
fn assert_quiet(results: &[(&CorpusExchange, Vec<Finding>)]) {
    let count = |severity| {
        let has = |findings: &[Finding]| findings.iter().any(|it| it.severity == severity);
        results.iter().filter(|(_, findings)| has(findings)).count()
    };
    for (exchange, findings) in results {
        for finding in findings.iter().filter(|finding| finding.severity > Severity::Note) {
            println!("{}/{}: {finding}", exchange.tape.display(), exchange.number);
        }
    }
    assert_eq!(count(Severity::Error), 0);
    assert!(count(Severity::Warning) * 50 < results.len());
}
