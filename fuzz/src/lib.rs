//! What the targets share.

use std::sync::Arc;

use msgtape_protocol::json::Document;
use msgtape_protocol::{Request, Response};
use msgtape_replay::{Match, Options, Replay, Surroundings};
use msgtape_rules::{RequestContext, check_request_body};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{RedactRules, Tape, diff};

/// When every request arrives.
pub const NOW: &str = "2024-02-10T10:00:00Z";

/// A call to the Messages API with the headers that it needs.
pub fn request(body: String) -> Request {
    let headers = [("x-api-key", "dummy"), ("anthropic-version", "2023-06-01")];
    Request { headers: Some(headers.into_iter().collect()), ..Request::messages(body) }
}

/// The response to a request, which is delivered.
pub fn ask(replay: &mut Replay, request: &Request) -> Arc<Response> {
    let playback =
        replay.decide(request, NOW.parse().expect("a time"), false).expect("it may not wait");
    if let Some(claim) = playback.claim {
        replay.settle(claim, true);
    }
    playback.response
}

/// Lints, redacts, compares and replays it. Redaction must be idempotent and keep JSON valid.
pub fn exercise(tape: Tape) {
    assert!(diff::tapes(&tape, &tape).is_empty());
    assert_eq!(diff::History::of(&tape).count(), tape.exchanges.len());
    let redactor =
        Redactor::new(&RedactRules::default(), |_| None).expect("the defaults are valid");
    for exchange in &tape.exchanges {
        let mut once = exchange.clone();
        redactor.exchange(&mut once);
        let mut twice = once.clone();
        redactor.exchange_again(&mut twice);
        assert_eq!(once, twice);
        if let (Some(before), Some(after)) = (&exchange.request.body, &once.request.body) {
            check_request_body(&before.bytes(), &RequestContext::default());
            assert!(
                Document::from_bytes(&before.bytes()).is_err()
                    || Document::from_bytes(&after.bytes()).is_ok()
            );
        }
        if let (Some(before), Some(after)) = (&exchange.response, &once.response) {
            assert!(!before.reply().round.complete || after.reply().round.complete);
            let ends = Vec::from_iter(after.delivery().iter().map(|chunk| chunk.end));
            assert!(
                ends.is_sorted() && ends.last().copied().unwrap_or(0) == after.body.bytes.len()
            );
        }
    }
    // Backwards, so that each request is also compared with others than its own.
    let requests = Vec::from_iter(tape.exchanges.iter().rev().map(|it| it.request.clone()));
    let options = Options { matching: Match::Order, ..Options::default() };
    if let Ok(mut replay) = Replay::new(vec![tape], options, &Surroundings::default()) {
        for request in requests.iter().chain(&requests) {
            ask(&mut replay, request);
        }
        replay.verdict();
    }
}
