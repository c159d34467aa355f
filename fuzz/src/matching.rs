//! A recorded text, a form feed and a live one: as whole requests, and as text in a conversation.

#![no_main]

use msgtape_protocol::json::{Document, quote};
use msgtape_protocol::{Exchange, Request, Response, StreamWriter};
use msgtape_replay::{Options, Replay, Surroundings};
use msgtape_tape::facts::Facts;
use msgtape_tape::{Manifest, Tape, Var};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (old, new) = input.split_once('\x0c').unwrap_or((input, ""));
    let is_whole = old.starts_with('{') && !old.starts_with("{{");
    let request = |text: &str| if is_whole { fuzz::request(text.into()) } else { saying(text) };
    let facts = Facts::default().with_folder("CWD", "/ci/repo").with_personal("USER", "runner");
    let started = format!("{}[UTC]", fuzz::NOW).parse().expect("a time");
    let surroundings = Surroundings { started, ..Surroundings::default() };
    for update in [false, true] {
        let mut tape = tape(request(old), old, input.len().is_multiple_of(8));
        let options = Options { update, facts: facts.clone(), ..Options::default() };
        let Ok(mut replay) = Replay::new(vec![tape.clone()], options, &surroundings) else {
            return;
        };
        let response = fuzz::ask(&mut replay, &request(new));
        assert!(response.status >= 400 || response.reply().round.complete);
        replay.verdict();
        for update in replay.updates(&facts, fuzz::NOW.parse().expect("a time")) {
            update.apply(&mut tape);
            let body = tape.exchanges[0].request.body.as_ref().expect("a body").bytes();
            Document::from_bytes(&body).expect("an updated request is JSON");
        }
    }
});

fn saying(text: &str) -> Request {
    let text = quote(text);
    fuzz::request(format!(
        r#"{{"model": "m", "max_tokens": 9, "stream": true, "system": {text}, "messages": [
            {{"role": "user", "content": "Look"}},
            {{"role": "assistant", "content": [{{"type": "tool_use", "id": "t", "name": "look", "input": {{}}}}]}},
            {{"role": "user", "content": [{{"type": "tool_result", "tool_use_id": "t", "content": {text}}}]}}
        ]}}"#
    ))
}

/// A tape from 40 days ago and another machine, whose reply repeats `text`.
fn tape(request: Request, text: &str, has_var: bool) -> Tape {
    let facts = Facts::default().with_folder("CWD", "/home/ann/proj").with_personal("USER", "ann");
    let facts = facts.with_public("TMP", "/tmp");
    let var = has_var.then(|| Var { name: "BUILD".into(), pattern: "b[0-9]+".into() });
    let manifest = Manifest {
        created: Some("2024-01-01T10:00:00+00:00".into()),
        seconds: Some(5),
        facts: facts.iter().map(|fact| (fact.name.clone(), facts.remember(fact))).collect(),
        vars: var.into_iter().collect(),
        ..Manifest::default()
    };
    let deltas = Vec::from_iter(text.split_inclusive('1'));
    let response = Response::stream(StreamWriter::new("m").text(&deltas).finish("end_turn"));
    let exchanges = vec![Exchange { number: 1, request, response: Some(response) }];
    Tape { manifest, exchanges, ..Tape::default() }
}
