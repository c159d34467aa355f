//! Requests that the API would refuse.

use msgtape_http::replay::{Match, Options, ProblemKind};
use msgtape_http::transport;
use msgtape_protocol::StreamWriter;
use msgtape_tape::{Response, Tape};
use serde_json::{Value, json};

use crate::support::{MODEL, Rig, asking, followed, kinds, post, saying, tape, with_faults};

const SIGNATURE: &str = "c2lnbmVkIGJ5IHRoZSBzZXJ2ZXI=";

fn thoughtful() -> (Value, Response) {
    let mut request = asking("Tide?");
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 2000});
    let writer = StreamWriter::new(MODEL).thinking(&["The moon."], SIGNATURE).text(&["Low"]);
    (request, Response::stream(writer.finish("end_turn")))
}

fn over_budget(text: &str) -> Value {
    let mut request = asking(text);
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 5000});
    request
}

fn in_order() -> Options {
    Options { matching: Match::Order, ..Options::default() }
}

#[tokio::test]
async fn a_rule_error_gets_the_400_of_the_api_and_uses_nothing_up() {
    let rig = Rig::new(tape([thoughtful()]), in_order());
    let got = rig.ask(&over_budget("Tide?")).await;
    assert_eq!((got.status, &*got.error().error_type), (400, "invalid_request_error"));
    assert!(got.error().message.starts_with("`max_tokens` must be greater than"), "{}", got.body);
    assert_eq!(got.headers["x-should-retry"], "false");
    let verdict = rig.run.verdict();
    assert_eq!((kinds(&verdict), verdict.unused.len()), (vec![ProblemKind::Refusal], 1));
}

#[tokio::test]
async fn a_body_that_is_not_json_or_too_deep_is_refused() {
    let rig = Rig::new(tape([thoughtful()]), in_order());
    for body in ["{".to_owned(), "[".repeat(100_000) + &"]".repeat(100_000)] {
        let got = rig.client.send(post("/v1/messages", body)).await;
        assert_eq!(got.status, 400);
        assert!(got.error().message.contains("not valid JSON"), "{}", got.body);
    }
}

#[tokio::test]
async fn an_altered_signature_is_refused() {
    let (request, response) = thoughtful();
    let rig =
        Rig::new(tape([(request.clone(), response), (asking("Next"), saying("Done"))]), in_order());
    let served = rig.ask(&request).await.content();
    let mut altered = served.clone();
    altered[0]["signature"] = SIGNATURE[..16].into();

    let got = rig.ask(&followed(&request, altered, "Next".into())).await;
    assert_eq!(got.status, 400);
    assert_eq!(
        got.error().message,
        "messages.1.content.0: Invalid `signature` in `thinking` block"
    );
    assert_eq!(rig.ask(&followed(&request, served, "Next".into())).await.text(), "Done");
}

#[tokio::test]
async fn what_the_tape_has_is_served_whatever_the_rules_say() {
    let refusal = Response::json(400, r#"{"error":{"type":"x","message":"As recorded"}}"#);
    let rig = Rig::new(
        tape([(over_budget("A"), saying("Accepted")), (over_budget("B"), refusal)]),
        Options::default(),
    );
    assert_eq!(rig.ask(&over_budget("A")).await.text(), "Accepted");
    let mut equivalent = over_budget("B");
    equivalent["metadata"] = json!({"user_id": "someone"});
    assert_eq!(rig.ask(&equivalent).await.error().message, "As recorded");
    rig.assert_passed();
}

fn creating() -> Value {
    let mut request = asking("Tide?");
    request["thread"] = json!({"type": "create"});
    request["tools"] = json!([{"name": "get_tide", "input_schema": {"type": "object"}}]);
    request
}

fn continuing(content: Value) -> Value {
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": content});
    let mut request = asking("");
    request["thread"] = json!({"type": "continue", "previous_message_id": "msg_01Call"});
    request["messages"][0]["content"] = json!([result]);
    request
}

fn thread() -> Tape {
    let call =
        StreamWriter::default().message_start(StreamWriter::envelope("msg_01Call", MODEL, 9));
    let call = call.tool_use("toolu_1", "get_tide", &["{}"]).finish("tool_use");
    tape([(creating(), Response::stream(call)), (continuing("1.2 m".into()), saying("Low"))])
}

fn threaded(body: Value) -> transport::Request {
    post("/v1/messages", body).header("anthropic-beta", "message-threads-2026-08-12").unwrap()
}

/// Only equivalent to the recorded request, so that it is judged.
fn lone_result() -> transport::Request {
    threaded(continuing(json!([{"type": "text", "text": "1.2 m"}])))
}

#[tokio::test]
async fn a_thread_is_continued_with_a_lone_tool_result_each_time_round() {
    let rig = Rig::new(thread(), Options { repeat: true, ..Options::default() });
    for _ in 0..3 {
        assert_eq!(rig.client.send(threaded(creating())).await.status, 200);
        assert_eq!(rig.client.send(lone_result()).await.text(), "Low");
    }
    rig.assert_passed();
}

#[tokio::test]
async fn a_thread_that_is_continued_twice_gets_the_code_that_the_sdk_reads() {
    let rig = Rig::new(thread(), Options::default());
    rig.client.send(threaded(creating())).await;
    assert_eq!(rig.client.send(lone_result()).await.text(), "Low");
    let refusal = rig.client.send(lone_result()).await;
    assert_eq!(refusal.json()["error"]["details"]["error_code"], "thread_already_continued");
}

#[tokio::test]
async fn a_thread_is_continued_again_after_a_cut_and_after_a_hang_up() {
    let rig = Rig::new(thread(), with_faults(&["2:cut@event:1", "2:stall:60m@text"]));
    rig.client.send(threaded(creating())).await;
    assert!(!rig.client.send(lone_result()).await.reply().round.complete);
    rig.client.abandon(lone_result()).await;
    assert_eq!(rig.client.send(lone_result()).await.text(), "Low");
    rig.assert_passed();
}
