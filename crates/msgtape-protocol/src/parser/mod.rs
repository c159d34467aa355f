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
        let text = ChunkText::of(within_limit, decoder.position());
        let (kind, start) = match decoder
            .feed(within_limit, |frame| read_frame(&frame, &text, response, scratch, listener))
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

/// A chunk as text. Checking it for UTF-8 all at once is far quicker than event by event.
struct ChunkText<'a> {
    /// Empty if it is not UTF-8.
    text: &'a str,
    /// Its position in the stream.
    offset: usize,
}

impl<'a> ChunkText<'a> {
    #[inline]
    fn of(chunk: &'a [u8], offset: usize) -> Self {
        // It may start and end inside a character.
        let start = chunk.iter().position(u8::is_ascii).unwrap_or(0);
        let end = chunk.iter().rposition(u8::is_ascii).map_or(0, |last| last + 1);
        let text = simdutf8::basic::from_utf8(&chunk[start..end]).unwrap_or_default();
        Self { text, offset: offset + start }
    }

    /// A frame's data, if it lies within the chunk.
    #[inline]
    fn data_of(&self, frame: &Frame<'_>) -> Option<&'a str> {
        let start = frame.data_offset?.checked_sub(self.offset)?;
        self.text.get(start..start + frame.data?.len())
    }
}

#[inline(always)]
fn read_frame(
    frame: &Frame<'_>,
    chunk: &ChunkText<'_>,
    response: &mut Response,
    scratch: &mut String,
    listener: &mut impl Listener,
) {
    let Some(data) = frame.data else { return listener.frame(frame, None) };
    let Some(text) = chunk.data_of(frame).or_else(|| simdutf8::basic::from_utf8(data).ok()) else {
        return read_general_frame(
            frame,
            &String::from_utf8_lossy(data),
            false,
            response,
            listener,
        );
    };
    if frame.name == Some(b"content_block_delta")
        && let Some((index, delta, _)) = Delta::canonical(text, scratch)
    {
        listener.frame(frame, None);
        return response.block_delta(index, delta, frame, listener);
    }
    read_general_frame(frame, text, true, response, listener);
}

#[inline(never)]
fn read_general_frame(
    frame: &Frame<'_>,
    text: &str,
    is_utf8: bool,
    response: &mut Response,
    listener: &mut impl Listener,
) {
    let at = Place::from(frame);
    let document = Document::parse(text);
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
