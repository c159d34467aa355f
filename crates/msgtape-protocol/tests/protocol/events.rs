//! Event sequences, delta by delta.

use msgtape_protocol::json::Object;
use msgtape_protocol::{ApiError, Delta, Ending, Parser, ReplyReader, StreamWriter};
use serde_json::json;

use crate::trace::Trace;

pub fn stream() -> StreamWriter {
    StreamWriter::new("claude-sonnet-4-6").padded()
}

pub fn object(json: &str) -> Object {
    msgtape_protocol::json::Document::parse(json).unwrap().root().into()
}

#[test]
fn thinking_text_and_a_tool_call() {
    let body = stream()
        .thinking(&["High ", ""], "c2ln")
        .ping()
        .text(&["At \"six\"", "\n潮"])
        .tool_use("toolu_1", "get_tide", &["{\"port\":", "\"Brest\"}"])
        .finish("tool_use");
    let trace = Trace::of(body);
    let usage = json!({"input_tokens": 25, "output_tokens": 15, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0});
    assert_eq!(
        trace.events,
        [
            json!({"type": "thinking_start", "index": 0}),
            json!({"type": "thinking", "index": 0, "text": "High "}),
            json!({"type": "thinking", "index": 0, "text": ""}),
            json!({"type": "thinking_end", "index": 0, "signature": "c2ln", "complete": true}),
            json!({"type": "stream_start", "index": 1}),
            json!({"type": "text", "index": 1, "text": "At \"six\""}),
            json!({"type": "text", "index": 1, "text": "\n潮"}),
            json!({"type": "stream_end", "index": 1, "complete": true}),
            json!({"type": "tool_start", "index": 2, "id": "toolu_1", "name": "get_tide"}),
            json!({"type": "tool_input", "index": 2, "partial_json": ""}),
            json!({"type": "tool_input", "index": 2, "partial_json": "{\"port\":"}),
            json!({"type": "tool_input", "index": 2, "partial_json": "\"Brest\"}"}),
            json!({"type": "tool_end", "index": 2, "id": "toolu_1", "input": {"port": "Brest"}, "complete": true}),
            json!({"type": "round", "stop_reason": "tool_use", "complete": true, "ending": "complete", "usage": usage, "advisor_usage": []}),
        ]
    );
}

#[test]
fn each_advisor_result_closes_its_call() {
    let body = stream()
        .advisor_call("srvtoolu_1")
        .advisor_result("srvtoolu_1", "Wait.")
        .advisor_call("srvtoolu_2")
        .advisor_encrypted("srvtoolu_2", "YmxvYg==")
        .advisor_call("srvtoolu_3")
        .advisor_error("srvtoolu_3", "overloaded")
        .finish("end_turn");
    let trace = Trace::of(body);
    assert_eq!(
        trace.events[..6],
        [
            json!({"type": "advisor_start", "index": 0, "id": "srvtoolu_1"}),
            json!({"type": "advisor_result", "index": 1, "id": "srvtoolu_1", "text": "Wait."}),
            json!({"type": "advisor_start", "index": 2, "id": "srvtoolu_2"}),
            json!({"type": "advisor_result", "index": 3, "id": "srvtoolu_2", "text": null}),
            json!({"type": "advisor_start", "index": 4, "id": "srvtoolu_3"}),
            json!({"type": "advisor_error", "index": 5, "id": "srvtoolu_3", "code": "overloaded"}),
        ]
    );
    assert_eq!(trace.names()[6..], ["round"]);
    assert!(trace.reply.round.complete);
}

#[test]
fn an_unanswered_advisor_call_is_pending_only_at_a_pause_or_a_tool_call() {
    let call = || stream().advisor_call("srvtoolu_1");
    let pending = ["advisor_start", "advisor_pending", "round"];
    let interrupted = ["advisor_start", "advisor_interrupted", "round"];
    assert_eq!(Trace::of(call().finish("pause_turn")).names(), pending);
    assert_eq!(Trace::of(call().finish("tool_use")).names(), pending);
    assert_eq!(Trace::of(call().finish("end_turn")).names(), interrupted);
    assert_eq!(Trace::of(call().finish("max_tokens")).names(), interrupted);
    assert_eq!(Trace::of(call().cut()).names(), interrupted);

    let paused = call().finish("pause_turn");
    assert_eq!(Trace::of(&paused[..paused.len() - 1]).names(), interrupted);

    let aborted = Trace::of_chunks([call().cut().as_bytes()], Ending::ClientAbort);
    assert_eq!(aborted.names(), interrupted);
    assert_eq!(aborted.events[2]["ending"], "client_abort");

    let failed = Trace::of(call().error(&ApiError::for_status(529, "Overloaded")));
    assert_eq!(failed.names(), ["advisor_start", "advisor_interrupted", "error", "round"]);
    assert_eq!(
        failed.events[2],
        json!({"type": "error", "error_type": "overloaded_error", "message": "Overloaded"})
    );
    assert!(failed.reply.defects.is_empty() && !failed.reply.round.complete);
}

#[test]
fn a_resumed_result_has_no_start() {
    let trace = Trace::of(stream().advisor_result("srvtoolu_1", "Go.").finish("end_turn"));
    assert_eq!(trace.names(), ["advisor_result", "round"]);
}

#[test]
fn the_advisors_tokens_are_kept_apart() {
    let usage = object(
        r#"{"input_tokens":30,"output_tokens":7.0,"iterations":[{"type":"message","input_tokens":30,"output_tokens":7},
            {"type":"advisor_message","model":"claude-opus-5","input_tokens":900,"output_tokens":18}]}"#,
    );
    let body =
        stream().message_delta(object(r#"{"stop_reason":"end_turn"}"#), usage).message_stop();
    let round = Trace::of(body).reply.round;
    assert_eq!((round.usage.input_tokens, round.usage.output_tokens), (30, 7));
    let [call] = &round.advisor_usage[..] else { panic!("{round:?}") };
    assert_eq!(
        (&*call.model, call.tokens.input_tokens, call.tokens.output_tokens),
        ("claude-opus-5", 900, 18)
    );
}

#[test]
fn any_other_block_is_one_event_that_holds_it_whole() {
    let body = stream()
        .start(object(
            r#"{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{}}"#,
        ))
        .delta(Delta::InputJson(r#"{"query":"tides"}"#))
        .stop()
        .start(object(r#"{"type":"hologram","depth":3}"#))
        .delta(Delta::Text("a"))
        .delta(Delta::Text("b"))
        .stop()
        .finish("end_turn");
    let trace = Trace::of(body);
    assert_eq!(trace.names(), ["block", "block", "round"]);
    assert_eq!(trace.events[0]["block"]["input"], json!({"query": "tides"}));
    assert_eq!(trace.events[1]["block"], json!({"type": "hologram", "depth": 3, "text": "ab"}));
    assert_eq!(trace.message()["content"][1], trace.events[1]["block"]);
}

#[test]
fn blocks_inside_a_message_emit_their_events() {
    let message = r#"{"type":"message","content":[{"type":"text","text":"Hi"},
        {"type":"tool_use","id":"toolu_1","name":"f","input":{"a":1}}],"stop_reason":"tool_use"}"#;
    let expected = ["stream_start", "text", "stream_end", "tool_start", "tool_end", "round"];
    let streamed = Trace::of(StreamWriter::default().message_start(object(message)).message_stop());
    assert_eq!(streamed.names(), expected);
    assert!(streamed.reply.round.complete);

    let mut names = Vec::new();
    let mut reader = ReplyReader::new();
    reader.feed_message(message.as_bytes(), |event| names.push(event.name()));
    let reply = reader.finish(Ending::Complete, |event| names.push(event.name()));
    assert_eq!(names, expected);
    assert_eq!(reply, streamed.reply);
}

#[test]
fn overlapping_blocks_keep_their_own_deltas() {
    let steps = [
        (
            r#"{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}"#,
            Some("thinking"),
        ),
        (
            r#"{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}"#,
            Some("text"),
        ),
        (
            r#"{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}"#,
            Some("text"),
        ),
        (
            r#"{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"yes"}}"#,
            Some("text"),
        ),
        (r#"{"type":"content_block_stop","index":1}"#, Some("thinking")),
        (r#"{"type":"content_block_stop","index":0}"#, None),
    ];
    let mut parser = Parser::new();
    parser.feed(stream().cut().as_bytes(), &mut ());
    for (event, current_type) in steps {
        parser.feed(StreamWriter::default().event(&object(event)).cut().as_bytes(), &mut ());
        assert_eq!(parser.current_type(), current_type, "after {event}");
    }
    let body = steps.iter().fold(stream(), |body, (event, _)| body.event(&object(event)));
    let trace = Trace::of(body.finish("end_turn"));
    assert_eq!(
        trace.message()["content"],
        json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "yes"}])
    );
    assert!(trace.reply.round.complete);
}
