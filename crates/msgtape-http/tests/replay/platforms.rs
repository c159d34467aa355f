//! One first-party tape, asked by each platform's client.

use msgtape_http::replay::{Options, ProblemKind};
use msgtape_http::transport::{self, Piece, Transport, Upstream};
use msgtape_protocol::platform::{EVENT_STREAM, FrameDecoder};
use msgtape_protocol::{Ending, Exchange, Reply, Request, Response};
use msgtape_tape::Tape;
use serde_json::{Value, json};

use crate::support::*;

/// The usual question, as a cloud's client sends it: without the model, and with the version.
fn for_cloud(path: &str, dropped: &[&str]) -> transport::Request {
    let mut body = asking("Hi");
    body["anthropic_version"] = "2026-10-21".into();
    body.as_object_mut().unwrap().retain(|key, _| key != "model" && !dropped.contains(&&**key));
    transport::Request::post(path, body.to_string())
}

fn for_bedrock() -> transport::Request {
    for_cloud(&format!("/model/us.anthropic.{MODEL}/invoke-with-response-stream"), &["stream"])
}

fn rig(faults: &[&str]) -> Rig {
    Rig::new(tape([(asking("Hi"), saying("Hello"))]), with_faults(faults))
}

/// A Bedrock stream's events, the size of its largest chunk, and its ending.
async fn from_bedrock(rig: &Rig) -> (String, usize, Ending) {
    let client = Transport::new(Upstream::parse(&rig.server.base_url()).unwrap()).unwrap();
    let mut response = client.send(for_bedrock()).await.unwrap();
    assert_eq!((response.status, response.header("content-type")), (200, Some(EVENT_STREAM)));
    let (mut decoder, mut events, mut largest) = (FrameDecoder::default(), Vec::new(), 0);
    loop {
        match response.body.next().await.unwrap() {
            Piece::Chunk(chunk) => {
                largest = largest.max(chunk.len());
                decoder.feed(&chunk, &mut events).unwrap();
            }
            Piece::End(ending) => return (String::from_utf8(events).unwrap(), largest, ending),
        }
    }
}

#[tokio::test]
async fn one_tape_answers_every_platform() {
    let vertex =
        format!("/v1/projects/p/locations/l/publishers/anthropic/models/{MODEL}:streamRawPredict");
    let mut mantle = asking("Hi");
    mantle["model"] = format!("anthropic.{MODEL}").into();
    for request in [
        for_cloud(&vertex, &[]),
        post("/_mantle/anthropic/v1/messages", mantle),
        post("/_foundry/anthropic/v1/messages", asking("Hi")),
        post("/messages", asking("Hi")),
        post("/oauth/anthropic/v1/messages", asking("Hi")),
    ] {
        let rig = rig(&[]);
        assert_eq!(rig.client.send(request).await.text(), "Hello");
        rig.assert_passed();
    }
    let rig = rig(&[]);
    assert_eq!(Reply::from_stream(from_bedrock(&rig).await.0.as_bytes()).message.text(), "Hello");
    rig.assert_passed();
}

#[tokio::test]
async fn faults_keep_their_kind_in_bedrock_s_framing() {
    let (events, _, ending) = from_bedrock(&rig(&["reset@text"])).await;
    assert!(events.contains("message_start") && !events.contains("message_stop"));
    assert_ne!(ending, Ending::Complete);

    let (events, _, ending) = from_bedrock(&rig(&["cut@byte:30"])).await;
    assert_eq!((&*events, ending), ("", Ending::Complete));

    let (events, ..) = from_bedrock(&rig(&["error:rate_limit_error@text"])).await;
    assert!(events.contains("event: error") && events.contains("rate_limit_error"), "{events}");

    let (events, largest, _) = from_bedrock(&rig(&["chunk:7", "stall:1ms@text"])).await;
    assert!(events.contains("message_stop") && largest <= 7, "{largest}");

    let got = rig(&["status:529"]).client.send(for_bedrock()).await;
    assert_eq!((got.status, got.json()["message"].is_string()), (503, true));
    assert_eq!(got.headers["x-amzn-errortype"], "ServiceUnavailableException");
}

#[tokio::test]
async fn converse_is_refused_by_name_and_fails_the_run() {
    let rig = rig(&[]);
    let got = rig.client.send(post("/model/anthropic.claude-x/converse", "{}")).await;
    assert_eq!(got.status, 400);
    assert!(got.json()["message"].as_str().unwrap().contains("Converse"));
    assert!(kinds(&rig.run.verdict()).contains(&ProblemKind::Refusal));
}

#[tokio::test]
async fn the_server_s_own_refusal_has_the_platform_s_shape_and_fails_the_run() {
    let rig = rig(&[]);
    let got = rig.client.send(for_bedrock().header("content-encoding", "gzip").unwrap()).await;
    assert!(got.json()["message"].as_str().unwrap().contains("does not decompress"));
    assert!(kinds(&rig.run.verdict()).contains(&ProblemKind::Refusal));
}

fn one_call(request: Request, answer: Value) -> Rig {
    let response = Some(Response::json(200, answer.to_string()));
    let exchanges = vec![Exchange { number: 1, request, response }];
    Rig::new(Tape { exchanges, ..Tape::default() }, Options::default())
}

#[tokio::test]
async fn a_batch_s_results_are_fetched_from_the_replay_server() {
    let path = "/v1/messages/batches";
    let batch =
        json!({"id": "b1", "results_url": "https://upstream.test/v1/messages/batches/b1/results"});
    let request = Request { method: "GET".into(), path: path.into(), ..Request::default() };
    let rig = one_call(request, json!({"data": [batch, {"id": "b2", "results_url": null}]}));
    let got = rig.client.send(transport::Request::get(format!("/gateway{path}"))).await.json();
    assert_eq!(
        got["data"][0]["results_url"],
        format!("{}/gateway{path}/b1/results", rig.server.base_url())
    );
    assert_eq!(got["data"][1]["results_url"], Value::Null);
}

#[tokio::test]
async fn an_upload_matches_whatever_its_boundary() {
    let upload =
        |boundary: &str, text: &str| format!("--{boundary}\r\n\r\n{text}\r\n--{boundary}--\r\n");
    let request = Request {
        path: "/v1/files".into(),
        ..Request::messages(upload("msgtape-boundary", "a,b"))
    };
    let rig = one_call(request, json!({"id": "file_1"}));
    assert_ne!(rig.client.send(post("/v1/files", upload("5f3a", "a,c"))).await.status, 200);
    assert_eq!(
        rig.client.send(post("/v1/files", upload("5f3a", "a,b"))).await.json()["id"],
        "file_1"
    );
}
