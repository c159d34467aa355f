//! A response on its way to the tape, and how much of it the client may have before it is there.

use std::time::Instant;

use bytes::Bytes;
use msgtape_protocol::platform::{EVENT_STREAM, FrameDecoder};
use msgtape_protocol::{Defect, DefectKind, Ending, Listener, Parser, limits};
use msgtape_tape::{Chunk, Response, is_event_stream};

use super::forward;
use crate::transport;

/// How much of a response is held back whole.
const HELD_BYTES: usize = 1 << 20;

/// A response that is being read, with the time of each chunk.
pub struct Capture {
    started: Instant,
    /// All but the body.
    response: Response,
    body: Vec<u8>,
    /// The body's last byte that is not white space.
    last_visible: Option<u8>,
    announced_length: Option<usize>,
    is_held_whole: bool,
    parser: Parser,
    /// Present if the body is Bedrock's frames, which hold the events.
    frames: Option<FrameDecoder>,
    limit: Limit,
}

/// What to do with the latest part of a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Send it now.
    Relay,
    /// It may be all that the client waits for. What comes next will tell.
    Hold,
    /// It holds the stream's last event: commit, then send.
    Commit,
}

/// Notes the parser's refusal of an event that is too large.
#[derive(Default)]
struct Limit(Option<String>);

impl Capture {
    /// With `is_held_whole`, the client gets nothing before the end.
    pub fn new(head: &transport::Response, started: Instant, is_held_whole: bool) -> Self {
        let response = Response {
            status: head.status,
            headers: forward::for_tape(&head.headers),
            is_stream: head.is_stream(),
            headers_at: started.elapsed(),
            ..Response::default()
        };
        let announced_length = head.header("content-length").and_then(|text| text.parse().ok());
        // Clients act on an error's status without reading its body.
        let is_held_whole = is_held_whole || head.status != 200 || announced_length == Some(0);
        let is_framed =
            head.header("content-type").is_some_and(|name| name.starts_with(EVENT_STREAM));
        let frames = is_framed.then(FrameDecoder::default);
        Self { announced_length, is_held_whole, frames, ..Self::after(response, started) }
    }

    /// For the body that follows the status and headers of `head`.
    pub fn after(head: Response, started: Instant) -> Self {
        Self {
            started,
            response: Response { chunks: Vec::new(), ..head },
            body: Vec::new(),
            last_visible: None,
            announced_length: None,
            is_held_whole: false,
            parser: Parser::default(),
            frames: None,
            limit: Limit::default(),
        }
    }

    pub(super) fn step_for_head(&self) -> Step {
        if self.is_held_whole { Step::Hold } else { Step::Relay }
    }

    /// An error names the limit that the stream has passed, or its damaged frame.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Step, String> {
        self.append(chunk);
        self.response.chunks.push(Chunk { end: self.body.len(), at: self.started.elapsed() });
        let had_ended = self.parser.has_ended();
        if let Some(frames) = &mut self.frames {
            let mut events = Vec::new();
            frames.feed(chunk, &mut events).map_err(|error| error.to_string())?;
            self.parser.feed(&events, &mut self.limit);
        } else {
            self.parse(chunk);
        }
        if let Some(limit) = self.limit.0.take() {
            return Err(limit);
        }
        self.last_visible = chunk.trim_ascii_end().last().copied().or(self.last_visible);
        let may_end_json =
            !self.response.is_stream && self.frames.is_none() && self.last_visible == Some(b'}');
        let is_held = (self.is_held_whole && self.body.len() <= HELD_BYTES)
            || self.announced_length == Some(self.body.len());
        Ok(if is_held || may_end_json {
            Step::Hold
        } else if self.parser.has_ended() && !had_ended {
            Step::Commit
        } else {
            Step::Relay
        })
    }

    /// Whether the stream's last event, `message_stop` or `error`, has arrived.
    pub fn has_last_event(&self) -> bool {
        self.parser.has_ended()
    }

    pub(super) fn length(&self) -> usize {
        self.body.len()
    }

    /// The response so far, as if it were complete.
    pub fn snapshot(&self) -> Response {
        Response { body: Bytes::copy_from_slice(&self.body).into(), ..self.response.clone() }
    }

    /// The whole response.
    pub fn finish(self, ending: Ending) -> Response {
        Response { body: self.body.into(), ending, ..self.response }
    }

    /// Doubles the room as a `Vec` does, but never past the limit on a response.
    fn append(&mut self, chunk: &[u8]) {
        let length = self.body.len();
        if length + chunk.len() > self.body.capacity() {
            self.body.reserve_exact(length.min(limits::RESPONSE_BYTES - length).max(chunk.len()));
        }
        self.body.extend_from_slice(chunk);
    }

    fn parse(&mut self, chunk: &[u8]) {
        /// Enough for the name of a stream's first field.
        const OPENING_BYTES: usize = 64;
        if self.response.is_stream {
            self.parser.feed(chunk, &mut self.limit);
        } else if self.body.len() - chunk.len() < OPENING_BYTES && is_event_stream(&self.body) {
            // The SDKs read a stream whatever its `content-type` says.
            self.response.is_stream = true;
            self.parser.feed(&self.body, &mut self.limit);
        }
    }
}

impl Listener for Limit {
    fn defect(&mut self, defect: &Defect) {
        if matches!(defect.kind, DefectKind::EventTooLarge) {
            self.0 = Some(defect.kind.to_string());
        }
    }
}
