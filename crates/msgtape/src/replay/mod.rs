//! The test API: a replay server that lives as long as a test, and fails it if the run goes wrong.

mod builder;
#[cfg(feature = "record")]
mod network;
mod responder;
mod sweep;
mod wording;
mod worker;

use std::fmt::Display;
use std::path::Path;
use std::thread;

use msgtape_http::replay::{Options, Verdict};
use msgtape_http::server::{LOOPBACK, Request, Server};
use msgtape_protocol::Script;
use msgtape_tape::Tape;
use msgtape_tape::facts::Placeholders;

pub use builder::ReplayBuilder;
use builder::Source;
use responder::{Responder, Session};
use worker::Worker;

use crate::snapshot::Snapshot;

/// A replay of one tape or script, on a free port of 127.0.0.1 and a thread of its own.
///
/// It works the same in a plain test and under any async runtime. Dropping it stops the server, and
/// panics with the report if the run failed, as it does on a miss, a refusal or a fault that never
/// fired. A tape is recorded or updated at that moment too, unless the test is panicking.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Replay {
    base_url: String,
    responder: Responder,
    options: Options,
    /// `None` once the verdict has been taken.
    server: Option<Server>,
    #[cfg(feature = "record")]
    network: network::Network,
    worker: Worker,
}

impl Replay {
    /// Starts replaying a tape's folder, a script file, or a response file such as `hello.sse`.
    ///
    /// # Panics
    /// As [`ReplayBuilder::start`] does.
    #[track_caller]
    pub fn start(path: impl AsRef<Path>) -> Self {
        Self::tape(path).start()
    }

    /// Begins the settings for a replay of what is at `path`.
    pub fn tape(path: impl AsRef<Path>) -> ReplayBuilder {
        ReplayBuilder::new(Source::Path(path.as_ref().into()))
    }

    /// Begins the settings for a replay of written replies: a [`Step`](crate::Step), or an array of
    /// steps or of strings.
    pub fn script(script: impl Into<Script>) -> ReplayBuilder {
        Self::in_memory(script.into().into())
    }

    /// Begins the settings for a replay of a tape that the test has made.
    pub fn in_memory(tape: Tape) -> ReplayBuilder {
        ReplayBuilder::new(Source::Memory(tape.into()))
    }

    /// What to give the client in place of `https://api.anthropic.com`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// Whether requests go to the upstream, so that the client needs a real key.
    pub fn is_recording(&self) -> bool {
        self.responder.session.run().is_none()
    }

    /// Adds a step to the end of the script.
    ///
    /// # Panics
    /// If the replay did not start from a script, or the step's fault is none.
    #[track_caller]
    pub fn reply(&self, step: impl Into<crate::Step>) -> &Self {
        let run = self.responder.session.run().ok_or("steps cannot be added to a recording");
        or_fail(or_fail(run).add_steps(step.into().into()));
        self
    }

    /// The requests so far, as they were sent, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.responder.requests()
    }

    /// Those requests as a [snapshot](crate::snapshot), with placeholders for facts such as `{{CWD}}`.
    pub fn snapshot(&self) -> String {
        let mut snapshot = Snapshot::default();
        self.requests().into_iter().for_each(|request| snapshot.request(&request.into()));
        let facts = self.options.facts.clone().with_machine(self.options.folder.as_deref());
        let text = snapshot.to_string();
        Placeholders::of(&facts).hide(&text).unwrap_or(text)
    }

    /// Stops the server and returns the verdict, without failing the test.
    #[must_use = "to fail the test on a bad verdict, drop the replay instead"]
    pub fn finish(mut self) -> Verdict {
        self.close().expect("only this and dropping close it")
    }

    fn serve(worker: Worker, session: Session, settings: ReplayBuilder) -> Result<Self, String> {
        let responder = Responder::new(session);
        let server = worker.within(|| Server::bind(LOOPBACK, responder.clone()));
        let server = server.map_err(|error| format!("cannot listen on {LOOPBACK}: {error}"))?;
        Ok(Self {
            base_url: server.base_url(),
            #[cfg(feature = "record")]
            network: worker.within(|| settings.network.open(&responder))?,
            responder,
            options: settings.options,
            server: Some(server),
            worker,
        })
    }

    fn close(&mut self) -> Option<Verdict> {
        let (server, session) = (self.server.take()?, self.responder.session.clone());
        Some(self.worker.wait_for(session.close(server, !thread::panicking())))
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        let Some(verdict) = self.close() else { return };
        if !verdict.is_ok() && !thread::panicking() {
            panic!("msgtape: {verdict}");
        }
        // A second panic would abort, yet the miss is most likely why the test is failing.
        if !verdict.is_quiet() {
            eprintln!("msgtape: {verdict}");
        }
    }
}

#[track_caller]
fn or_fail<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("msgtape: {error}"),
    }
}
