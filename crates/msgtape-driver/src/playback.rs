//! A tape as the upstream.

use std::collections::VecDeque;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use msgtape_client::Request;
use msgtape_protocol::Ending;
use msgtape_tape::{Exchange, Tape};

use super::{Head, Progress, StartError, TurnResult, Upstream};
use crate::scenario::Scenario;

/// Answers the nth request with the tape's nth response, whatever was asked, so that a changed
/// request can be reviewed as a difference. It opens no socket and never sleeps.
#[derive(Debug)]
pub struct TapeUpstream<'t> {
    exchanges: std::slice::Iter<'t, Exchange>,
    chunks: VecDeque<&'t [u8]>,
    ending: Ending,
}

/// [`run`](super::run) on a [`TapeUpstream`] of the tape. It needs no runtime.
pub fn play(
    scenario: &Scenario,
    tape: &Tape,
    observe: impl FnMut(Progress<'_>),
) -> Result<Vec<TurnResult>, StartError> {
    let run = pin!(super::run(scenario, TapeUpstream::new(tape), observe));
    match run.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcomes) => outcomes,
        Poll::Pending => unreachable!("a playback never waits"),
    }
}

impl<'t> TapeUpstream<'t> {
    /// At the start of the tape.
    pub fn new(tape: &'t Tape) -> Self {
        Self { exchanges: tape.exchanges.iter(), chunks: VecDeque::new(), ending: Ending::Complete }
    }
}

impl Upstream for TapeUpstream<'_> {
    async fn send(&mut self, _: &Request) -> Result<Head, String> {
        let exchange = self.exchanges.next().ok_or("the tape has no more exchanges")?;
        let response = exchange.response.as_ref().ok_or("the tape has no response here")?;
        let mut start = 0;
        let delivery = response.delivery();
        let spans =
            delivery.iter().map(|chunk| std::mem::replace(&mut start, chunk.end)..chunk.end);
        self.chunks = spans.map(|span| &response.body.bytes[span]).collect();
        self.ending = response.ending;
        let headers = response.headers.iter().map(|(name, value)| (name.into(), value.into()));
        Ok(Head { status: response.status, headers: headers.collect() })
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        self.chunks.pop_front().map(Vec::from).ok_or(self.ending)
    }

    async fn wait(&mut self, _: Duration) {}

    /// A clock that stands still, and so gives no jitter.
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }
}
