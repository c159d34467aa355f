use std::time::Duration;

use msgtape_protocol::platform::{self, FrameDecoder, FrameEncoder, FrameFault, RequestError};
use msgtape_protocol::{ApiError, Chunk, Ending, Endpoint, Platform, Request, Response};

const EVENTS: &str = "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":7}}}\n\n\
    event: message_delta\ndata: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":3}}\n\n";

fn decoded(
    path: &str,
    headers: &[(&str, &str)],
    body: &'static str,
) -> Result<Request, RequestError> {
    let platform = Platform::of_call("", path, |_| None);
    let headers = Some(headers.iter().copied().collect());
    platform::decode_request(Request {
        path: path.into(),
        headers,
        platform,
        ..Request::messages(body)
    })
}

fn text(request: &Request) -> String {
    String::from_utf8(request.body.as_ref().unwrap().bytes().into()).unwrap()
}

fn framed(events: &str) -> Vec<u8> {
    let (mut encoder, mut frames) = (FrameEncoder::default(), Vec::new());
    encoder.feed(events.as_bytes(), &mut frames);
    encoder.finish(&mut frames);
    frames
}

fn unframed(frames: &[u8], size: usize) -> Result<String, platform::FrameError> {
    let (mut decoder, mut events) = (FrameDecoder::default(), Vec::new());
    frames.chunks(size).try_for_each(|chunk| decoder.feed(chunk, &mut events))?;
    decoder.finish().map(|()| String::from_utf8(events).unwrap())
}

#[test]
fn a_platform_is_known_by_its_host() {
    for (host, platform) in [
        ("api.anthropic.com:443", Some(Platform::Anthropic)),
        ("aws-external-anthropic.us-east-1.api.aws", Some(Platform::Anthropic)),
        ("bedrock-runtime.eu-central-1.amazonaws.com", Some(Platform::Bedrock)),
        ("bedrock-mantle.us-east-1.api.aws", Some(Platform::Mantle)),
        ("aiplatform.googleapis.com", Some(Platform::Vertex)),
        ("us-east5-aiplatform.googleapis.com", Some(Platform::Vertex)),
        ("aiplatform.eu.rep.googleapis.com", Some(Platform::Vertex)),
        ("acme.services.ai.azure.com", Some(Platform::Foundry)),
        ("oauth2.googleapis.com", None),
        ("sts.us-east-1.amazonaws.com", None),
        ("api.anthropic.com.example.test", None),
    ] {
        assert_eq!(Platform::of_host(host), platform, "{host}");
    }
}

#[test]
fn every_name_of_a_model_has_one_neutral_form() {
    for name in [
        "claude-haiku-4-5-20251001",
        "anthropic.claude-haiku-4-5",
        "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "claude-haiku-4-5@20251001",
    ] {
        assert_eq!(platform::neutral_model(name), "claude-haiku-4-5", "{name}");
    }
    for (name, neutral) in [
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet-20241022"),
        ("anthropic.claude-3-5-sonnet-20241022-v2:0", "claude-3-5-sonnet-20241022"),
        ("anthropic.claude-v2:1", "claude-v2:1"),
        ("arn:aws:bedrock:us-east-1:123456789012:provisioned-model/a1", "provisioned-model/a1"),
        ("llama-v2", "llama-v2"),
    ] {
        assert_eq!(platform::neutral_model(name), neutral);
    }
}

#[test]
fn bedrock_s_path_and_body_become_the_api_s() {
    let request = decoded(
        "/_bedrock/model/us.anthropic.claude-x-v1%3A0/invoke-with-response-stream",
        &[("anthropic-beta", "a")],
        r#"{"messages": [], "anthropic_version": "bedrock-2023-05-31", "anthropic_beta": ["a", "b"]}"#,
    )
    .unwrap();
    assert_eq!((request.platform, &*request.path), (Platform::Bedrock, "/v1/messages"));
    assert_eq!(
        text(&request),
        r#"{"model":"us.anthropic.claude-x-v1:0","messages":[],"stream":true}"#
    );
    assert_eq!(request.betas().unwrap(), ["a", "b"]);
    assert_eq!(request.headers.unwrap().get("anthropic-version"), Some("2023-06-01"));

    // The body is {"max_tokens":1,"messages":[]}.
    let count = r#"{"input":{"invokeModel":{"body":"eyJtYXhfdG9rZW5zIjoxLCJtZXNzYWdlcyI6W119"}}}"#;
    let request = decoded("/model/anthropic.claude-x/count-tokens", &[], count).unwrap();
    assert_eq!(request.endpoint(), Endpoint::CountTokens);
    assert_eq!(text(&request), r#"{"model":"anthropic.claude-x","messages":[]}"#);
}

#[test]
fn other_protocols_on_bedrock_are_not_taken_for_messages() {
    let endpoint = |path, body| decoded(path, &[], body).map(|request| request.endpoint());
    assert_eq!(endpoint("/model/anthropic.claude-x/converse", "{}"), Err(RequestError::Converse));
    assert_eq!(
        endpoint("/model/anthropic.claude-x/count-tokens", "{}"),
        Err(RequestError::NothingToCount)
    );
    assert_eq!(
        endpoint("/model/anthropic.claude-v2/invoke", r#"{"prompt":"a"}"#),
        Ok(Endpoint::Other)
    );
    assert_eq!(
        endpoint("/model/amazon.nova-pro-v1:0/invoke", r#"{"messages":[]}"#),
        Ok(Endpoint::Other)
    );
}

#[test]
fn vertex_s_path_and_body_become_the_api_s() {
    let path = "/v1/projects/p/locations/l/publishers/anthropic/models/claude-x%4020250514:streamRawPredict";
    let body = r#"{"stream":true,"anthropic_version":"2026-10-21"}"#;
    let request = decoded(path, &[("host", "a.test")], body).unwrap();
    assert_eq!((request.platform, &*request.path), (Platform::Vertex, "/v1/messages"));
    assert_eq!(text(&request), r#"{"model":"claude-x@20250514","stream":true}"#);
    assert_eq!(request.betas(), Some(vec![]));
    assert_eq!(decoded(path, &[], body).unwrap().betas(), None, "a cassette dropped the headers");
}

#[test]
fn events_survive_framing_at_any_chunk_size() {
    let error = ApiError::new("overloaded_error", "Overloaded").to_envelope();
    let events = format!("{EVENTS}event: error\ndata: {error}\n\n");
    let frames = framed(&events);
    assert!(String::from_utf8_lossy(&frames).contains("serviceUnavailableException"));
    for size in [1, 7, frames.len()] {
        assert_eq!(unframed(&frames, size).unwrap(), events);
    }
}

#[test]
fn a_framed_stream_has_metrics_and_no_ping() {
    let events =
        format!("{EVENTS}data: {{\"type\":\"ping\"}}\n\ndata: {{\"type\":\"message_stop\"}}\n\n");
    let events = unframed(&framed(&events), 64).unwrap();
    assert!(events.contains(r#"{"inputTokenCount":7,"outputTokenCount":3,"#), "{events}");
    assert!(!events.contains("ping"));
}

#[test]
fn a_damaged_frame_is_named_at_once() {
    let frames = framed(EVENTS);
    let second = usize::from(u16::from_be_bytes([frames[2], frames[3]]));
    let damaged = |at: usize, byte: u8, length: usize| {
        let mut frames = frames[..length].to_vec();
        frames[second + at] ^= byte;
        unframed(&frames, 5).unwrap_err()
    };
    // The first two need no more than the frame's first twelve bytes.
    assert!(matches!(damaged(0, 0xff, second + 12).fault, FrameFault::Length(4_278_190_080..)));
    assert_eq!(damaged(1, 1, second + 12).fault, FrameFault::Checksum);
    assert_eq!(
        damaged(40, 1, frames.len()).to_string(),
        format!("frame 2 of the Bedrock event stream, at byte {second}, has a wrong checksum")
    );
    assert_eq!(damaged(0, 0, second + 20).fault, FrameFault::Truncated(20));
    let cut = framed(&EVENTS[..EVENTS.len() - 9]);
    assert!(matches!(unframed(&cut, 5).unwrap_err().fault, FrameFault::Truncated(_)));
}

#[test]
fn a_decoded_stream_keeps_its_times_and_its_ending() {
    let frames = framed(EVENTS);
    let chunk = |end, millis| Chunk { end, at: Duration::from_millis(millis) };
    let cut = frames.len() - 1;
    let response = Response {
        chunks: vec![chunk(5, 1), chunk(cut, 2)],
        ending: Ending::Reset,
        ..Response::json(200, frames[..cut].to_vec())
    };
    let response =
        platform::decode_response(Platform::Bedrock, Endpoint::Messages, response).unwrap();
    let first = EVENTS.split_inclusive("\n\n").next().unwrap();
    assert_eq!(response.body.bytes, first);
    assert_eq!(response.chunks, [chunk(first.len(), 2)]);
    assert_eq!((response.is_stream, response.ending), (true, Ending::Reset));
}

#[test]
fn an_error_takes_each_platform_s_shape_and_comes_back() {
    for (platform, status, shown, body) in [
        (Platform::Bedrock, 529, 503, r#"{"message":"No"}"#),
        (
            Platform::Vertex,
            429,
            429,
            r#"{"error":{"code":429,"message":"No","status":"RESOURCE_EXHAUSTED"}}"#,
        ),
        (Platform::Foundry, 404, 404, r#"{"error":{"code":"DeploymentNotFound","message":"No"}}"#),
        (
            Platform::Mantle,
            500,
            500,
            r#"{"type":"error","error":{"type":"api_error","message":"No"}}"#,
        ),
    ] {
        let envelope = ApiError::for_status(status, "No").to_envelope().to_string();
        let mut response = Response::json(status, envelope.clone());
        platform::encode_response(platform, Endpoint::Messages, &mut response);
        assert_eq!((response.status, &*response.body.bytes), (shown, body.as_bytes()));
        let response = platform::decode_response(platform, Endpoint::Messages, response).unwrap();
        assert_eq!(response.body.bytes, envelope);
    }
}
