//! One request and its response.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;

use crate::outline::{Outline, Outliner};
use crate::sse::Decoder;
use crate::{Accumulator, Ending, Endpoint, Headers, Listener, Parser, Platform, Reply, Round};

/// One call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exchange {
    /// Its place in the order of arrival, from 1. A tape's numbers may have gaps.
    pub number: usize,
    /// What was asked.
    pub request: Request,
    /// What was answered, if anything was.
    pub response: Option<Response>,
}

/// A request. The default is `POST /v1/messages`, with nothing else known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The method, in upper case.
    pub method: String,
    /// The path and query.
    pub path: String,
    /// The headers, which may be partial. `None` if they are unknown.
    pub headers: Option<Headers>,
    /// The body, which need not be valid JSON. `None` if there was none, or it was not kept.
    pub body: Option<RequestBody>,
    /// Where the client sent it. The other fields are in the Messages API's own form all the same.
    pub platform: Platform,
    /// Whether it has replaced the request for which its response was recorded.
    pub stale: bool,
}

/// A response. The default is an empty, complete 200.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// The headers that are known.
    pub headers: Headers,
    /// The exact bytes, decompressed.
    pub body: Body,
    /// Whether the body is server-sent events.
    pub is_stream: bool,
    /// When the headers arrived, from the start of the request.
    pub headers_at: Duration,
    /// How the body arrived, or nothing if that is unknown. See [`delivery`](Self::delivery).
    pub chunks: Vec<Chunk>,
    /// How the transport ended.
    pub ending: Ending,
    /// Whether the body was changed after it was recorded.
    pub edited: bool,
}

/// A body, and where a diagnostic should say that it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Body {
    /// The content.
    pub bytes: Bytes,
    /// Its file, for display. In a cassette: the file, `#`, and the name it would have in a tape.
    pub path: PathBuf,
    /// How many lines of that file come before it, as the headers of `curl -i` do.
    pub lines_before: usize,
}

/// A request's body, and where a diagnostic should say that it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestBody {
    /// The content.
    pub content: Content,
    /// Its file, as in [`Body::path`].
    pub path: PathBuf,
    /// How many lines of that file come before it.
    pub lines_before: usize,
}

/// The forms in which a request's body is held.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// As it was sent or saved. It need not be JSON.
    Whole(Bytes),
    /// In parts that it shares with other requests.
    Outlined(Outline),
}

/// One piece of a body, as it came off the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Chunk {
    /// The position in the body after its last byte.
    pub end: usize,
    /// When it arrived, from the start of the request.
    pub at: Duration,
}

impl Request {
    /// `POST /v1/messages` with this body.
    pub fn messages(body: impl Into<RequestBody>) -> Self {
        Self { body: Some(body.into()), ..Self::default() }
    }

    /// What the path calls.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::of(&self.path)
    }

    /// The beta names, if they are known. A missing `anthropic-beta` means "none" only beside an
    /// `anthropic-version`: headers without either were filtered.
    pub fn betas(&self) -> Option<Vec<&str>> {
        let headers = self.headers.as_ref()?;
        let names =
            headers.get("anthropic-beta").or(headers.get("anthropic-version").and(Some("")))?;
        Some(names.split(',').map(str::trim).filter(|name| !name.is_empty()).collect())
    }
}

impl Response {
    /// A complete 200 with this stream.
    pub fn stream(body: impl Into<Body>) -> Self {
        Self { body: body.into(), is_stream: true, ..Self::default() }
    }

    /// A complete response that is no stream.
    pub fn json(status: u16, body: impl Into<Body>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    /// An error that msgtape makes up, in the API's envelope.
    pub fn error(status: u16, error: &crate::ApiError) -> Self {
        const REQUEST_ID: &str = "req_msgtape";
        let envelope = error.to_envelope().with("request_id", REQUEST_ID);
        Self::json(status, envelope.to_string()).with_header("request-id", REQUEST_ID)
    }

    /// This response with one more header.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.append(name, value);
        self
    }

    /// The recorded `content-type`, or the one that the API gives such a body.
    pub fn content_type(&self) -> &str {
        let usual =
            if self.is_stream { "text/event-stream; charset=utf-8" } else { "application/json" };
        self.headers.get("content-type").unwrap_or(usual)
    }

    /// The chunks to serve, which cover the whole body: those recorded, or else one for each event.
    pub fn delivery(&self) -> Cow<'_, [Chunk]> {
        let length = self.body.bytes.len();
        let mut chunks = Cow::Borrowed(&self.chunks[..]);
        if chunks.is_empty() && self.is_stream {
            // After an event that is too large, the rest goes out as one chunk.
            let _ = Decoder::default().feed(&self.body.bytes, |frame| {
                chunks.to_mut().push(Chunk { end: frame.end(), at: self.headers_at });
            });
        }
        let last = chunks.last().copied().unwrap_or(Chunk { end: 0, at: self.headers_at });
        if last.end < length {
            chunks.to_mut().push(Chunk { end: length, ..last });
        }
        chunks
    }

    /// Runs the parser over the body, streamed or not, up to its recorded ending.
    pub fn parse(&self, listener: &mut impl Listener) -> Round {
        let mut parser = Parser::new();
        if self.is_stream {
            parser.feed(&self.body.bytes, listener);
        } else {
            parser.feed_message(&self.body.bytes, listener);
        }
        parser.finish(self.ending, listener)
    }

    /// The message that the body amounts to.
    pub fn reply(&self) -> Reply {
        let mut collected = (Accumulator::default(), Vec::new());
        let round = self.parse(&mut collected);
        Reply { message: collected.0.into_message(), round, defects: collected.1 }
    }
}

impl RequestBody {
    /// The whole body. This copies an outlined one, so prefer [`outline`](Self::outline).
    pub fn bytes(&self) -> Bytes {
        match &self.content {
            Content::Whole(bytes) => bytes.clone(),
            Content::Outlined(outline) => outline.to_json().into(),
        }
    }

    /// The bytes as they were sent or saved, unless it is held in parts.
    pub fn as_whole(&self) -> Option<&Bytes> {
        match &self.content {
            Content::Whole(bytes) => Some(bytes),
            Content::Outlined(_) => None,
        }
    }

    /// The body in parts, unless it is not a JSON object with a list of `messages`.
    pub fn outline(&self, outliner: &mut Outliner) -> Option<Outline> {
        match &self.content {
            Content::Whole(bytes) => outliner.outline(bytes),
            Content::Outlined(outline) => Some(outline.clone()),
        }
    }
}

impl<T: Into<Body>> From<T> for RequestBody {
    fn from(body: T) -> Self {
        let Body { bytes, path, lines_before } = body.into();
        Self { content: Content::Whole(bytes), path, lines_before }
    }
}

impl From<Outline> for RequestBody {
    fn from(outline: Outline) -> Self {
        Self { content: Content::Outlined(outline), path: PathBuf::new(), lines_before: 0 }
    }
}

impl Body {
    /// The content of a whole file.
    pub fn of_file(path: &Path, bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), path: path.into(), lines_before: 0 }
    }
}

/// A body that comes from no file.
impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }
}

impl Default for Request {
    fn default() -> Self {
        Self {
            method: "POST".into(),
            path: "/v1/messages".into(),
            headers: None,
            body: None,
            platform: Platform::Anthropic,
            stale: false,
        }
    }
}

impl Default for Response {
    fn default() -> Self {
        Self {
            status: 200,
            headers: Headers::default(),
            body: Body::default(),
            is_stream: false,
            headers_at: Duration::ZERO,
            chunks: Vec::new(),
            ending: Ending::Complete,
            edited: false,
        }
    }
}
