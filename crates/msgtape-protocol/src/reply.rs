//! The parser and the accumulator together.

use crate::{Accumulator, Defect, Ending, Event, Message, OnEvent, Parser, Round};

/// One response, read to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// The message, which is partial unless `round.complete`.
    pub message: Message,
    /// How the response ended.
    pub round: Round,
    /// What was wrong with it.
    pub defects: Vec<Defect>,
}

/// Reads a response into a [`Reply`], passing on its events as they come.
#[derive(Debug, Default)]
pub struct ReplyReader {
    parser: Parser,
    collected: (Accumulator, Vec<Defect>),
}

impl Reply {
    /// Reads a whole SSE body.
    pub fn from_stream(body: &[u8]) -> Self {
        let mut reader = ReplyReader::new();
        reader.feed(body, |_| {});
        reader.finish(Ending::Complete, |_| {})
    }

    /// Reads a non-streamed body.
    pub fn from_message(body: &[u8]) -> Self {
        let mut reader = ReplyReader::new();
        reader.feed_message(body, |_| {});
        reader.finish(Ending::Complete, |_| {})
    }
}

impl ReplyReader {
    /// A reader at the start of a response.
    pub fn new() -> Self {
        Self::default()
    }

    /// See [`Parser::feed`].
    #[inline]
    pub fn feed(&mut self, chunk: &[u8], on_event: impl FnMut(Event<'_>)) {
        self.parser.feed(chunk, &mut (&mut self.collected, OnEvent(on_event)));
    }

    /// See [`Parser::feed_message`].
    pub fn feed_message(&mut self, body: &[u8], on_event: impl FnMut(Event<'_>)) {
        self.parser.feed_message(body, &mut (&mut self.collected, OnEvent(on_event)));
    }

    /// The parser, for its current state.
    pub fn parser(&self) -> &Parser {
        &self.parser
    }

    /// See [`Parser::finish`].
    pub fn finish(mut self, ending: Ending, on_event: impl FnMut(Event<'_>)) -> Reply {
        let round = self.parser.finish(ending, &mut (&mut self.collected, OnEvent(on_event)));
        let (accumulator, defects) = self.collected;
        Reply { message: accumulator.into_message(), round, defects }
    }
}
