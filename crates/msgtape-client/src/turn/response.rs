//! Reads one response: a stream, a whole message or an error.

use msgtape_protocol::{ApiError, Ending, Event, Reply, ReplyReader, limits};

use super::backoff::Hints;

#[derive(Debug)]
pub(super) struct Response {
    status: u16,
    hints: Hints,
    reader: ReplyReader,
    /// Known from the first bytes, since servers mislabel the content type.
    is_stream: bool,
    /// The body so far, unless it is a stream.
    held: Vec<u8>,
}

pub(super) enum Verdict {
    Reply(Box<Reply>),
    Rejected(Rejection),
}

pub(super) struct Rejection {
    pub status: u16,
    pub error: ApiError,
    pub hints: Hints,
}

/// How much of a body that is no error envelope is quoted.
const QUOTED_CHARS: usize = 300;

impl Response {
    pub fn new(status: u16, hints: Hints) -> Self {
        Self { status, hints, reader: ReplyReader::new(), is_stream: false, held: Vec::new() }
    }

    pub fn feed(&mut self, chunk: &[u8], on_event: impl FnMut(Event<'_>)) {
        if self.held.is_empty() && self.is_success() {
            self.is_stream |= chunk.trim_ascii_start().first().is_some_and(|first| *first != b'{');
        }
        if self.is_stream {
            return self.reader.feed(chunk, on_event);
        }
        let chunk = if self.held.is_empty() { chunk.trim_ascii_start() } else { chunk };
        let room = limits::RESPONSE_BYTES - self.held.len();
        self.held.extend_from_slice(&chunk[..chunk.len().min(room)]);
    }

    pub fn finish(mut self, ending: Ending, mut on_event: impl FnMut(Event<'_>)) -> Verdict {
        if !self.is_success() {
            let error = ApiError::from_body(&self.held).unwrap_or_else(|| {
                let text = String::from_utf8_lossy(self.held.trim_ascii_end());
                ApiError::for_status(
                    self.status,
                    String::from_iter(text.chars().take(QUOTED_CHARS)),
                )
            });
            return Verdict::Rejected(Rejection { status: self.status, error, hints: self.hints });
        }
        if !self.held.is_empty() {
            self.reader.feed_message(&self.held, &mut on_event);
        }
        Verdict::Reply(Box::new(self.reader.finish(ending, on_event)))
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}
