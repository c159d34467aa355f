//! Where a platform's client meets a handler that knows only the Messages API's own form.

mod batches;
mod framing;

use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use msgtape_protocol::platform::{self, EVENT_STREAM, RequestError};
use msgtape_protocol::{Endpoint, Headers, Platform};

pub(crate) use batches::BatchesUrl;

use crate::server::{Handler, Request, Response};

/// Gives `answer` the request in the API's own form, and puts its response in the client's.
///
/// A request that has no such form is refused, and `handler` is [told](Handler::refused).
pub async fn translate<Answer: Future<Output = Response>>(
    handler: &impl Handler,
    request: Request,
    answer: impl FnOnce(Request) -> Answer,
) -> Response {
    let (platform, endpoint) = (platform_of(&request), Endpoint::of(request.uri.path()));
    if is_telemetry(&request, endpoint) {
        return Response::error(404, "msgtape: only calls to the API are replayed").without_retry();
    }
    if platform.is_first_party() && !matches!(endpoint, Endpoint::Files | Endpoint::Batches) {
        return answer(request).await;
    }
    // Boxed, so that its size is not added to that of every first-party request.
    Box::pin(async move {
        let mut decoded = match decode(&request) {
            Ok(decoded) => decoded,
            Err(error) => {
                handler.refused(&request, &error.to_string());
                let refusal = Response::error(400, format!("msgtape: {error}")).without_retry();
                return encode(platform, endpoint, refusal).await;
            }
        };
        // A cloud has its own ways to authenticate, and its clients can be told to skip them.
        if !platform.is_first_party() && !decoded.headers.contains_key("authorization") {
            decoded.headers.entry("x-api-key").or_insert(HeaderValue::from_static("none"));
        }
        let (endpoint, batches) = (Endpoint::of(decoded.uri.path()), BatchesUrl::of(&request));
        drop(request);
        let mut response = answer(decoded).await;
        if let Some(batches) = batches {
            batches.put_into(&mut response).await;
        }
        encode(platform, endpoint, response).await
    })
    .await
}

/// Claude Code reports to the API's host, whatever its base URL is. No tape holds those calls.
fn is_telemetry(request: &Request, endpoint: Endpoint) -> bool {
    let host = request.arrival.intercepted.as_ref().map(|authority| authority.host());
    host == Some("api.anthropic.com")
        && endpoint == Endpoint::Other
        && request.uri.path().starts_with("/api/")
}

/// The platform that the client believes it is calling.
pub(crate) fn platform_of(request: &Request) -> Platform {
    let host = request.arrival.intercepted.as_ref().map_or("", |authority| authority.host());
    Platform::of_call(host, request.uri.path(), |name| request.header(name))
}

/// The request in the API's own form. It keeps every header that the translation does not concern.
pub(crate) fn decode(request: &Request) -> Result<Request, RequestError> {
    let (mut decoded, platform) = (request.clone(), platform_of(request));
    if platform.is_first_party() && Endpoint::of(request.uri.path()) != Endpoint::Files {
        return Ok(decoded);
    }
    let own = platform::decode_request(msgtape_protocol::Request {
        method: request.method.to_string(),
        path: request.target().into(),
        headers: Some(plain_headers(&request.headers)),
        body: (!request.body.is_empty()).then(|| request.body.clone().into()),
        platform,
        ..Default::default()
    })?;
    decoded.uri = own.path.parse().unwrap_or_default();
    decoded.headers = header_map(&own.headers.unwrap_or_default());
    decoded.body = own.body.map(|body| body.bytes()).unwrap_or_default();
    decoded.arrival.platform = platform;
    Ok(decoded)
}

/// The response in a platform's framing and error shape, with its delays and its ending.
pub(crate) async fn encode(
    platform: Platform,
    endpoint: Endpoint,
    mut response: Response,
) -> Response {
    let status = response.status.as_u16();
    if platform.is_first_party() || (platform != Platform::Bedrock && status == 200) {
        return response;
    }
    let headers = plain_headers(&response.headers);
    let is_stream = status == 200
        && headers.get("content-type").is_some_and(|name| name.starts_with("text/event-stream"));
    let before = if is_stream { Default::default() } else { response.body.gather().await };
    let mut own = msgtape_protocol::Response {
        headers,
        is_stream,
        ..msgtape_protocol::Response::json(status, before.clone())
    };
    platform::encode_response(platform, endpoint, &mut own);
    response.status = StatusCode::from_u16(own.status).unwrap_or(response.status);
    response.headers = header_map(&own.headers);
    response.headers.remove(CONTENT_LENGTH);
    if is_stream && own.headers.get("content-type") == Some(EVENT_STREAM) {
        response.body.map_chunks(framing::framed).await;
    } else if own.body.bytes != before {
        response.body.replace(own.body.bytes).await;
    }
    response
}

/// Every header, as the protocol's types hold them.
pub(crate) fn plain_headers(headers: &HeaderMap) -> Headers {
    headers.iter().map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes()))).collect()
}

fn header_map(headers: &Headers) -> HeaderMap {
    let parsed =
        |(name, value): (&str, &str)| Some((HeaderName::try_from(name).ok()?, value.parse().ok()?));
    headers.iter().filter_map(parsed).collect()
}
