//! Tells what some bytes are.
//!
//! A file that the user named gets the benefit of the doubt. One found in a folder must show that
//! it belongs to the Messages API, so that a project's other data raises no alarm.

use msgtape_protocol::ApiError;
use msgtape_protocol::json::{Document, Json, JsonError, Kind};

use msgtape_tape::files::{Impostor, contains};
use msgtape_tape::is_event_stream;

const EVENT_MARKS: [&str; 5] =
    ["message_start", "message_delta", "message_stop", "content_block_", "\"type\":\"error\""];
/// How far into broken JSON the key that says what it is may lie.
const OPENING_BYTES: usize = 64;
const NOT_RECOGNISED: &str = "not a Messages API stream, request, response, tape or cassette";

/// What a file's first bytes say.
pub enum Start {
    Stream,
    /// It has to be read whole to tell more.
    Json,
    /// A cassette.
    Yaml,
    /// The binary event stream of an AWS service.
    Frames,
    Other(Content),
}

/// What a file is, if it is no stream.
pub enum Content {
    Request,
    /// A message or an error envelope, with the status that it implies.
    Response(u16),
    /// Another tool's recording.
    Cassette,
    /// Ours, but unreadable, and why.
    Broken(String),
    /// The traffic of another API, and what it is.
    OtherApi(String),
    /// Anything else, and what it is.
    Foreign(String),
}

/// Judges by a file's first bytes. `trusted` says that the file is meant to be ours.
pub fn by_start(start: &[u8], trusted: bool) -> Start {
    let text = start.trim_ascii_start();
    let foreign = |what: &str| Start::Other(Content::Foreign(what.into()));
    match Impostor::of(text) {
        Some(other @ Impostor::OpenAiStream) => {
            return Start::Other(Content::OtherApi(other.to_string()));
        }
        Some(impostor) => return foreign(&impostor.to_string()),
        None => {}
    }
    match text {
        [] => foreign("it is empty"),
        [b'{' | b'[', ..] => Start::Json,
        [b'`', b'`', b'`', ..] => {
            foreign("it starts with a Markdown code fence; remove the fences")
        }
        [b'/', b'/' | b'*', ..] => foreign("it starts with a comment, which JSON does not allow"),
        _ if is_event_stream(text) => event_stream(text, trusted),
        _ if trusted && b"event:".starts_with(text) => Start::Stream,
        _ if is_yaml_cassette(text) => Start::Yaml,
        // The standard has a reader pass over lines that it does not know.
        _ if trusted && contains(text, "\nevent: message_start") => Start::Stream,
        [0, ..] if contains(&text[..text.len().min(OPENING_BYTES * 4)], ":message-type") => {
            Start::Frames
        }
        [0, 1..=127, 0, ..] | [1..=127, 0, _, 0, ..] => {
            foreign("it is UTF-16 without a byte-order mark; save it as UTF-8")
        }
        _ => foreign(NOT_RECOGNISED),
    }
}

fn event_stream(text: &[u8], trusted: bool) -> Start {
    let lines = || text.split(|byte| matches!(byte, b'\n' | b'\r'));
    let has_mark = |line: &[u8], marks: &[&str]| marks.iter().any(|mark| contains(line, mark));
    let mut fields =
        lines().filter(|line| line.starts_with(b"event:") || line.starts_with(b"data:"));
    if trusted || fields.any(|line| has_mark(line, &EVENT_MARKS)) {
        Start::Stream
    } else {
        Start::Other(Content::Foreign(NOT_RECOGNISED.into()))
    }
}

/// Whether a file starts as a cassette does.
pub fn is_cassette(start: &[u8]) -> bool {
    let opening = &start[..start.len().min(OPENING_BYTES)];
    let keys = ["\"log\"", "\"interactions\"", "\"http_interactions\""];
    is_yaml_cassette(start)
        || (opening.starts_with(b"{") && keys.iter().any(|key| contains(opening, key)))
}

fn is_yaml_cassette(text: &[u8]) -> bool {
    let keys = ["interactions:", "http_interactions:", "- request:"];
    text.split(|byte| matches!(byte, b'\n' | b'\r'))
        .any(|line| keys.iter().any(|key| line.starts_with(key.as_bytes())))
}

/// Judges a whole file that starts like JSON.
pub fn by_json(text: &[u8], trusted: bool) -> Content {
    match Document::from_bytes(text) {
        Ok(document) => valid_json(document.root(), trusted),
        Err(error) => invalid_json(text, &error, trusted),
    }
}

fn valid_json(root: Json<'_>, trusted: bool) -> Content {
    let has = |key| root.get(key).is_some();
    let is_list = |key| root.get(key).is_some_and(|value| value.kind() == Kind::Array);
    let is_message = root.is_type("message") && (has("stop_reason") || has("usage"));
    let is_cassette = root.pointer("/log/entries").is_some()
        || is_list("interactions")
        || is_list("http_interactions");
    let first_event = root.items().next().or(trusted.then_some(root));
    if is_cassette || first_event.is_some_and(|first| opens_events(first, trusted)) {
        Content::Cassette
    } else if has("choices") || root.get("object").is_some_and(|name| name.is_str("response")) {
        Content::OtherApi("it is an OpenAI response, not a Messages API one".into())
    } else if has("error") && (trusted || root.is_type("error")) && !is_message {
        let status = ApiError::from_envelope(root)
            .and_then(|error| ApiError::status_for_type(&error.error_type));
        Content::Response(status.unwrap_or(500))
    } else if is_message
        || (trusted
            && (root.is_type("message") || has("stop_reason") || (has("role") && has("content"))))
    {
        Content::Response(200)
    } else if is_plainly_our_request(root)
        || (trusted && ["messages", "model", "max_tokens"].into_iter().any(has))
    {
        Content::Request
    } else {
        Content::Foreign(format!("it is JSON, but {NOT_RECOGNISED}"))
    }
}

/// In a folder, a few events from the middle of a stream are a unit test's data, not a recording.
fn opens_events(first: Json<'_>, trusted: bool) -> bool {
    let name = first.text("type").unwrap_or_default();
    matches!(&*name, "message_start" | "ping")
        || (trusted && EVENT_MARKS.iter().any(|mark| name.starts_with(mark)))
}

/// Chat-completions requests have `model` and `messages` too.
fn is_plainly_our_request(root: Json<'_>) -> bool {
    let Some(model) = root.text("model").filter(|_| root.get("messages").is_some()) else {
        return false;
    };
    let is_chat_completion = ["max_completion_tokens", "response_format", "stream_options", "n"]
        .iter()
        .any(|key| root.get(key).is_some())
        || root.list("tools").any(|tool| tool.is_type("function"));
    let opens_with_system =
        root.pointer("/messages/0/role").is_some_and(|role| role.is_str("system"));
    let is_openai_model =
        ["gpt", "o1", "o3", "o4", "openai/"].iter().any(|name| model.starts_with(name));
    model.starts_with("claude")
        || (root.get("max_tokens").is_some()
            && !is_chat_completion
            && !opens_with_system
            && !is_openai_model)
}

fn invalid_json(text: &[u8], error: &JsonError, trusted: bool) -> Content {
    let text = text.trim_ascii_start();
    let (first_line, rest) = text.split_at(memchr::memchr(b'\n', text).unwrap_or(text.len()));
    match Document::from_bytes(first_line) {
        Ok(first) if opens_events(first.root(), trusted) => return Content::Cassette,
        Ok(_) if rest.trim_ascii_start().starts_with(b"{") => {
            return Content::Foreign("it holds more than one JSON value".into());
        }
        _ => {}
    }
    let cause = format!("invalid JSON: {error}");
    // Logs and TOML start with a bracket too.
    let is_object = text.starts_with(b"{");
    let names_claude = contains(text, "\"claude-");
    if is_cassette(text) {
        Content::Cassette
    } else if is_object && (trusted || names_claude) && contains(text, "\"messages\"") {
        // The rules say how the API answers a request that is not JSON.
        Content::Request
    } else if (is_object || text.starts_with(b"[{"))
        && names_claude
        && ["\"stop_reason\"", "\"message_start\""].iter().any(|it| contains(text, it))
    {
        Content::Broken(cause)
    } else {
        Content::Foreign(cause)
    }
}
