//! The parser on real streams, and the decoder on the web-platform-tests format cases.

#[path = "protocol/trace.rs"]
mod trace;

use std::path::Path;

use msgtape_protocol::sse::Decoder;
use msgtape_protocol::{BlockKind, Ending};
use serde_json::{Value, json};
use trace::Trace;

fn main() -> std::process::ExitCode {
    testkit::outside::run(&[
        ("real_streams_accumulate_as_in_the_official_sdk", real_streams),
        ("real_advisor_streams_give_their_events", real_advisor_streams),
        ("framing_follows_the_web_platform_tests", framing),
    ])
}

fn json_lines(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, value)| !value.is_null());
            kept.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        other => other.clone(),
    }
}

fn real_streams(shared: &Path) {
    let rows = json_lines(&shared.join("corpus/expected.jsonl"));
    assert_eq!(rows.len(), 249);
    for expected in rows {
        let name = expected["stream"].as_str().unwrap();
        let body = std::fs::read(shared.join("corpus").join(name)).unwrap();
        let trace = Trace::of(&body);
        assert_eq!(Trace::of_chunks(body.chunks(1), Ending::Complete), trace, "{name}");
        assert_eq!(trace.reply.defects, [], "{name}");
        assert!(trace.reply.round.complete, "{name}");

        let message = trace.message();
        assert_eq!(
            without_nulls(&message["content"]),
            without_nulls(&expected["content"]),
            "{name}"
        );
        assert_eq!(message["stop_reason"], expected["stop_reason"], "{name}");
        for (key, count) in expected["usage"].as_object().unwrap() {
            assert_eq!(&message["usage"][key], count, "{name}: {key}");
            assert_eq!(&trace.events.last().unwrap()["usage"][key], count, "{name}: {key}");
        }

        trace.assert_balanced();
        let thinking =
            trace.reply.message.blocks(BlockKind::Thinking).filter_map(|block| block.prose());
        assert_eq!(trace.joined("thinking"), thinking.collect::<String>(), "{name}");
        assert_eq!(trace.joined("text"), trace.reply.message.text(), "{name}");
    }
}

fn real_advisor_streams(shared: &Path) {
    let boundaries = |tape: &str| {
        let path = shared.join("corpus/tapes").join(tape).join("001.response.sse");
        let trace = Trace::of(std::fs::read(path).unwrap());
        assert_eq!(trace.reply.round.advisor_usage.len(), 1);
        let mut names = trace.names();
        names.dedup();
        names.join(" ")
    };
    assert_eq!(
        boundaries("pydantic+pydantic-ai/test_anthropic_advisor_tool_stream"),
        "thinking_start thinking_end stream_start text stream_end advisor_start advisor_result \
         stream_start text stream_end round"
    );
    assert_eq!(
        boundaries("vercel+ai/anthropic-advisor-20250301.1-chunks"),
        "advisor_start advisor_result stream_start text stream_end round"
    );
}

fn framing(shared: &Path) {
    let cases = json_lines(&shared.join("sse-format.jsonl"));
    assert!(!cases.is_empty());
    for case in cases {
        let body = case["body"].as_str().unwrap().as_bytes();
        for size in (1..=8).chain([body.len()]) {
            let mut events = Vec::new();
            let mut decoder = Decoder::default();
            for chunk in body.chunks(size) {
                let fed =
                    decoder.feed(chunk, |frame| {
                        let name = String::from_utf8_lossy(frame.name.unwrap_or(b"message"));
                        events.extend(frame.data.map(
                            |data| json!({"event": name, "data": String::from_utf8_lossy(data)}),
                        ));
                    });
                fed.unwrap();
            }
            assert_eq!(Value::from(events), case["events"], "{} in chunks of {size}", case["name"]);
        }
    }
}
