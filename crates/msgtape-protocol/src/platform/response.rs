//! A response, between a platform's form and the API's own.

use super::{EVENT_STREAM, FrameDecoder, FrameError, Platform, errors};
use crate::json::{Document, Json};
use crate::{Chunk, Ending, Endpoint, Response};

const BEDROCK_REQUEST_ID: &str = "x-amzn-requestid";

/// Bedrock repeats a message's `usage` in headers, which some libraries read instead.
const USAGE_HEADERS: [(&str, &str); 4] = [
    ("input_tokens", "x-amzn-bedrock-input-token-count"),
    ("output_tokens", "x-amzn-bedrock-output-token-count"),
    ("cache_read_input_tokens", "x-amzn-bedrock-cache-read-input-token-count"),
    ("cache_creation_input_tokens", "x-amzn-bedrock-cache-write-input-token-count"),
];

/// Turns a platform's response into the API's own form. `endpoint` is that of the decoded request.
///
/// Bedrock's event stream becomes server-sent events, and keeps the times of its chunks.
pub fn decode_response(
    platform: Platform,
    endpoint: Endpoint,
    mut response: Response,
) -> Result<Response, FrameError> {
    if platform.is_first_party() || endpoint == Endpoint::Other {
        return Ok(response);
    }
    if let Some(id) = response.headers.remove(BEDROCK_REQUEST_ID) {
        response.headers.set("request-id", &id);
    }
    let body = &response.body.bytes;
    // A cassette may have no headers. A frame begins with its length, whose first byte is no text.
    let is_framed =
        response.headers.get("content-type").is_some_and(|name| name.starts_with(EVENT_STREAM))
            || body.first() == Some(&0);
    let decoded = match (platform, endpoint) {
        _ if response.status != 200 => errors::decode(response.status, body),
        (Platform::Bedrock, Endpoint::Messages) if is_framed => return unframe(response),
        (Platform::Bedrock, Endpoint::CountTokens) => {
            rename_count(body, "inputTokens", "input_tokens")
        }
        _ => None,
    };
    if let Some(decoded) = decoded {
        response.body.bytes = decoded.into();
        response.chunks.drain(..response.chunks.len().saturating_sub(1));
        response.chunks.iter_mut().for_each(|chunk| chunk.end = response.body.bytes.len());
        response.headers.remove("content-length");
    }
    Ok(response)
}

/// Turns a response in the API's own form into a platform's, but for the body of a stream.
///
/// Send that through a [`FrameEncoder`](super::FrameEncoder) if the content type is now [`EVENT_STREAM`].
pub fn encode_response(platform: Platform, endpoint: Endpoint, response: &mut Response) {
    if response.status != 200 {
        errors::encode(platform, endpoint, response);
    }
    if platform != Platform::Bedrock {
        return;
    }
    if let Some(id) = response.headers.get("request-id").map(String::from) {
        response.headers.set(BEDROCK_REQUEST_ID, &id);
    }
    match endpoint {
        _ if response.status != 200 => {}
        Endpoint::Messages if response.is_stream => {
            response.headers.set("content-type", EVENT_STREAM);
            response.headers.set("x-amzn-bedrock-content-type", "application/json");
        }
        Endpoint::Messages => {
            let Ok(message) = Document::from_bytes(&response.body.bytes) else { return };
            for (field, header) in USAGE_HEADERS {
                let count =
                    message.root().get("usage").and_then(|usage| usage.get(field)?.as_u64());
                if let Some(count) = count {
                    response.headers.set(header, &count.to_string());
                }
            }
        }
        Endpoint::CountTokens => {
            if let Some(body) = rename_count(&response.body.bytes, "input_tokens", "inputTokens") {
                response.body.bytes = body.into();
            }
        }
        _ => {}
    }
}

fn rename_count(body: &[u8], from: &str, to: &str) -> Option<String> {
    let count = Document::from_bytes(body).ok()?.root().get(from).and_then(Json::as_u64)?;
    Some(format!("{{\"{to}\":{count}}}"))
}

fn unframe(mut response: Response) -> Result<Response, FrameError> {
    let framed = std::mem::take(&mut response.body.bytes);
    let (mut decoder, mut events, mut fed) = (FrameDecoder::default(), Vec::new(), 0);
    for Chunk { end, at } in std::mem::take(&mut response.chunks) {
        let (before, end) = (events.len(), end.clamp(fed, framed.len()));
        decoder.feed(&framed[fed..end], &mut events)?;
        fed = end;
        if events.len() > before {
            response.chunks.push(Chunk { end: events.len(), at });
        }
    }
    decoder.feed(&framed[fed..], &mut events)?;
    if response.ending == Ending::Complete {
        decoder.finish()?;
    }
    response.headers.remove("content-length");
    response.headers.set("content-type", "text/event-stream; charset=utf-8");
    response.body.bytes = events.into();
    Ok(Response { is_stream: true, ..response })
}
