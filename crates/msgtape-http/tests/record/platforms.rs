//! The upstream and the client see a platform's own bytes, and the tape their first-party form.

use msgtape_http::server::{self, Body, Chunk, Response};
use msgtape_http::transport::Request;
use msgtape_protocol::platform::{EVENT_STREAM, FrameEncoder};
use msgtape_protocol::{Ending, Platform};

use crate::support::*;

const INVOKE: &str = "/model/anthropic.claude-sonnet-4-6-v1%3A0/invoke-with-response-stream";
const ASKED: &str = r#"{"anthropic_version":"bedrock-2023-05-31","max_tokens":9,"messages":[]}"#;

fn frames() -> Vec<u8> {
    let mut frames = Vec::new();
    FrameEncoder::default().feed(answer().as_bytes(), &mut frames);
    frames
}

fn bedrock(frames: Vec<u8>) -> Rig {
    Rig::new(move |request: server::Request| {
        assert_eq!((request.target(), &*request.body), (INVOKE, ASKED.as_bytes()));
        let chunks: Vec<_> = frames.chunks(100).map(|chunk| Chunk::now(chunk.to_vec())).collect();
        async {
            Response::new(200, Body::script(chunks, Ending::Complete))
                .with_header("content-type", EVENT_STREAM)
        }
    })
}

#[tokio::test]
async fn bedrock_s_frames_are_relayed_and_its_events_are_stored() {
    let rig = bedrock(frames());
    let mut response =
        rig.client.send(Request::post(format!("/_bedrock{INVOKE}"), ASKED)).await.unwrap();
    assert_eq!(response.body.collect().await.unwrap(), (frames(), Ending::Complete));
    let [exchange] = rig.saved().await.0.exchanges.try_into().unwrap();
    assert_eq!(
        (exchange.request.platform, &*exchange.request.path),
        (Platform::Bedrock, "/v1/messages")
    );
    assert_eq!(exchange.response.unwrap().reply().message.text(), "Héllo 🌊");
}

#[tokio::test]
async fn a_damaged_frame_fails_the_recording() {
    let mut frames = frames();
    frames[150] ^= 1;
    let rig = bedrock(frames);
    let mut response = rig.client.send(Request::post(INVOKE, ASKED)).await.unwrap();
    assert_ne!(response.body.collect().await.unwrap().1, Ending::Complete);
    let outcome = rig.recorder.finish(true).await.to_string();
    assert!(
        outcome.contains("frame 1 of the Bedrock event stream, at byte 0, has a wrong checksum"),
        "{outcome}"
    );
}

#[tokio::test]
async fn a_signature_that_the_upstream_refuses_leads_to_intercept() {
    let rig = Rig::new(|_: server::Request| async { Response::json(403, r#"{"message":"No"}"#) });
    let signed = Request::post(INVOKE, ASKED)
        .header("authorization", "AWS4-HMAC-SHA256 Credential=a")
        .unwrap();
    let (_, body, _) = rig.call(signed).await;
    assert!(body.starts_with(r#"{"message":"#) && body.contains("--intercept"), "{body}");
    assert!(!rig.recorder.finish(true).await.is_saved());
}

#[tokio::test]
async fn a_path_without_v1_or_behind_an_oauth_prefix_is_stored() {
    let rig = Rig::new(|request: server::Request| {
        assert!(["/v1/messages", "/oauth/anthropic/v1/messages"].contains(&request.target()));
        answering(request)
    });
    for path in ["/messages", "/oauth/anthropic/v1/messages"] {
        assert_eq!(rig.call(Request::post(path, QUESTION)).await.1, answer());
    }
    assert_eq!(rig.saved().await.0.exchanges.len(), 2);
}

#[tokio::test]
async fn a_batch_s_results_are_fetched_through_the_recorder() {
    let batch =
        r#"{"id":"b1","results_url":"https://upstream.test/v1/messages/batches/b1/results"}"#;
    let rig = Rig::new(move |_: server::Request| async move { Response::json(200, batch) });
    let (_, body, _) = rig.call(Request::get("/v1/messages/batches/b1")).await;
    assert_eq!(body, batch.replace("https://upstream.test", &rig.client.upstream().to_string()));
    assert_eq!(rig.only_response().await.body.bytes, batch);
}
