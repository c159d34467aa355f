//! Tells what some bytes are.
//!
//! A file that the user named gets the benefit of the doubt. One found in a folder must show that
//! it belongs to the Messages API, so that a project's other data raises no alarm.

use msgtape_protocol::ApiError;
use msgtape_protocol::json::{Document, Json, JsonError, Kind};

use crate::text::contains;

const EVENT_MARKS: [&str; 5] =
    ["message_start", "message_delta", "message_stop", "content_block_", "\"type\":\"error\""];
const NOT_RECOGNISED: &str = "not a Messages API stream, request, response, tape or cassette";

#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Stream,
    Request,
    /// A message or an error envelope, with the status that it implies.
    Response(u16),
    /// Another tool's recording.
    Cassette,
    /// It starts like JSON, so it has to be read whole.
    Json,
    /// Ours, but unreadable, and why.
    Broken(String),
    /// Not ours, and what it is.
    Foreign(String),
}

/// Whether text starts as server-sent events do.
pub fn is_event_stream(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    ["event:", "data:", ":", "id:", "retry:"].iter().any(|field| text.starts_with(field.as_bytes()))
}

/// Judges by a file's first bytes. `trusted` says that the file is meant to be ours.
pub fn by_start(start: &[u8], trusted: bool) -> Content {
    let text = start.trim_ascii_start();
    let foreign = |what: &str| Content::Foreign(what.into());
    match text {
        [] => foreign("it is empty"),
        [b'{' | b'[', ..] => Content::Json,
        [b'<', ..] => foreign(&describe_markup(text)),
        _ if is_event_stream(text) => event_stream(text, trusted),
        _ if trusted && b"event:".starts_with(text) => Content::Stream,
        _ if is_yaml_cassette(text) => Content::Cassette,
        [0, 1..=127, 0, ..] | [1..=127, 0, _, 0, ..] => {
            foreign("it is UTF-16 without a byte-order mark; save it as UTF-8")
        }
        _ if text.starts_with(b"version https://git-lfs") => {
            foreign("it is a Git LFS pointer; run `git lfs pull`")
        }
        _ => foreign(NOT_RECOGNISED),
    }
}

fn event_stream(text: &[u8], trusted: bool) -> Content {
    let fields = || {
        text.split(|byte| matches!(byte, b'\n' | b'\r'))
            .filter(|line| line.starts_with(b"event:") || line.starts_with(b"data:"))
    };
    let has = |marks: &[&str]| fields().any(|line| marks.iter().any(|mark| contains(line, mark)));
    if has(&EVENT_MARKS) {
        Content::Stream
    } else if has(&["chat.completion", "\"choices\"", "\"response."]) {
        Content::Foreign("it is an OpenAI stream, not a Messages API one".into())
    } else if trusted {
        Content::Stream
    } else {
        Content::Foreign(NOT_RECOGNISED.into())
    }
}

fn is_yaml_cassette(text: &[u8]) -> bool {
    let keys = ["interactions:", "http_interactions:", "- request:"];
    text.split(|&byte| byte == b'\n')
        .any(|line| keys.iter().any(|key| line.starts_with(key.as_bytes())))
}

fn describe_markup(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let title = text.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let title = title.map(|(title, _)| format!(" ({:.80})", title.trim())).unwrap_or_default();
    format!("it is an HTML page{title}, such as a proxy's error page, and not an API response")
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
    if root.pointer("/log/entries").is_some()
        || is_list("interactions")
        || is_list("http_interactions")
    {
        Content::Cassette
    } else if is_event(root) || root.items().next().is_some_and(is_event) {
        Content::Cassette
    } else if has("choices") || root.get("object").is_some_and(|name| name.is_str("response")) {
        Content::Foreign("it is an OpenAI response, not a Messages API one".into())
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

fn is_event(value: Json<'_>) -> bool {
    let name = value.text("type").unwrap_or_default();
    name == "ping" || EVENT_MARKS.iter().any(|mark| name.starts_with(mark))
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
    let first_line =
        text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    if let Ok(first) = Document::from_bytes(first_line) {
        return match is_event(first.root()) {
            true => Content::Cassette,
            false => Content::Foreign(format!("it holds more than one JSON value: {error}")),
        };
    }
    let has = |key: &str| contains(text, &format!("\"{key}\""));
    let is_ours = trusted || contains(text, "\"claude-");
    if (has("entries") && has("log")) || has("interactions") || has("http_interactions") {
        Content::Cassette
    } else if is_ours && has("messages") {
        Content::Request
    } else if is_ours && (has("message_start") || has("content_block_start")) {
        Content::Broken(format!("invalid JSON: {error}"))
    } else if is_ours && (has("stop_reason") || has("assistant")) {
        Content::Response(200)
    } else if trusted && (has("model") || has("max_tokens")) {
        Content::Request
    } else {
        Content::Foreign(format!("invalid JSON: {error}"))
    }
}
