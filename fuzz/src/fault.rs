//! A line of faults, then the stream that they are applied to.

#![no_main]

use std::sync::LazyLock;

use msgtape_http::replay::{Fault, Options, Run};
use msgtape_http::server::{LOOPBACK, Request};
use msgtape_tape::{Exchange, Response, Tape};
use tokio::runtime::{Builder, Runtime};

const QUESTION: &str =
    r#"{"model":"m","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Hi"}]}"#;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().expect("a runtime"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let line = input.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let text = String::from_utf8_lossy(line);
    let faults = Vec::from_iter(text.split(' ').filter_map(|word| word.parse::<Fault>().ok()));
    for fault in &faults {
        let written = fault.to_string();
        assert_eq!(written.parse::<Fault>().expect("it reads back").to_string(), written);
    }
    let response = Some(Response::stream(input[line.len()..].to_vec()));
    let exchange =
        Exchange { number: 1, request: msgtape_tape::Request::messages(QUESTION), response };
    let tape = Tape { exchanges: vec![exchange], ..Tape::default() };
    let run = Run::new(vec![tape], Options { faults, repeat: true, ..Options::default() })
        .expect("a run");
    let request = Request {
        method: "POST".parse().expect("a method"),
        uri: "/v1/messages".parse().expect("a path"),
        headers: Default::default(),
        body: QUESTION.into(),
        peer: LOOPBACK,
        arrival: Default::default(),
    };
    for _ in 0..2 {
        RUNTIME.block_on(run.answer(request.clone()));
    }
    run.verdict();
});
