//! Each platform's error shape.

use super::Platform;
use crate::json::{Document, Json, Object};
use crate::{ApiError, Endpoint, Response};

/// The header that names a Bedrock exception.
const EXCEPTION_HEADER: &str = "x-amzn-errortype";

/// Bedrock's exceptions in mid-stream, and the API's error types.
const STREAM_EXCEPTIONS: [(&str, &str); 5] = [
    ("internalServerException", "api_error"),
    ("modelTimeoutException", "timeout_error"),
    ("serviceUnavailableException", "overloaded_error"),
    ("throttlingException", "rate_limit_error"),
    ("validationException", "invalid_request_error"),
];

/// In an `error` event, the name of an exception that its error type does not give back.
const EXCEPTION_FIELD: &str = "bedrock_exception";

/// The API's envelope for a platform's own error body. `None` if it is not such a body.
pub(super) fn decode(status: u16, body: &[u8]) -> Option<String> {
    let document = Document::from_bytes(body).ok()?;
    // Vertex wraps the error of a streamed call in an array.
    let root = document.root().items().next().unwrap_or(document.root());
    if ApiError::from_envelope(root).is_some() {
        return (root.span() != document.root().span()).then(|| root.raw().into());
    }
    let message = message_of(root.get("error").unwrap_or(root))?;
    let error_type = ApiError::type_for_status(if status == 503 { 529 } else { status });
    Some(ApiError::new(error_type, message).to_envelope().to_string())
}

/// Puts an error in the platform's shape, unless the platform passes on the API's envelope.
pub(super) fn encode(platform: Platform, endpoint: Endpoint, response: &mut Response) {
    let Ok(document) = Document::from_bytes(&response.body.bytes) else { return };
    let Some(ApiError { message, .. }) = ApiError::from_envelope(document.root()) else { return };
    // Only the model's own service gives details, and an SDK reads them.
    let has_details = document.root().pointer("/error/details").is_some();
    let google = |status| {
        let error = Object::default().with("code", u64::from(response.status));
        Object::default().with("error", error.with("message", &*message).with("status", status))
    };
    let azure = |code| {
        Object::default()
            .with("error", Object::default().with("code", code).with("message", &*message))
    };
    let body = match (platform, response.status) {
        (Platform::Bedrock, status) => {
            if response.headers.get(EXCEPTION_HEADER).is_none() {
                let (status, exception) = bedrock_exception(status);
                response.status = status;
                response.headers.set(EXCEPTION_HEADER, exception);
            }
            Object::default().with("message", &*message)
        }
        _ if has_details => return,
        // The cloud's own front door gives these, before the model's service sees the request.
        (Platform::Vertex, 401) => google("UNAUTHENTICATED"),
        (Platform::Vertex, 403) => google("PERMISSION_DENIED"),
        (Platform::Vertex, 404) => google("NOT_FOUND"),
        (Platform::Vertex, 429) => google("RESOURCE_EXHAUSTED"),
        (Platform::Foundry, 401) => azure("401"),
        (Platform::Foundry, 404) if endpoint.takes_messages() => azure("DeploymentNotFound"),
        (Platform::Foundry, 429) => azure("RateLimitReached"),
        _ => return,
    };
    response.body.bytes = body.to_string().into();
}

/// The status and the exception that Bedrock has for one of the API's statuses.
fn bedrock_exception(status: u16) -> (u16, &'static str) {
    match status {
        401..=403 => (403, "AccessDeniedException"),
        404 => (404, "ResourceNotFoundException"),
        408 | 504 => (408, "ModelTimeoutException"),
        424 => (424, "ModelErrorException"),
        429 => (429, "ThrottlingException"),
        503 | 529 => (503, "ServiceUnavailableException"),
        ..500 => (status, "ValidationException"),
        _ => (status, "InternalServerException"),
    }
}

/// The `error` event for one of Bedrock's exceptions in mid-stream.
pub(super) fn event_of_exception(name: &str, message: &str) -> Object {
    match STREAM_EXCEPTIONS.iter().find(|(known, _)| *known == name) {
        Some((_, error_type)) => ApiError::new(*error_type, message).to_envelope(),
        None => ApiError::new("api_error", message).to_envelope().with(EXCEPTION_FIELD, name),
    }
}

/// The name and the payload of Bedrock's exception for an `error` event.
pub(super) fn exception_of_event(event: Json<'_>) -> (String, Object) {
    let error = ApiError::from_envelope(event).unwrap_or_else(|| ApiError::new("", event.raw()));
    let usual = STREAM_EXCEPTIONS.iter().find(|(_, error_type)| *error_type == error.error_type);
    // A frame's header holds at most 64 KB.
    let recorded = event.text(EXCEPTION_FIELD).filter(|name| name.len() < 256);
    let name = recorded.unwrap_or(usual.unwrap_or(&STREAM_EXCEPTIONS[0]).0.into());
    (name.into_owned(), Object::default().with("message", &*error.message))
}

/// AWS spells the key either way.
pub(super) fn message_of(error: Json<'_>) -> Option<String> {
    error.text("message").or_else(|| error.text("Message")).map(String::from)
}
