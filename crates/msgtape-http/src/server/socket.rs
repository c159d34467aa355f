//! The socket under hyper, which alone knows when a body has left.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use msgtape_protocol::Ending;
use msgtape_tape::lock;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::body::Receipt;
use super::{Delivery, Stream};

/// What a body asks of its socket, for when hyper's buffer is next empty.
#[derive(Default)]
pub(super) struct Link(Mutex<OnFlush>);

#[derive(Default)]
struct OnFlush {
    receipts: Vec<Receipt>,
    broken: Option<Ending>,
}

impl Link {
    pub fn report_on_flush(&self, receipt: Receipt) {
        self.lock().receipts.push(receipt);
    }

    pub fn break_on_flush(&self, ending: Ending, waker: &Waker) {
        if self.lock().broken.replace(ending).is_none() {
            // hyper does not flush again by itself if it has nothing buffered.
            waker.wake_by_ref();
        }
    }

    fn lock(&self) -> MutexGuard<'_, OnFlush> {
        lock(&self.0)
    }
}

pub(super) struct Socket<S> {
    stream: S,
    link: Arc<Link>,
    patience: Duration,
    /// Runs while the client reads nothing.
    blocked: Option<Pin<Box<Sleep>>>,
}

impl<S: Stream> Socket<S> {
    pub fn new(stream: S, link: Arc<Link>, patience: Duration) -> Self {
        Self { stream, link, patience, blocked: None }
    }

    /// Fails a write that the client has kept waiting for too long.
    fn patiently<T>(
        &mut self,
        written: Poll<io::Result<T>>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<T>> {
        if written.is_ready() {
            return written;
        }
        let patience = self.patience;
        ready!(
            self.blocked.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context)
        );
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<S: Stream> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: Stream> AsyncWrite for Socket<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        if written.is_ready() {
            self.blocked = None;
        }
        self.patiently(written, context)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // TLS has a buffer of its own.
        let flushed = Pin::new(&mut self.stream).poll_flush(context);
        ready!(self.patiently(flushed, context))?;
        self.blocked = None;
        let OnFlush { receipts, broken } = std::mem::take(&mut *self.link.lock());
        receipts.into_iter().for_each(|mut receipt| receipt.report(Delivery::Full));
        if broken == Some(Ending::Reset) {
            self.stream.tcp().set_zero_linger()?;
        }
        Poll::Ready(broken.map_or(Ok(()), |_| Err(io::ErrorKind::ConnectionAborted.into())))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
