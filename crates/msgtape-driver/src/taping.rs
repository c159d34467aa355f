//! A live upstream with the recorder in between.

use std::io;
use std::path::Path;

use msgtape_http::record::{self, Recorder, RecorderOptions, Recording};
use msgtape_http::server::{LOOPBACK, Server};
use msgtape_http::transport::{self, Transport, TransportError};
use msgtape_tape::Overwrite;
use msgtape_tape::facts::Facts;

use super::{Key, Live};
use crate::scenario::Scenario;

/// A recording proxy on loopback, for one session.
#[derive(Debug)]
pub struct Taping {
    recorder: Recorder,
    server: Server,
}

/// Why recording cannot start.
#[derive(Debug, thiserror::Error)]
pub enum TapingError {
    /// The tape's place cannot be taken.
    #[error(transparent)]
    Recorder(#[from] record::StartError),
    /// There is no port to listen on.
    #[error("cannot listen on loopback: {0}")]
    Listen(io::Error),
    /// The client for the proxy cannot be made.
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl Taping {
    /// Starts recording beside `tape`, and gives the upstream to use. It needs a tokio runtime.
    pub fn start(
        tape: &Path,
        overwrite: Overwrite,
        upstream: Transport,
        key: Key,
    ) -> Result<(Self, Live), TapingError> {
        let facts = Facts::default().with_machine(None);
        let options = RecorderOptions { overwrite, facts, ..RecorderOptions::default() };
        let recorder = Recorder::start(tape, upstream, options)?;
        let server = Server::bind(LOOPBACK, recorder.clone()).map_err(TapingError::Listen)?;
        let proxy = Transport::new(transport::Upstream::parse(&server.base_url())?)?;
        Ok((Self { recorder, server }, Live::new(proxy, key)))
    }

    /// The scenario as it may be stored: a user can paste a secret or a path into a message.
    pub fn redacted(&self, mut scenario: Scenario) -> Scenario {
        let messages = scenario.turns.iter_mut().map(|turn| &mut turn.say);
        for text in messages.chain(&mut scenario.system) {
            *text = self.recorder.redacted(text);
        }
        scenario
    }

    /// Why the latest request did not reach the upstream, if it did not. Such a request is not on
    /// the tape, and the client saw a 502 that the recorder made up.
    pub fn unreachable(&self) -> Option<TransportError> {
        self.recorder.unreachable()
    }

    /// Ends the recording, and leaves it beside the tape to be finished or discarded.
    pub async fn close(self) -> Recording {
        self.server.stop().await;
        self.recorder.close().await
    }
}
