//! A line of faults, then the stream that they are applied to.

#![no_main]

use msgtape_protocol::{Exchange, Request, Response};
use msgtape_replay::{Fault, Options, Replay, Surroundings};
use msgtape_tape::Tape;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let line = input.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let text = String::from_utf8_lossy(line);
    let faults = Vec::from_iter(text.split(' ').filter_map(|word| word.parse::<Fault>().ok()));
    for fault in &faults {
        let written = fault.to_string();
        assert_eq!(written.parse::<Fault>().expect("it reads back").to_string(), written);
    }
    let response = Some(Response::stream(input[line.len()..].to_vec()));
    let exchange = Exchange { number: 1, request: question(true, ""), response };
    let tape = Tape { exchanges: vec![exchange], ..Tape::default() };
    let options = Options { faults, repeat: true, ..Options::default() };
    let mut replay = Replay::new(vec![tape], options, &Surroundings::default()).expect("a run");
    let broken = fuzz::ask(&mut replay, &question(true, "")).reply().message;
    let blocks = Vec::from_iter(broken.content.iter().map(|block| block.fields.to_string()));
    let broken = format!(r#"{{"role":"assistant","content":[{}]}}"#, blocks.join(","));
    // A client may go on from what it got, or ask again with or without streaming.
    let go_on = format!(r#",{broken},{{"role":"user","content":"Go on"}}"#);
    for request in [question(true, &go_on), question(false, ""), question(true, "")] {
        fuzz::ask(&mut replay, &request);
    }
    replay.verdict();
});

fn question(stream: bool, more: &str) -> Request {
    let messages = format!(r#"[{{"role":"user","content":"Hi"}}{more}]"#);
    fuzz::request(format!(
        r#"{{"model":"m","max_tokens":9,"stream":{stream},"messages":{messages}}}"#
    ))
}
