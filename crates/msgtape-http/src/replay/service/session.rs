//! What answers a run's requests: a tape, a script, or the upstream while it is recorded.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use msgtape_tape::matching::Rules;
use tokio::sync::OnceCell;

use super::claims::Claim;
use super::library::Task;
use super::{Refusal, Service, Shared};
use crate::record::{self, Recorder, Shortfall};
use crate::replay::{Mode, Options, Problem, ProblemKind, Remedy, Run, Verdict, lock};
use crate::server::{Handler, Request, Response};

#[derive(Debug, Clone)]
pub(super) enum Session {
    Replay(Run),
    Script(Run),
    Record(Arc<Capture>),
}

/// A session that is opened when it is first needed, or the reason why it could not be.
#[derive(Debug, Default)]
pub(super) struct LazySession(Arc<OnceCell<Result<Session, String>>>);

#[derive(Debug)]
pub(super) struct Capture {
    recorder: Recorder,
    tape: PathBuf,
    claim: Mutex<Option<Claim>>,
    has_faults: bool,
    requests: AtomicUsize,
}

impl LazySession {
    pub fn get(&self) -> Option<&Result<Session, String>> {
        self.0.get()
    }

    pub async fn open(
        &self,
        service: &Service,
        open: impl FnOnce(&Shared) -> Result<Session, Refusal> + Send + 'static,
    ) -> Result<&Session, &str> {
        if !self.0.initialized() {
            // A task of its own, so that a client which hangs up cannot have it done twice.
            let (cell, service) = (self.0.clone(), service.clone());
            let _ = tokio::spawn(async move {
                let open = async || service.blocking(open).await.map_err(|refusal| refusal.cause);
                cell.get_or_init(open).await;
            })
            .await;
        }
        self.get().ok_or("the server is stopping")?.as_ref().map_err(String::as_str)
    }
}

impl From<Session> for LazySession {
    fn from(session: Session) -> Self {
        Self(OnceCell::from(Ok(session)).into())
    }
}

impl Session {
    pub fn open(task: Task<'_>, options: Options) -> Result<Self, Refusal> {
        let (claim, overwrite, recording) = match task {
            Task::Replay(tapes) => return Ok(Self::Replay(Run::new(tapes, options)?)),
            Task::Missing(tape) => {
                let (tape, remedy) = (tape.display(), options.word(&Remedy::RecordMissing));
                let cause =
                    format!("there is no tape at {tape}; {remedy} records it, unless CI is set");
                return Err(Refusal::new(404, cause));
            }
            Task::Busy(tape) => {
                return Err(Refusal::new(
                    409,
                    format!("another run is recording {}", tape.display()),
                ));
            }
            Task::Record(claim, overwrite, recording) => (claim, overwrite, recording),
        };
        let Rules { vars, ignore, .. } = options.rules;
        let facts = options.facts.with_machine(options.folder.as_deref());
        let settings =
            record::RecorderOptions { overwrite, facts, vars, ignore, ..recording.options.clone() };
        let (tape, claim) = (claim.tape.clone(), Some(claim).into());
        let recorder = Recorder::start(&tape, recording.transport.clone(), settings);
        let recorder = recorder.map_err(|error| Refusal::new(409, error))?;
        let has_faults = !options.faults.is_empty();
        Ok(Self::Record(Capture { recorder, tape, claim, has_faults, requests: 0.into() }.into()))
    }

    pub fn mode(&self) -> Mode {
        match self {
            Self::Replay(_) | Self::Script(_) => Mode::Replay,
            Self::Record(_) => Mode::Record,
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        match self {
            Self::Replay(run) | Self::Script(run) => run.answer(request).await,
            Self::Record(capture) => {
                capture.requests.fetch_add(1, Ordering::Relaxed);
                // Boxed, so that its size is not added to that of every replayed request.
                Box::pin(capture.recorder.handle(request)).await
            }
        }
    }

    /// Learns of a request that the server itself has refused.
    pub fn refused(&self, request: &Request, cause: &str) {
        match self {
            Self::Replay(run) | Self::Script(run) => run.refused(request, cause),
            Self::Record(capture) => capture.recorder.refused(request, cause),
        }
    }

    /// The misses and refusals so far. All else is known only at the end.
    pub fn so_far(&self) -> Verdict {
        let mut verdict = match self {
            Self::Replay(run) | Self::Script(run) => run.verdict(),
            Self::Record(capture) => capture.blank_verdict(),
        };
        verdict
            .problems
            .retain(|problem| matches!(problem.kind, ProblemKind::Miss | ProblemKind::Refusal));
        verdict
    }

    /// The tape is replaced or updated only with `success`.
    pub async fn close(&self, service: &Service, success: bool) -> Verdict {
        self.close_judged(service, success, |verdict| verdict).await
    }

    /// As [`close`](Self::close), but `judge` may alter the verdict before anything is written.
    pub async fn close_judged(
        &self,
        service: &Service,
        success: bool,
        judge: impl FnOnce(Verdict) -> Verdict,
    ) -> Verdict {
        match self {
            Self::Replay(run) | Self::Script(run) => {
                let mut verdict = judge(run.verdict());
                if service.0.options.update {
                    // Keeps the disk off the threads that answer other runs.
                    let (run, mut updated) = (run.clone(), verdict.clone());
                    let update = move |shared: &Shared| {
                        let tapes = run.update(success, &mut updated);
                        lock(&shared.suite).summary.updated.extend(tapes);
                        Ok(updated)
                    };
                    match service.blocking(update).await {
                        Ok(updated) => verdict = updated,
                        Err(panic) => {
                            verdict.add_problem(Problem::new(ProblemKind::Recording, &panic.cause))
                        }
                    }
                }
                verdict
            }
            Self::Record(capture) => {
                let verdict = judge(capture.blank_verdict());
                capture.close(service, success && verdict.is_ok(), verdict).await
            }
        }
    }
}

impl Capture {
    /// Throws the recording away, because its requests `happened` so.
    pub async fn abandon(&self, happened: &str) -> Verdict {
        self.recorder.close().await.discard();
        let mut verdict = self.blank_verdict();
        verdict.add_problem(Problem::new(ProblemKind::Miss, &format!("a request {happened}")));
        verdict
    }

    fn blank_verdict(&self) -> Verdict {
        let mut verdict =
            Verdict::of(self.tape.display().to_string(), self.requests.load(Ordering::Relaxed));
        verdict.mode = Mode::Record;
        verdict
    }

    async fn close(&self, service: &Service, success: bool, mut verdict: Verdict) -> Verdict {
        let outcome = self.recorder.finish(success).await;
        let (told, claim) = (outcome.to_string(), lock(&self.claim).take());
        verdict.served = outcome.exchanges;
        match outcome.shortfall {
            None => {
                told.lines().for_each(|line| verdict.add_note(line.into()));
                lock(&service.0.suite).summary.recordings.push(told);
                claim.into_iter().for_each(Claim::saved);
            }
            Some(Shortfall::NoRequest) if verdict.requests == 0 && !verdict.is_ok() => {}
            Some(Shortfall::NoRequest) => verdict.add_problem(Problem::no_request()),
            Some(_) => verdict.add_problem(Problem::new(ProblemKind::Recording, &told)),
        }
        if self.has_faults {
            verdict.add_note("faults are not applied while recording".into());
        }
        verdict
    }
}
