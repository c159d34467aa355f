use msgtape_protocol::json::Document;
use msgtape_protocol::{Delta, Reply, StreamWriter};
use serde_json::json;

use crate::events::{object, stream};
use crate::trace::Trace;

#[test]
fn unknown_fields_key_order_and_number_tokens_survive() {
    let body = StreamWriter::default()
        .message_start(object(r#"{"z":1.50,"content":[],"usage":{"output_tokens":1,"tier":"x"}}"#))
        .start(object(r#"{"type":"tool_use","novel":[1e3],"id":"t","name":"f","input":{}}"#))
        .delta(Delta::InputJson(r#"{"b": 123456789012345678901234567890, "a": 0.10}"#))
        .stop()
        .event(&object(r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9},"extra":{}}"#))
        .message_stop();
    assert_eq!(
        Reply::from_stream(body.as_bytes()).message.to_json(),
        concat!(
            r#"{"z":1.50,"content":[{"type":"tool_use","novel":[1e3],"id":"t","name":"f","#,
            r#""input":{"b":123456789012345678901234567890,"a":0.10}}],"#,
            r#""usage":{"output_tokens":9,"tier":"x"},"stop_reason":"tool_use","extra":{}}"#
        )
    );
}

#[test]
fn usage_is_overwritten_but_never_by_null() {
    let body = stream()
        .message_delta(
            object(r#"{"stop_sequence":"x","container":{"id":"c"}}"#),
            object(r#"{"input_tokens":40,"output_tokens":5}"#),
        )
        .message_delta(
            object(r#"{"stop_reason":"end_turn","container":null}"#),
            object(r#"{"input_tokens":null,"output_tokens":8}"#),
        )
        .message_stop();
    let message = Trace::of(body).message();
    assert_eq!(
        (&message["usage"]["input_tokens"], &message["usage"]["output_tokens"]),
        (&json!(40), &json!(8))
    );
    assert_eq!(message["stop_sequence"], json!(null));
    assert_eq!(message["container"], json!({"id": "c"}));
}

#[test]
fn citations_are_pushed_and_signatures_and_summaries_replaced() {
    let citation = Document::parse(r#"{"type":"char_location"}"#).unwrap();
    let summary = Document::parse(r#"{"type":"compaction_delta","content":"new"}"#).unwrap();
    let body = stream()
        .start(object(r#"{"type":"text","text":"a"}"#))
        .delta(Delta::Citation(citation.root()))
        .delta(Delta::Text("b"))
        .stop()
        .start(object(r#"{"type":"thinking","thinking":"","signature":""}"#))
        .delta(Delta::Signature("one"))
        .delta(Delta::Signature("two"))
        .stop()
        .start(object(r#"{"type":"compaction","content":"old"}"#))
        .delta(Delta::Compaction(summary.root()))
        .stop()
        .finish("end_turn");
    assert_eq!(
        Trace::of(body).message()["content"],
        json!([
            {"type": "text", "text": "ab", "citations": [{"type": "char_location"}]},
            {"type": "thinking", "thinking": "", "signature": "two"},
            {"type": "compaction", "content": "new"},
        ])
    );
}

#[test]
fn an_incomplete_block_leaves_the_content_and_a_fallback_takes_its_index() {
    let withdrawn = || {
        stream()
            .start(object(r#"{"type":"text","text":""}"#))
            .delta(Delta::Text("I can"))
            .event(&object(r#"{"type":"content_block_stop","index":0,"incomplete":true}"#))
    };
    let refused = Trace::of(withdrawn().finish("refusal")).message();
    assert_eq!(refused["content"], json!([]));
    assert_eq!(
        refused["incomplete_content"],
        json!([{"type": "incomplete_text", "text": "I can", "citations": null}])
    );

    let fallen_back = Trace::of(
        withdrawn()
            .event(&object(r#"{"type":"content_block_start","index":0,"content_block":{"type":"fallback","to":{"model":"other"}}}"#))
            .stop()
            .text(&["Sure"])
            .finish("end_turn"),
    );
    assert_eq!(fallen_back.reply.defects, []);
    assert_eq!(fallen_back.message()["model"], "other");
    assert_eq!(fallen_back.message()["incomplete_content"], json!([]));
    assert_eq!(fallen_back.reply.message.text(), "Sure");
}

#[test]
fn truncated_tool_input_is_never_a_smaller_object() {
    let call = || stream().tool_use("toolu_1", "f", &[r#"{"a":1,"b":"xy"#]);
    for (body, complete) in [
        (call().finish("max_tokens"), true),
        (call().finish("tool_use"), false),
        (call().cut(), false),
    ] {
        let trace = Trace::of(body);
        assert_eq!(trace.message()["content"][0]["input"], r#"{"a":1,"b":"xy"#);
        assert_eq!(
            trace.events[3],
            json!({"type": "tool_end", "index": 0, "id": "toolu_1", "input": null, "complete": false})
        );
        assert!(!trace.reply.message.content[0].finished);
        assert_eq!(trace.reply.round.complete, complete);
    }
    let barely_begun =
        stream().start(object(r#"{"type":"tool_use","id":"t","name":"f","input":{}}"#));
    assert_eq!(Trace::of(barely_begun.cut()).message()["content"][0]["input"], "");
}

#[test]
fn empty_fragments_leave_the_input_of_the_start_event() {
    for (start, input) in
        [(r#","input":{"a":1}"#, json!({"a": 1})), (r#","input":{}"#, json!({})), ("", json!({}))]
    {
        let start = object(&format!(r#"{{"type":"tool_use","id":"t","name":"f"{start}}}"#));
        let body = stream().start(start).delta(Delta::InputJson("")).stop().finish("tool_use");
        assert_eq!(Trace::of(body).message()["content"][0]["input"], input);
    }
}

#[test]
fn each_kind_of_incomplete_block_is_written_as_the_sdks_write_it() {
    let incomplete = |start: &str, delta| {
        let stop = object(r#"{"type":"content_block_stop","index":0,"incomplete":true}"#);
        let body = stream().start(object(start)).delta(delta).event(&stop).finish("max_tokens");
        Trace::of(body).message()["incomplete_content"].clone()
    };
    assert_eq!(
        incomplete(
            r#"{"type":"tool_use","id":"t","name":"f","input":{}}"#,
            Delta::InputJson("{ }")
        ),
        json!([{"type": "incomplete_tool_use", "tool_use_id": "t", "name": "f", "partial_json": "{ }"}])
    );
    assert_eq!(
        incomplete(r#"{"type":"thinking","thinking":"","signature":""}"#, Delta::Thinking("So")),
        json!([{"type": "incomplete_thinking", "thinking": "So"}])
    );
    assert_eq!(incomplete(r#"{"type":"future"}"#, Delta::Text("So")), json!([]));
}
