//! Breaks of the framing and of the block lifecycle. Event shapes and meaning are for the rules.

use std::fmt;

use crate::json::JsonError;
use crate::limits;
use crate::sse::Frame;

/// Something wrong with a response. Each kind is reported once, or once for each block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Defect {
    /// What is wrong.
    pub kind: DefectKind,
    /// Where it showed.
    pub at: Place,
    /// The earlier event that it conflicts with.
    pub earlier: Option<Place>,
}

/// An event's place in a response body.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    /// The event's number, from 1.
    pub event: usize,
    /// Its first byte.
    pub start: usize,
    /// The byte after its last line, less the line ending.
    pub end: usize,
}

/// The kinds of [`Defect`]. A number is the index of a block.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DefectKind {
    /// Bad sequences are read as U+FFFD.
    #[error("the data is not valid UTF-8")]
    InvalidUtf8,
    /// The event is skipped.
    #[error("the data is not valid JSON: {}", .0.cause)]
    InvalidJson(JsonError),
    /// It is read as U+FFFD.
    #[error("a delta holds half of a surrogate pair")]
    UnpairedSurrogate,
    /// OpenAI's end marker.
    #[error("`[DONE]` is not part of this protocol")]
    DoneSentinel,
    /// The event is read by its data's `type`.
    #[error("the event has no `event:` line")]
    MissingEventName,
    /// The event is read by its data's `type`.
    #[error("the event is named `{name}`, but its data has the type `{data_type}`")]
    EventNameMismatch {
        /// The `event:` line's value.
        name: String,
        /// The data's `type`.
        data_type: String,
    },
    /// A field that the event cannot be read without is absent or of the wrong type.
    #[error("the event has no usable `{0}`")]
    MalformedEvent(&'static str),
    /// Reading goes on without it.
    #[error("the stream does not begin with `message_start`")]
    MissingMessageStart,
    /// The second is skipped.
    #[error("`message_start` is sent a second time")]
    DuplicateMessageStart,
    /// The second is skipped.
    #[error("`message_stop` is sent a second time")]
    DuplicateMessageStop,
    /// A message event after `message_stop` or `error`, which is skipped.
    #[error("the response has already ended")]
    EventAfterEnd,
    /// The block is kept, in the order of arrival.
    #[error("the block has index {found}, but {expected} comes next")]
    UnexpectedIndex {
        /// The next position in `content`.
        expected: u64,
        /// The index sent.
        found: u64,
    },
    /// The block is kept, after the one whose index it took.
    #[error("index {0} is used for a second block")]
    IndexReused(u64),
    /// A delta or stop, which is skipped.
    #[error("block {0} was never started")]
    BlockNotStarted(u64),
    /// A delta or stop, which is skipped.
    #[error("block {0} has already stopped")]
    BlockAlreadyStopped(u64),
    /// The delta is skipped.
    #[error("`{delta_type}` is sent to block {index}, which is `{block_type}`")]
    DeltaTypeMismatch {
        /// The block's index.
        index: u64,
        /// The delta's `type`.
        delta_type: &'static str,
        /// The block's `type`.
        block_type: String,
    },
    /// Both blocks are read correctly.
    #[error("block {0} starts while another is open")]
    OverlappingBlocks(u64),
    /// The block is kept, unfinished.
    #[error("block {0} is never stopped")]
    UnclosedBlock(u64),
    /// The block is kept.
    #[error("block {0} starts after `message_delta` gave the stop reason")]
    BlockAfterMessageDelta(u64),
    /// No `message_delta` came, and `message_start` had no stop reason.
    #[error("`message_stop` comes without a `message_delta`")]
    MissingMessageDelta,
    /// Not reported where the stop reason or a cut explains it.
    #[error("the input of block {index} is not a JSON object: {cause}")]
    InvalidToolInput {
        /// The block's index.
        index: u64,
        /// What the JSON parser said.
        cause: String,
    },
    /// The body ends between events, too soon.
    #[error("the stream ends without `message_stop`")]
    Truncated,
    /// The body ends inside an event, which is discarded.
    #[error("the stream ends inside an event, before its blank line")]
    UnterminatedEvent,
    /// Reading stops.
    #[error("an event is larger than the limit of {} MiB", limits::EVENT_BYTES >> 20)]
    EventTooLarge,
    /// Reading stops.
    #[error("the response is larger than the limit of {} MiB", limits::RESPONSE_BYTES >> 20)]
    ResponseTooLarge,
    /// Reading stops.
    #[error("more blocks are open than the limit of {}", limits::OPEN_BLOCKS)]
    TooManyOpenBlocks,
}

impl DefectKind {
    /// Whether a response with this defect cannot count as complete.
    pub fn breaks_message(&self) -> bool {
        !matches!(self, Self::OverlappingBlocks(_) | Self::DoneSentinel)
    }

    /// The block, for kinds that are reported for each block.
    pub(crate) fn block(&self) -> Option<u64> {
        match *self {
            Self::BlockNotStarted(index)
            | Self::BlockAlreadyStopped(index)
            | Self::DeltaTypeMismatch { index, .. }
            | Self::InvalidToolInput { index, .. } => Some(index),
            _ => None,
        }
    }
}

impl Place {
    pub(crate) fn spanning(event: usize, start: usize, bytes: &[u8]) -> Self {
        let last = bytes.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r'));
        Self { event, start, end: start + last.map_or(0, |last| last + 1) }
    }
}

impl From<&Frame<'_>> for Place {
    fn from(frame: &Frame<'_>) -> Self {
        Self::spanning(frame.number, frame.offset, frame.raw)
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "event {} (byte {}): {}", self.at.event, self.at.start, self.kind)
    }
}
