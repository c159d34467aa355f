//! The test API: a replay server that lives as long as a test, and fails it if the run goes wrong.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use msgtape_http::replay::{Fault, Match, Options, Pace, Run, Verdict};
use msgtape_http::server::{LOOPBACK, Request, Server};
use msgtape_import::load;
use msgtape_tape::{Tape, Var};
use tokio::sync::oneshot;

/// A replay of one tape, on a free port of 127.0.0.1 and a thread of its own.
///
/// It works the same in a plain test and under any async runtime. Dropping it stops the server, and
/// panics with the report if there was a miss, a refusal, a fault that never fired, or no request.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Replay {
    base_url: String,
    run: Run,
    requests: Arc<Mutex<Vec<Request>>>,
    /// Dropping the sender stops the thread. `None` once the verdict has been taken.
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// The settings of a [`Replay`] that has not started.
#[derive(Debug)]
#[must_use = "call `start`"]
pub struct ReplayBuilder {
    source: Source,
    options: Options,
}

#[derive(Debug)]
enum Source {
    Path(PathBuf),
    Memory(Box<Tape>),
}

impl Replay {
    /// Starts replaying a tape's folder, or a response file such as `hello.sse`.
    ///
    /// # Panics
    /// If it cannot be read.
    #[track_caller]
    pub fn start(path: impl AsRef<Path>) -> Self {
        Self::tape(path).start()
    }

    /// Begins the settings for a replay of what is at `path`.
    pub fn tape(path: impl AsRef<Path>) -> ReplayBuilder {
        ReplayBuilder { source: Source::Path(path.as_ref().into()), options: Options::default() }
    }

    /// Begins the settings for a replay of a tape that the test has made.
    pub fn in_memory(tape: Tape) -> ReplayBuilder {
        ReplayBuilder { source: Source::Memory(tape.into()), options: Options::default() }
    }

    /// What to give the client in place of `https://api.anthropic.com`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The requests so far, as they were sent, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Stops the server and returns the verdict, without failing the test.
    #[must_use = "to fail the test on a bad verdict, drop the replay instead"]
    pub fn finish(mut self) -> Verdict {
        self.stop();
        self.run.verdict()
    }

    fn stop(&mut self) {
        if let Some((stop, thread)) = self.serving.take() {
            drop(stop);
            // A panic there has been shown already, and has left its mark on the verdict.
            let _ = thread.join();
        }
    }

    fn serve(run: Run) -> std::io::Result<Self> {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (log, answering) = (requests.clone(), run.clone());
        let handler = move |request: Request| {
            log.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
            let run = answering.clone();
            async move { run.answer(request).await }
        };
        let (stop, stopped) = oneshot::channel();
        let (ready, listening) = std::sync::mpsc::channel();
        // The runtime is made and dropped on that thread, since an async test may do neither.
        let thread = thread::Builder::new().name("msgtape".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let served = runtime.and_then(|runtime| {
                runtime.block_on(async {
                    let server = Server::bind(LOOPBACK, handler)?;
                    let _ = ready.send(Ok(server.base_url()));
                    let _ = stopped.await;
                    Ok(())
                })
            });
            if let Err(error) = served {
                let _ = ready.send(Err(error));
            }
        })?;
        let base_url = listening.recv().map_err(std::io::Error::other)??;
        Ok(Self { base_url, run, requests, serving: Some((stop, thread)) })
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if self.serving.is_none() {
            return;
        }
        self.stop();
        let verdict = self.run.verdict();
        if !verdict.is_ok() && !thread::panicking() {
            panic!("msgtape: {verdict}");
        }
        // A second panic would abort, yet the miss is most likely why the test is failing.
        if !verdict.is_quiet() {
            eprintln!("msgtape: {verdict}");
        }
    }
}

impl ReplayBuilder {
    /// Adds a fault, such as `cut@text` or `status:529x2`.
    ///
    /// # Panics
    /// If the text is no fault.
    #[track_caller]
    pub fn fault(mut self, fault: &str) -> Self {
        self.options.faults.push(or_fail(fault.parse::<Fault>()));
        self
    }

    /// Marks text that varies between runs. Responses get this run's value.
    pub fn var(mut self, name: &str, pattern: &str) -> Self {
        self.options.rules.vars.push(Var { name: name.into(), pattern: pattern.into() });
        self
    }

    /// Leaves what is at a JSON pointer, such as `/temperature`, out of matching.
    pub fn ignore(mut self, pointer: &str) -> Self {
        self.options.rules.ignore.push(pointer.into());
        self
    }

    /// Answers any valid request with the next exchange.
    pub fn in_order(mut self) -> Self {
        self.options.matching = Match::Order;
        self
    }

    /// Serves an exchange more than once.
    pub fn repeat(mut self) -> Self {
        self.options.repeat = true;
        self
    }

    /// Fails the test if an exchange is left unused.
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Sends responses in their recorded chunks and time, or faster.
    pub fn pace(mut self, pace: Pace) -> Self {
        self.options.pace = pace;
        self
    }

    /// Starts the server.
    ///
    /// # Panics
    /// If the tape cannot be read, or a var or a pointer cannot be used.
    #[track_caller]
    pub fn start(self) -> Replay {
        let tape = match self.source {
            Source::Path(path) => or_fail(load::one(&path).and_then(load::Input::into_tape)),
            Source::Memory(tape) => *tape,
        };
        or_fail(Replay::serve(or_fail(Run::new(vec![tape], self.options))))
    }
}

#[track_caller]
fn or_fail<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("msgtape: {error}"),
    }
}
