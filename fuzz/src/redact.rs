//! Any text, searched for secrets and for the facts of a machine.

#![no_main]

use msgtape_protocol::json::{Document, quote};
use msgtape_protocol::{Exchange, Response, StreamWriter};
use msgtape_tape::facts::{Facts, Placeholders, fill};
use msgtape_tape::redact::Redactor;

const KEY: &str = "Zq7Lw2Xv9Tb4Rk8M";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let redactor = Redactor::default();
    let spans = redactor.spans_in_file(text);
    assert!(spans.windows(2).all(|pair| pair[0].end <= pair[1].start));
    assert!(spans.iter().all(|span| text.get(span.clone()).is_some()));
    Document::parse(&redactor.hide_json(&quote(text))).expect("it is still JSON");

    // The key in use leaves the exchange, whatever is around it and however it is split.
    let said = format!("{text}{KEY}{text}");
    let body = format!(r#"{{"messages": [{{"role": "user", "content": {}}}]}}"#, quote(&said));
    let mut request = fuzz::request(body);
    request.headers.iter_mut().for_each(|headers| headers.set("x-api-key", KEY));
    let deltas = Vec::from_iter(said.split_inclusive(['7', '\n']));
    let response = Response::stream(StreamWriter::new("m").text(&deltas).finish("end_turn"));
    let mut exchange = Exchange { number: 1, request, response: Some(response) };
    redactor.exchange(&mut exchange);
    let body = exchange.request.body.expect("a body").bytes();
    assert!(!Document::from_bytes(&body).expect("it is still JSON").text().contains(KEY));
    assert!(!exchange.response.expect("a response").reply().message.text().contains(KEY));

    let facts = Facts::default().with_folder("CWD", "/home/ann/proj").with_personal("USER", "ann");
    let placeholders = Placeholders::of(&facts);
    if let Some(hidden) = placeholders.hide(text) {
        let known = placeholders.remembered();
        let filled = fill(&hidden, |name| facts.get(name).filter(|_| known.contains_key(name)));
        assert_eq!(filled.as_deref(), Some(text));
    }
});
