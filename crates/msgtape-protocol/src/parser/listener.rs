//! What the parser tells its consumers.

use crate::json::Json;
use crate::sse::Frame;
use crate::{Block, BlockKind, Defect, Delta, Event};

/// A consumer of the parser. Implement only what you need; a pair of listeners is a listener.
///
/// For each frame, [`frame`](Self::frame) comes first, then what the frame caused.
#[expect(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Listener {
    /// A block-boundary event.
    fn event(&mut self, event: Event<'_>) {}

    /// A break of the framing or the block lifecycle.
    fn defect(&mut self, defect: &Defect) {}

    /// Any frame, before it is interpreted. `data` is `None` if there is none, if it is not JSON,
    /// and for a delta in the API's exact layout, whose shape needs no checking.
    fn frame(&mut self, frame: &Frame<'_>, data: Option<Json<'_>>) {}

    /// The `message` of the first `message_start`, or a whole non-streamed message.
    fn message_start(&mut self, message: Json<'_>) {}

    /// A block opened, with its start payload.
    fn block_start(&mut self, at: BlockRef, start: Json<'_>) {}

    /// A delta that its block accepted.
    fn block_delta(&mut self, at: BlockRef, delta: Delta<'_>) {}

    /// A block ended, as each does exactly once. The parser holds no prose, so the block lacks its
    /// text, thinking and citation deltas.
    fn block_end(&mut self, at: BlockRef, block: &Block, end: BlockEnd) {}

    /// A whole `message_delta` event.
    fn message_delta(&mut self, event: Json<'_>) {}
}

/// Identifies a block within one response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockRef {
    /// Its place among the blocks started, from 0. Unlike `index`, it has no gaps or repeats.
    pub ordinal: usize,
    /// Its index on the wire.
    pub index: u64,
    /// What it is.
    pub kind: BlockKind,
}

/// How a block ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockEnd {
    /// By its `content_block_stop`, or it came whole inside a message.
    Stopped,
    /// By a stop with `incomplete: true`, which takes it out of `content`.
    Withdrawn,
    /// Without a stop.
    Cut,
}

/// Makes a listener of a function that wants only the events.
#[derive(Debug)]
pub struct OnEvent<F>(pub F);

impl<F: FnMut(Event<'_>)> Listener for OnEvent<F> {
    #[inline]
    fn event(&mut self, event: Event<'_>) {
        (self.0)(event);
    }
}

impl Listener for () {}

/// Collects the defects.
impl Listener for Vec<Defect> {
    fn defect(&mut self, defect: &Defect) {
        self.push(defect.clone());
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {
        impl<A: Listener, B: Listener> Listener for (A, B) {
            $(#[inline]
            fn $method(&mut self, $($argument: $type),*) {
                self.0.$method($($argument),*);
                self.1.$method($($argument),*);
            })*
        }

        impl<L: Listener + ?Sized> Listener for &mut L {
            $(#[inline]
            fn $method(&mut self, $($argument: $type),*) {
                (**self).$method($($argument),*);
            })*
        }
    };
}

forward! {
    event(event: Event<'_>);
    defect(defect: &Defect);
    frame(frame: &Frame<'_>, data: Option<Json<'_>>);
    message_start(message: Json<'_>);
    block_start(at: BlockRef, start: Json<'_>);
    block_delta(at: BlockRef, delta: Delta<'_>);
    block_end(at: BlockRef, block: &Block, end: BlockEnd);
    message_delta(event: Json<'_>);
}
