//! Response bodies: whole, scripted or live.

use std::convert::Infallible;
use std::fmt;
use std::iter::Peekable;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use msgtape_protocol::Ending;
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep, sleep_until};

use super::Link;

/// A response body.
///
/// An [`Ending`] says how it ends, once every byte has been flushed:
///
/// | Ending | On the wire |
/// |---|---|
/// | `Complete` | The body ends properly |
/// | `ClosedEarly` | The connection closes in mid-body |
/// | `Reset` | A TCP reset |
/// | `ClientAbort` | Silence until the client hangs up, or the server's patience ends |
pub struct Body {
    source: Source,
    receipt: Option<Receipt>,
}

/// One HTTP chunk of a scripted body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    /// The silence before it, counted from when the chunk before was due.
    pub delay: Duration,
    /// Its bytes. With none, it is only a pause.
    pub bytes: Bytes,
}

/// What became of a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Every byte was written to the socket, whatever the ending.
    Full,
    /// The client hung up or stopped reading, or the server stopped, before that.
    HungUp,
}

/// Feeds a live body. Dropping it without [`BodySender::finish`] closes the connection early.
#[derive(Debug)]
pub struct BodySender(mpsc::Sender<Step>);

/// The client no longer listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the client hung up")]
pub struct HungUp;

type Chunks = Peekable<Box<dyn Iterator<Item = Chunk> + Send>>;

enum Source {
    Whole(Bytes),
    Script(Chunks, Ending),
    Live(mpsc::Receiver<Step>),
    Ended(Ending),
}

#[derive(Debug)]
enum Step {
    Send(Bytes),
    End(Ending),
}

impl Body {
    /// All at once, with a `content-length`.
    pub fn whole(bytes: impl Into<Bytes>) -> Self {
        Self { source: Source::Whole(bytes.into()), receipt: None }
    }

    /// These chunks, each at its time, then the ending.
    pub fn script<Script>(chunks: Script, ending: Ending) -> Self
    where
        Script: IntoIterator<Item = Chunk, IntoIter: Send + 'static>,
    {
        Self { source: Source::Script(boxed(chunks.into_iter()), ending), receipt: None }
    }

    /// Whatever is fed to the sender, as it comes.
    pub fn live() -> (BodySender, Self) {
        let (sender, receiver) = mpsc::channel(16);
        (BodySender(sender), Self { source: Source::Live(receiver), receipt: None })
    }

    /// All its bytes, which it still holds afterwards. A live body is awaited to its end.
    pub(crate) async fn gather(&mut self) -> Bytes {
        if let Source::Whole(bytes) = &self.source {
            return bytes.clone();
        }
        let (chunks, ending) = self.take_script().await;
        let chunks: Vec<_> = chunks.collect();
        let bytes = chunks.iter().map(|chunk| &chunk.bytes[..]).collect::<Vec<_>>().concat();
        self.source = Self::script(chunks, ending).source;
        bytes.into()
    }

    /// Sends these bytes instead, with the same delays and ending, in chunks of the same sizes.
    pub(crate) async fn replace(&mut self, mut bytes: Bytes) {
        if let Source::Whole(old) = &mut self.source {
            return *old = bytes;
        }
        let (old, ending) = self.take_script().await;
        let (mut chunks, mut largest) = (Vec::new(), 1);
        for Chunk { delay, bytes: old } in old {
            largest = largest.max(old.len());
            chunks.push(Chunk::after(delay, bytes.split_to(old.len().min(bytes.len()))));
        }
        chunks.extend(Chunk::now(bytes).split(largest));
        self.source = Self::script(chunks, ending).source;
    }

    /// Sends what `map` makes of its chunks, with the same ending.
    pub(crate) async fn map_chunks<Mapped>(&mut self, map: impl FnOnce(Chunks) -> Mapped)
    where
        Mapped: Iterator<Item = Chunk> + Send + 'static,
    {
        let (chunks, ending) = self.take_script().await;
        self.source = Self::script(map(chunks), ending).source;
    }

    async fn take_script(&mut self) -> (Chunks, Ending) {
        let mut chunks = Vec::new();
        let ending = match std::mem::replace(&mut self.source, Source::Ended(Ending::Complete)) {
            Source::Script(chunks, ending) => return (chunks, ending),
            Source::Ended(ending) => ending,
            Source::Whole(bytes) => {
                chunks.push(Chunk::now(bytes));
                Ending::Complete
            }
            Source::Live(mut steps) => loop {
                match steps.recv().await {
                    Some(Step::Send(bytes)) => chunks.push(Chunk::now(bytes)),
                    Some(Step::End(ending)) => break ending,
                    None => break Ending::ClosedEarly,
                }
            },
        };
        (boxed(chunks.into_iter()), ending)
    }

    pub(super) fn report_to(&mut self, report: impl FnOnce(Delivery) + Send + 'static) {
        let earlier = self.receipt.take();
        self.receipt = Some(Receipt(Some(Box::new(move |delivery| {
            if let Some(mut earlier) = earlier {
                earlier.report(delivery);
            }
            report(delivery);
        }))));
    }
}

fn boxed(chunks: impl Iterator<Item = Chunk> + Send + 'static) -> Chunks {
    (Box::new(chunks) as Box<dyn Iterator<Item = Chunk> + Send>).peekable()
}

impl Chunk {
    /// Bytes to send without delay.
    pub fn now(bytes: impl Into<Bytes>) -> Self {
        Self::after(Duration::ZERO, bytes)
    }

    /// Bytes to send after a silence.
    pub fn after(delay: Duration, bytes: impl Into<Bytes>) -> Self {
        Self { delay, bytes: bytes.into() }
    }

    /// Pieces of at most `size` bytes. There is at least one, so that an empty chunk keeps its delay.
    pub(crate) fn split(self, size: usize) -> impl Iterator<Item = Self> {
        let Self { delay, bytes } = self;
        (0..bytes.len().max(1)).step_by(size).map(move |start| {
            let piece = bytes.slice(start..start.saturating_add(size).min(bytes.len()));
            Self::after(if start == 0 { delay } else { Duration::ZERO }, piece)
        })
    }
}

impl BodySender {
    /// Sends one chunk, waiting while the client is behind.
    pub async fn send(&self, bytes: Bytes) -> Result<(), HungUp> {
        self.0.send(Step::Send(bytes)).await.map_err(|_| HungUp)
    }

    /// Ends the body.
    pub async fn finish(self, ending: Ending) {
        // A client that has gone needs no ending.
        let _ = self.0.send(Step::End(ending)).await;
    }

    /// Resolves once the client has hung up, or the server has stopped.
    pub async fn hung_up(&self) {
        self.0.closed().await;
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Body").finish_non_exhaustive()
    }
}

/// Reports a delivery once. Dropped before that, it reports [`Delivery::HungUp`].
pub(super) struct Receipt(Option<Box<dyn FnOnce(Delivery) + Send>>);

impl Receipt {
    pub fn report(&mut self, delivery: Delivery) {
        if let Some(report) = self.0.take() {
            report(delivery);
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.report(Delivery::HungUp);
    }
}

/// Lets a client read what came before a reset, which on some systems discards unread bytes.
const BEFORE_RESET: Duration = Duration::from_millis(50);

/// A body on its way through hyper.
pub(super) struct Sending {
    body: Body,
    link: Arc<Link>,
    patience: Duration,
    /// When the last chunk was due. Counting from there keeps timer lateness from adding up.
    due: Instant,
    pause: Option<Pin<Box<Sleep>>>,
}

impl Sending {
    pub fn new(body: Body, link: Arc<Link>, patience: Duration) -> Self {
        let empty = matches!(&body.source, Source::Whole(bytes) if bytes.is_empty());
        let mut sending = Self { body, link, patience, due: Instant::now(), pause: None };
        if empty {
            sending.end(Ending::Complete);
        }
        sending
    }

    /// Notes that hyper now has every byte.
    fn end(&mut self, ending: Ending) {
        self.body.source = Source::Ended(ending);
        if let Some(receipt) = self.body.receipt.take() {
            self.link.report_on_flush(receipt);
        }
        match ending {
            Ending::Complete | Ending::ClosedEarly => {}
            Ending::Reset => self.pause_until(Instant::now() + BEFORE_RESET),
            Ending::ClientAbort => self.pause_until(Instant::now() + self.patience),
        }
    }

    fn pause_until(&mut self, deadline: Instant) {
        self.pause = Some(Box::pin(sleep_until(deadline)));
    }

    /// Moves on by one step, which may yield bytes.
    fn advance(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let (bytes, ending) = match &mut self.body.source {
            Source::Whole(bytes) => (Some(std::mem::take(bytes)), Some(Ending::Complete)),
            Source::Script(chunks, ending) => {
                let delay = chunks.peek_mut().map(|chunk| std::mem::take(&mut chunk.delay));
                if let Some(delay) = delay.filter(|delay| !delay.is_zero()) {
                    // A year is for ever, and unlike any `Duration` it fits in an `Instant`.
                    self.due += delay.min(Duration::from_secs(365 * 86_400));
                    self.pause_until(self.due);
                    return Poll::Ready(None);
                }
                let bytes = chunks.next().map(|chunk| chunk.bytes);
                (bytes, chunks.peek().is_none().then_some(*ending))
            }
            Source::Live(steps) => match ready!(steps.poll_recv(context)) {
                Some(Step::Send(bytes)) => (Some(bytes), None),
                Some(Step::End(ending)) => (None, Some(ending)),
                None => (None, Some(Ending::ClosedEarly)),
            },
            Source::Ended(ending) => {
                // Failing here would make hyper discard what it has buffered, so the socket does it.
                self.link.break_on_flush(*ending, context.waker());
                return Poll::Pending;
            }
        };
        if let Some(ending) = ending {
            self.end(ending);
        }
        Poll::Ready(bytes)
    }
}

impl hyper::body::Body for Sending {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while !self.is_end_stream() {
            if let Some(pause) = &mut self.pause {
                ready!(pause.as_mut().poll(context));
                self.pause = None;
            }
            if let Some(bytes) = ready!(self.advance(context)) {
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
        }
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.body.source, Source::Ended(Ending::Complete))
    }

    fn size_hint(&self) -> SizeHint {
        match &self.body.source {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            _ => SizeHint::default(),
        }
    }
}
