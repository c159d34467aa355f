//! Finds the places of a response, by byte.

use std::ops::Range;

use msgtape_protocol::json::{Document, Json};
use msgtape_protocol::sse::Frame;
use msgtape_protocol::{Block, BlockEnd, BlockKind, BlockRef, Delta, Listener, Parser};

use super::Place;

/// The places of one body. A body that is no stream has only bytes and advice.
#[derive(Debug, Default)]
pub(super) struct Landmarks {
    length: usize,
    /// Where each event ends.
    events: Vec<usize>,
    blocks: Vec<Streamed>,
    after_message_start: Option<usize>,
    before_message_stop: Option<usize>,
    /// The first advisor result.
    pub advice: Option<Advice>,
    /// Where the current frame's data starts, unless it is spread over several lines.
    data_offset: Option<usize>,
    /// Whether the current event is a `content_block_start`.
    is_start: bool,
}

#[derive(Debug)]
struct Streamed {
    block: BlockRef,
    start: usize,
    /// Where each delta with some text or input ends.
    deltas: Vec<usize>,
    /// Where its stop ends.
    end: Option<usize>,
}

impl Streamed {
    /// Halfway through its deltas. Some text has always arrived there, and never all of an input.
    fn inside(&self) -> usize {
        let arrived = (self.deltas.len() / 2).max(usize::from(!self.block.kind.is_call()));
        *self.deltas.iter().take(arrived).next_back().unwrap_or(&self.start)
    }
}

#[derive(Debug)]
pub(super) struct Advice {
    /// The result's `content`, within the body.
    pub content: Range<usize>,
}

impl Landmarks {
    pub fn of(body: &[u8], is_stream: bool) -> Self {
        let mut landmarks = Self { length: body.len(), ..Self::default() };
        if is_stream {
            Parser::new().feed(body, &mut landmarks);
        } else if let Ok(message) = Document::from_bytes(body) {
            landmarks.advice = message.root().list("content").find_map(|block| advice(block, 0));
        }
        landmarks
    }

    /// How many bytes come before the place, if the body has it.
    pub fn offset(&self, place: Place) -> Option<usize> {
        match place {
            Place::Thinking => self.first(BlockKind::Thinking).map(Streamed::inside),
            Place::Text => self.first(BlockKind::Text).map(Streamed::inside),
            Place::ToolInput => self.first(BlockKind::ToolUse).map(Streamed::inside),
            Place::AdvisorCall => self.first(BlockKind::AdvisorCall)?.end,
            Place::Start => self.after_message_start,
            Place::Block(number) => self.numbered(number).map(Streamed::inside),
            Place::AfterBlock(number) => self.numbered(number)?.end,
            Place::MessageStop => self.before_message_stop,
            Place::Body => Some(self.length / 2),
            Place::Event(0) => self.events.first().map(|_| 0),
            Place::Event(count) => self.events.get(count - 1).copied(),
            Place::Byte(count) => (count <= self.length).then_some(count),
        }
    }

    /// The last boundary between events at or before `offset`, if the body has events.
    pub fn event_boundary(&self, offset: usize) -> Option<usize> {
        let whole = self.events.partition_point(|&end| end <= offset);
        self.offset(Place::Event(whole))
    }

    fn first(&self, kind: BlockKind) -> Option<&Streamed> {
        self.blocks.iter().find(|streamed| streamed.block.kind == kind)
    }

    fn numbered(&self, number: usize) -> Option<&Streamed> {
        self.blocks.iter().find(|streamed| streamed.block.ordinal + 1 == number)
    }

    fn streamed(&mut self, block: BlockRef) -> Option<&mut Streamed> {
        self.blocks.iter_mut().rfind(|streamed| streamed.block == block)
    }

    fn here(&self) -> usize {
        self.events.last().copied().unwrap_or_default()
    }
}

impl Listener for Landmarks {
    fn frame(&mut self, frame: &Frame<'_>, data: Option<Json<'_>>) {
        if data.is_some_and(|event| event.is_type("message_stop")) {
            self.before_message_stop = self.before_message_stop.or(Some(self.here()));
        }
        self.events.extend(frame.data.map(|_| frame.end()));
        // Spans count within the parsed text, which is a repaired copy if the data is not UTF-8.
        let is_verbatim =
            data.is_some() && frame.data.is_some_and(|raw| str::from_utf8(raw).is_ok());
        self.data_offset = frame.data_offset.filter(|_| is_verbatim);
        self.is_start = data.is_some_and(|event| event.is_type("content_block_start"));
    }

    fn message_start(&mut self, _: Json<'_>) {
        self.after_message_start = Some(self.here());
    }

    fn block_start(&mut self, block: BlockRef, start: Json<'_>) {
        if self.is_start {
            self.blocks.push(Streamed { block, start: self.here(), deltas: Vec::new(), end: None });
        }
        if self.advice.is_none() {
            self.advice = self.data_offset.and_then(|offset| advice(start, offset));
        }
    }

    fn block_delta(&mut self, block: BlockRef, delta: Delta<'_>) {
        let here = self.here();
        if let Delta::Text(more) | Delta::Thinking(more) | Delta::InputJson(more) = delta
            && !more.is_empty()
            && let Some(streamed) = self.streamed(block)
        {
            streamed.deltas.push(here);
        }
    }

    fn block_end(&mut self, block: BlockRef, _: &Block, end: BlockEnd) {
        let here = self.here();
        if let Some(streamed) = self.streamed(block).filter(|_| end == BlockEnd::Stopped) {
            streamed.end = Some(here);
        }
    }
}

fn advice(block: Json<'_>, offset: usize) -> Option<Advice> {
    let content = block.get("content").filter(|_| block.is_type("advisor_tool_result"))?.span();
    Some(Advice { content: offset + content.start..offset + content.end })
}
