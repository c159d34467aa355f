//! The block-boundary parser: bytes to frames, frames to wire events.

mod blocks;
mod defects;
mod listener;
mod open_block;
mod response;

pub use listener::{BlockEnd, BlockRef, Listener, OnEvent};

use crate::json::Document;
use crate::sse::{Decoder, Frame};
use crate::{DefectKind, Delta, Ending, Place, Round, limits};
use response::Response;

/// Reads one response. Call [`feed`](Self::feed) for each chunk of a stream, or
/// [`feed_message`](Self::feed_message) for a JSON body, then [`finish`](Self::finish) once.
///
/// It never fails or panics: broken input gives defects, and a round that is not complete.
#[derive(Debug, Default)]
pub struct Parser {
    decoder: Decoder,
    response: Response,
    /// The current delta's text, when it has escapes.
    scratch: String,
}

impl Parser {
    /// A parser at the start of a response.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next chunk of a stream. It may end anywhere.
    #[inline]
    pub fn feed(&mut self, chunk: &[u8], listener: &mut impl Listener) {
        let Self { decoder, response, scratch } = self;
        if response.is_refused() {
            return;
        }
        let room = limits::RESPONSE_BYTES - decoder.position();
        let within_limit = &chunk[..chunk.len().min(room)];
        let (kind, start) = match decoder
            .feed(within_limit, |frame| read_frame(&frame, response, scratch, listener))
        {
            Ok(()) if chunk.len() <= room => return,
            Ok(()) => (DefectKind::ResponseTooLarge, decoder.position()),
            Err(error) => (DefectKind::EventTooLarge, error.offset),
        };
        response.refuse(kind, Place { event: decoder.events() + 1, start, end: start }, listener);
    }

    /// Reads a whole non-streamed body: a message, or an error envelope.
    pub fn feed_message(&mut self, body: &[u8], listener: &mut impl Listener) {
        let at = Place::spanning(1, 0, body);
        match Document::from_bytes(body) {
            Ok(document) => self.response.whole_message(document.root(), at, listener),
            Err(error) => self.response.refuse(DefectKind::InvalidJson(error), at, listener),
        }
    }

    /// Ends the response: closes what is open, and reports the round.
    pub fn finish(&mut self, ending: Ending, listener: &mut impl Listener) -> Round {
        let tail = self.decoder.unterminated();
        let start = self.decoder.position() - tail.len();
        let at = Place::spanning(self.decoder.events() + 1, start, tail);
        let only_comments = tail
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .all(|line| matches!(line.trim_ascii(), [] | [b':', ..]));
        let kind =
            if only_comments { DefectKind::Truncated } else { DefectKind::UnterminatedEvent };
        self.response.finish(ending, kind, at, listener)
    }

    /// The `type` of the open block, the latest started if there are several. It is `None` before
    /// the first block, between blocks and after every ending.
    pub fn current_type(&self) -> Option<&str> {
        self.response.blocks.current_type()
    }

    /// Whether the response is over: `message_stop` or `error` was dispatched, or a limit was hit.
    pub fn has_ended(&self) -> bool {
        self.response.has_ended()
    }
}

#[inline]
fn read_frame(
    frame: &Frame<'_>,
    response: &mut Response,
    scratch: &mut String,
    listener: &mut impl Listener,
) {
    let Some(data) = frame.data else { return listener.frame(frame, None) };
    if frame.name == Some(b"content_block_delta")
        && let Some((index, delta, _)) = Delta::canonical(data, scratch)
    {
        listener.frame(frame, None);
        return response.block_delta(index, delta, frame, listener);
    }
    read_general_frame(frame, data, response, listener);
}

#[inline(never)]
fn read_general_frame(
    frame: &Frame<'_>,
    data: &[u8],
    response: &mut Response,
    listener: &mut impl Listener,
) {
    let at = Place::from(frame);
    let (text, is_utf8) = match simdutf8::basic::from_utf8(data) {
        Ok(text) => (text.into(), true),
        Err(_) => (String::from_utf8_lossy(data), false),
    };
    let document = Document::parse(&text);
    listener.frame(frame, document.as_ref().ok().map(Document::root));
    if !is_utf8 {
        response.defects.report(DefectKind::InvalidUtf8, at, None, listener);
    }
    match document {
        Ok(document) => response.wire_event(frame, document.root(), listener),
        Err(_) if text.trim() == "[DONE]" => {
            response.defects.report(DefectKind::DoneSentinel, at, None, listener);
        }
        // The SDKs drop a ping by its name, without reading its data.
        Err(_) if frame.name == Some(b"ping") => {}
        Err(error) => response.defects.lose_event(DefectKind::InvalidJson(error), at, listener),
    }
}
