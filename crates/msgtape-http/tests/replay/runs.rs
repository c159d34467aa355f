//! What is served, how often, and the verdict.

use msgtape_http::replay::{Match, Options, ProblemKind};
use msgtape_http::transport;
use msgtape_tape::{Body, Exchange, Origin, Request, Response, Tape};
use serde_json::json;

use crate::support::{Rig, Wire, asking, kinds, post, saying, tape, with_faults};

fn twice() -> Tape {
    tape([
        (asking("Tide?"), saying("Low")),
        (asking("Wind?"), saying("West")),
        (asking("Tide?"), saying("High")),
    ])
}

#[tokio::test]
async fn a_recording_comes_back_with_its_status_headers_and_bytes() {
    let headers = [("retry-after", "30"), ("request-id", "req_1")].into_iter().collect();
    let limited = Response { headers, ..Response::json(429, r#"{"type":"error"}"#) };
    let rig = Rig::new(
        tape([(asking("Tide?"), limited), (asking("Tide?"), saying("Low"))]),
        Options::default(),
    );

    let first = rig.ask(&asking("Tide?")).await;
    assert_eq!((first.status, &*first.body), (429, r#"{"type":"error"}"#));
    for (name, value) in [
        ("retry-after", "30"),
        ("retry-after-ms", "1"),
        ("request-id", "req_1"),
        ("content-type", "application/json"),
    ] {
        assert_eq!(first.headers[name], value);
    }
    let second = rig.client.send(post("/v1/messages?beta=true", asking("Tide?"))).await;
    assert_eq!(second.body, saying("Low").body.bytes);
    assert_eq!(second.headers["content-type"], "text/event-stream; charset=utf-8");
    rig.assert_passed();
}

#[tokio::test]
async fn equal_requests_get_their_answers_in_order_once_each() {
    let rig = Rig::new(twice(), Options::default());
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "High");
    assert!(rig.ask(&asking("Tide?")).await.error().message.contains("already answered by 003"));
    let verdict = rig.run.verdict();
    assert_eq!((kinds(&verdict), verdict.unused), (vec![ProblemKind::Miss], vec!["002".into()]));
    assert_eq!((verdict.requests, verdict.served), (3, 2));
}

#[tokio::test]
async fn repeat_starts_over() {
    let rig = Rig::new(twice(), Options { repeat: true, ..Options::default() });
    for expected in ["Low", "High", "Low", "High"] {
        assert_eq!(rig.ask(&asking("Tide?")).await.text(), expected);
    }
}

#[tokio::test]
async fn an_exact_request_is_preferred_to_an_earlier_equivalent() {
    let mut marked = asking("Tide?");
    marked["cache_control"] = json!({"type": "ephemeral"});
    let rig = Rig::new(
        tape([(marked, saying("Marked")), (asking("Tide?"), saying("Plain"))]),
        Options::default(),
    );
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Plain");
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Marked");
}

#[tokio::test]
async fn order_serves_the_next_exchange_to_any_valid_request() {
    let rig = Rig::new(twice(), Options { matching: Match::Order, ..Options::default() });
    assert_eq!(rig.ask(&asking("Wind?")).await.text(), "West");
    assert_eq!(rig.ask(&asking("One")).await.text(), "Low");
    assert_eq!(rig.ask(&asking("Two")).await.text(), "High");
    rig.assert_passed();
    assert_eq!(rig.ask(&asking("Three")).await.status, 422);
}

#[tokio::test]
async fn an_exchange_without_a_request_answers_what_nothing_else_does() {
    let mut tape = tape([(asking("Lost"), saying("Any")), (asking("Tide?"), saying("Low"))]);
    tape.exchanges[0].request.body = None;
    let rig = Rig::new(tape, Options::default());
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    assert_eq!(rig.ask(&asking("Wind?")).await.text(), "Any");
    assert_eq!(rig.ask(&asking("Wind?")).await.status, 422);
}

#[tokio::test]
async fn a_miss_is_an_api_error_with_a_diff_and_no_retry() {
    let rig = Rig::new(twice(), Options::default());
    let got = rig.ask(&asking("Windy?")).await;
    assert_eq!((got.status, got.headers["x-should-retry"].as_bytes()), (422, &b"false"[..]));
    let expected = "POST /v1/messages is not on the tape. The nearest request is 002 (- recorded, + sent):\n\
                    a message changed, at /messages/0/content/0/text\n- Wind?\n+ Windy?\n";
    assert!(got.error().message.contains(expected), "{}", got.error());
    assert!(rig.run.verdict().problems[0].message.starts_with(expected));
}

#[tokio::test]
async fn a_miss_shows_no_secret_and_no_escape_sequence() {
    let rig = Rig::new(twice(), Options::default());
    let key = format!("sk-ant-api03-{}", "Zq7".repeat(20));
    let got = rig.ask(&asking(&format!("{key} a-dummy-key-0123 \u{1b}[2J \u{9b}2J"))).await;
    rig.client.send(post(&format!("/v1/files?key={key}"), "{}")).await;
    for shown in [got.error().message, rig.run.verdict().to_string()] {
        assert!(shown.contains("REDACTED REDACTED"), "{shown}");
        assert!(!shown.contains("Zq7") && !shown.contains(['\u{1b}', '\u{9b}']), "{shown}");
    }
}

#[tokio::test]
async fn method_and_path_must_match() {
    let mut tape = twice();
    let request =
        Request { method: "GET".into(), path: "/v1/models?limit=2".into(), ..Request::default() };
    tape.exchanges.push(Exchange { number: 4, request, response: Some(Response::json(200, "{}")) });
    let rig = Rig::new(tape, Options::default());
    assert_eq!(rig.client.send(transport::Request::get("/v1/models")).await.status, 422);
    assert_eq!(
        rig.client.send(transport::Request::get("/v1/models?beta=true&limit=2")).await.body,
        "{}"
    );
    let got = rig.client.send(post("/v1/complete", asking("Tide?"))).await;
    assert!(got.error().message.contains("which has GET /v1/models, POST /v1/messages."));
}

#[tokio::test]
async fn probes_and_token_exchanges_do_not_fail_a_run() {
    let rig = Rig::new(twice(), Options::default());
    assert_eq!(rig.client.send(transport::Request::get("/api/hello")).await.status, 404);
    assert_eq!(rig.client.send(post("/v1/oauth/token", "{}")).await.status, 404);
    assert_eq!(kinds(&rig.run.verdict()), [ProblemKind::NoRequest]);
    rig.ask(&asking("Tide?")).await;
    let verdict = rig.run.verdict();
    assert!(verdict.is_ok());
    assert_eq!(verdict.notes, ["GET /api/hello is no call to the API, and got a 404"]);
}

#[tokio::test]
async fn betas_choose_between_equal_requests_and_a_difference_is_noted() {
    let mut tape = twice();
    for (exchange, beta) in
        tape.exchanges.iter_mut().zip(["a-2026-01-01", "", "token-counting-2024-11-01"])
    {
        exchange.request.headers = Some([("anthropic-beta", beta)].into_iter().collect());
    }
    let rig = Rig::new(tape, Options::default());
    let with_beta =
        post("/v1/messages", asking("Tide?")).header("anthropic-beta", "token-counting-2024-11-01");
    assert_eq!(rig.client.send(with_beta.unwrap()).await.text(), "High");
    assert!(rig.run.verdict().notes.is_empty());
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    assert_eq!(
        rig.run.verdict().notes,
        ["001 was recorded with the betas [a-2026-01-01], and asked for with []"]
    );
}

#[tokio::test]
async fn unused_exchanges_fail_only_a_strict_run() {
    for (strict, expected) in [(false, vec![]), (true, vec![ProblemKind::Unused])] {
        let rig = Rig::new(twice(), Options { strict, ..Options::default() });
        rig.ask(&asking("Wind?")).await;
        let verdict = rig.run.verdict();
        assert_eq!(kinds(&verdict), expected);
        assert_eq!(verdict.unused, ["001", "003"]);
    }
}

#[tokio::test]
async fn an_abandoned_response_does_not_use_up_its_exchange() {
    let rig = Rig::new(tape([(asking("Tide?"), saying("Low"))]), with_faults(&["stall:60m@text"]));
    let mut wire = Wire::connect(rig.server.address()).await;
    wire.ask(&asking("Tide?")).await;
    wire.chunk().await.unwrap();
    drop(wire);
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    rig.assert_passed();
}

#[tokio::test]
async fn a_long_run_of_misses_keeps_a_short_report() {
    let rig = Rig::new(twice(), Options::default());
    for nth in 0..25 {
        rig.ask(&asking(&nth.to_string())).await;
    }
    let verdict = rig.run.verdict();
    assert_eq!((verdict.requests, verdict.problems.len()), (25, 1));
    assert_eq!(verdict.notes, ["24 more requests missed in the same way"]);
}

#[tokio::test]
async fn a_call_that_timed_out_when_recorded_is_left_waiting_and_its_retry_is_served() {
    let mut recorded = tape([(asking("Tide?"), saying("")), (asking("Tide?"), saying("Low"))]);
    recorded.exchanges[0].response = None;
    recorded.manifest.origin = Some(Origin::Recorded);
    let rig = Rig::new(recorded, Options::default());
    let arrived = async {
        while rig.run.verdict().requests == 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        got = rig.client.send(post("/v1/messages", asking("Tide?"))) => panic!("{got:?}"),
        () = arrived => {}
    }
    assert_eq!(rig.ask(&asking("Tide?")).await.text(), "Low");
    rig.assert_passed();
}

#[tokio::test]
async fn a_hand_written_request_without_a_response_is_a_miss_that_says_so() {
    let mut written = twice();
    written.exchanges[1].response = None;
    let got = Rig::new(written, Options::default()).ask(&asking("Wind?")).await;
    assert!(got.error().message.contains("is 002, which has no response"));
}

#[tokio::test]
async fn a_miss_names_a_request_file_that_an_edit_has_broken() {
    let mut edited = twice();
    let body = Body { path: "002.request.json".into(), ..Body::from("{\n  \"model\": \"m\",\n}") };
    edited.exchanges[1].request.body = Some(body.into());
    let message = Rig::new(edited, Options::default()).ask(&asking("Wind?")).await.error().message;
    assert!(
        message.contains("002.request.json: not valid JSON") && message.contains("line 3"),
        "{message}"
    );
}
