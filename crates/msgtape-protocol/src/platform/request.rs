//! A platform's request, in the API's own form.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::{Platform, VERTEX_MODELS, bedrock_call};
use crate::json::{Document, Json, Kind, quote_into};
use crate::{API_VERSIONS, Content, Endpoint, Headers, Request, multipart};

/// Why a platform's request has no first-party form.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// It is a call to `/converse` or `/converse-stream`.
    #[error(
        "Bedrock's Converse API is another protocol, which msgtape does not speak; call InvokeModel instead"
    )]
    Converse,
    /// It asks Bedrock to count tokens, and does not wrap a request.
    #[error("a request to count tokens on Bedrock needs `input.invokeModel.body`, in base64")]
    NothingToCount,
}

/// The platforms' own names for the first version of the API.
const FIRST_VERSIONS: [&str; 2] = ["bedrock-2023-05-31", "vertex-2023-10-16"];

/// Fields that platforms take in the body, and the API as headers.
const HEADER_FIELDS: [&str; 3] = ["anthropic_version", "anthropic_beta", "user_profile_id"];

/// Bedrock counts a whole request. These fields do not change the count, and the API refuses them.
const NOT_COUNTED: [&str; 6] =
    ["max_tokens", "metadata", "stop_sequences", "temperature", "top_k", "top_p"];

/// Turns a request as it was sent to [`Request::platform`] into the API's own form.
///
/// The model keeps the platform's name. A call that is not for the Messages API, such as one to
/// another maker's model, only loses its [mount](Platform::mount).
pub fn decode_request(mut request: Request) -> Result<Request, RequestError> {
    if let Some((_, rest)) = Platform::split_mount(&request.path) {
        request.path = rest.into();
    }
    match request.platform {
        Platform::Anthropic => {}
        Platform::Bedrock => decode_bedrock(&mut request)?,
        Platform::Vertex => decode_vertex(&mut request),
        Platform::Mantle | Platform::Foundry => {
            request.path = Endpoint::route(&request.path).into_owned();
            let has_profile =
                |body: &Bytes| memchr::memmem::find(body, b"\"user_profile_id\"").is_some();
            let is_mantle =
                request.platform == Platform::Mantle && request.endpoint().takes_messages();
            if let Some(body) = body_of(&request).filter(|body| is_mantle && has_profile(body)) {
                rebuild(&mut request, &body, &Changes::default());
            }
        }
    }
    if request.endpoint() == Endpoint::Files {
        fix_boundary(&mut request);
    }
    Ok(request)
}

/// An upload gets the same bytes each time, in place of those with its client's random boundary.
fn fix_boundary(request: &mut Request) {
    let Some(body) = &mut request.body else { return };
    let Some((boundary, fixed)) = multipart::with_fixed_boundary(&body.bytes()) else { return };
    body.content = Content::Whole(fixed.into());
    if let Some(headers) = &mut request.headers {
        headers.set("content-type", &format!("multipart/form-data; boundary={boundary}"));
        headers.remove("content-length");
    }
}

/// What the path said, and the body must now say.
#[derive(Default)]
struct Changes<'a> {
    model: Option<&'a str>,
    stream: bool,
    dropped: &'a [&'a str],
}

fn decode_bedrock(request: &mut Request) -> Result<(), RequestError> {
    let Some((model, action)) = bedrock_call(without_query(&request.path)) else { return Ok(()) };
    let model = percent_decode_str(model).decode_utf8_lossy().into_owned();
    let mut changes = Changes { model: Some(&model), ..Changes::default() };
    let (path, body) = match action {
        "converse" | "converse-stream" => return Err(RequestError::Converse),
        "count-tokens" => {
            changes.dropped = &NOT_COUNTED;
            let wrapped = body_of(request).map(|body| counted_body(&body));
            ("/v1/messages/count_tokens", wrapped.transpose()?)
        }
        _ => {
            changes.stream = action == "invoke-with-response-stream";
            ("/v1/messages", body_of(request))
        }
    };
    let has = |key: &str| {
        let document = body.as_ref().and_then(|body| Document::from_bytes(body).ok());
        document.is_some_and(|document| document.root().get(key).is_some())
    };
    let is_claude =
        model.contains("anthropic.") || model.starts_with("claude") || has("anthropic_version");
    // A `prompt` is for the older Text Completions API.
    let may_be_prompt =
        body.as_ref().is_some_and(|body| memchr::memmem::find(body, b"\"prompt\"").is_some());
    if !is_claude || (may_be_prompt && has("prompt") && !has("messages")) {
        return Ok(());
    }
    request.path = path.into();
    if let Some(body) = body {
        // Bedrock reads the version from the body alone.
        request.headers.get_or_insert_default().remove("anthropic-version");
        rebuild(request, &body, &changes);
    }
    Ok(())
}

fn counted_body(wrapper: &[u8]) -> Result<Bytes, RequestError> {
    let document = Document::from_bytes(wrapper).map_err(|_| RequestError::NothingToCount)?;
    if document.root().pointer("/input/converse").is_some() {
        return Err(RequestError::Converse);
    }
    let encoded = document.root().pointer("/input/invokeModel/body").and_then(Json::as_str);
    let decoded = encoded.and_then(|text| BASE64_STANDARD.decode(&*text).ok());
    decoded.map(Bytes::from).ok_or(RequestError::NothingToCount)
}

fn decode_vertex(request: &mut Request) {
    let Some((_, call)) = without_query(&request.path).split_once(VERTEX_MODELS) else { return };
    let call = percent_decode_str(call).decode_utf8_lossy().into_owned();
    let Some((model, "rawPredict" | "streamRawPredict")) = call.rsplit_once(':') else { return };
    let is_count = model == "count-tokens";
    request.path = if is_count { "/v1/messages/count_tokens" } else { "/v1/messages" }.into();
    let Some(body) = body_of(request) else { return };
    // Betas come in a header. If a cassette has dropped the headers, a version would claim that there were none.
    let was_filtered = request.headers.as_ref().is_none_or(|headers| {
        ["anthropic-beta", "anthropic-version", "host", "user-agent"]
            .iter()
            .all(|name| headers.get(name).is_none())
    });
    // Counting needs no version. Any other call has it in the body.
    let headers = request.headers.get_or_insert_default();
    match is_count {
        true => headers.set("anthropic-version", API_VERSIONS[0]),
        false => drop(headers.remove("anthropic-version")),
    }
    rebuild(request, &body, &Changes { model: (!is_count).then_some(model), ..Changes::default() });
    if was_filtered {
        request.headers.take_if(|headers| headers.get("anthropic-beta").is_none());
    }
}

/// Gives the request this body, changed. One that is no JSON object is left for the rules to refuse.
fn rebuild(request: &mut Request, body: &Bytes, changes: &Changes<'_>) {
    let document =
        Document::from_bytes(body).ok().filter(|body| body.root().kind() == Kind::Object);
    let rebuilt = document.map_or(body.clone(), |document| {
        move_to_headers(document.root(), request.headers.get_or_insert_default());
        changes.applied_to(document.root()).into()
    });
    if let Some(body) = &mut request.body {
        body.content = Content::Whole(rebuilt);
    }
}

fn move_to_headers(body: Json<'_>, headers: &mut Headers) {
    if let Some(version) = body.text("anthropic_version") {
        let is_first = FIRST_VERSIONS.contains(&&*version);
        headers.set("anthropic-version", if is_first { API_VERSIONS[0] } else { &version });
    }
    for beta in body.list("anthropic_beta").filter_map(Json::as_str) {
        // The TypeScript SDK sends each beta in both places.
        let mut sent = headers.get("anthropic-beta").unwrap_or_default().split(',');
        if !sent.any(|name| name.trim() == beta) {
            headers.append("anthropic-beta", &beta);
        }
    }
    if let Some(profile) = body.text("user_profile_id") {
        headers.set("anthropic-user-profile-id", &profile);
    }
    headers.remove("content-length");
}

impl Changes<'_> {
    fn applied_to(&self, body: Json<'_>) -> String {
        let mut out = String::with_capacity(body.raw().len() + 128);
        out.push('{');
        if let Some(model) = self.model {
            out.push_str("\"model\":");
            quote_into(model, &mut out);
            out.push(',');
        }
        for (key, value) in body.entries() {
            let is_replaced = (self.model.is_some() && key.is_str("model"))
                || (self.stream && key.is_str("stream"));
            if !is_replaced
                && !HEADER_FIELDS.iter().chain(self.dropped).any(|name| key.is_str(name))
            {
                out.extend([key.raw(), ":", value.raw(), ","]);
            }
        }
        if self.stream {
            out.push_str("\"stream\":true");
        } else if out.ends_with(',') {
            out.pop();
        }
        out + "}"
    }
}

fn body_of(request: &Request) -> Option<Bytes> {
    request.body.as_ref().map(|body| body.bytes())
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}
