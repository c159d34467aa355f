//! What the targets do with a tape that could be read.

use msgtape_protocol::json::Document;
use msgtape_replay::{Match, Options, Replay, Surroundings};
use msgtape_rules::{RequestContext, check_request_body};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{RedactRules, Tape, diff};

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
            replay.decide(request, Default::default(), false);
        }
        replay.verdict();
    }
}
