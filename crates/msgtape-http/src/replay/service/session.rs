//! A run that either replays or records.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use msgtape_tape::matching::Rules;

use super::Refusal;
use super::library::Task;
use crate::record::{self, Recorder, Shortfall};
use crate::replay::{Mode, Options, Problem, ProblemKind, Run, Verdict};
use crate::server::{Handler, Request, Response};

#[derive(Debug, Clone)]
pub(super) enum Session {
    Replay(Run),
    Record(Arc<Capture>),
}

#[derive(Debug)]
pub(super) struct Capture {
    recorder: Recorder,
    tape: PathBuf,
    has_faults: bool,
    requests: AtomicUsize,
}

impl Session {
    pub fn open(task: Task<'_>, options: Options) -> Result<Self, Refusal> {
        let (tape, overwrite, recording) = match task {
            Task::Replay(tapes) => return Ok(Self::Replay(Run::new(tapes, options)?)),
            Task::Record(tape, overwrite, recording) => (tape, overwrite, recording),
        };
        let Rules { vars, ignore, .. } = options.rules;
        let settings = record::Options { overwrite, vars, ignore, ..recording.options.clone() };
        let recorder = Recorder::start(&tape, recording.transport.clone(), settings);
        let recorder = recorder.map_err(|error| Refusal::new(409, error))?;
        let has_faults = !options.faults.is_empty();
        Ok(Self::Record(Capture { recorder, tape, has_faults, requests: 0.into() }.into()))
    }

    pub fn mode(&self) -> Mode {
        match self {
            Self::Replay(_) => Mode::Replay,
            Self::Record(_) => Mode::Record,
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        match self {
            Self::Replay(run) => run.answer(request).await,
            Self::Record(capture) => {
                capture.requests.fetch_add(1, Ordering::Relaxed);
                // Boxed, so that its size is not added to that of every replayed request.
                Box::pin(capture.recorder.handle(request)).await
            }
        }
    }

    /// The misses and refusals so far. All else is known only at the end.
    pub fn so_far(&self) -> Verdict {
        let mut verdict = match self {
            Self::Replay(run) => run.verdict(),
            Self::Record(capture) => capture.blank_verdict(),
        };
        verdict
            .problems
            .retain(|problem| matches!(problem.kind, ProblemKind::Miss | ProblemKind::Refusal));
        verdict
    }

    /// A recording takes its tape's place only with `success`.
    pub async fn close(&self, success: bool) -> Verdict {
        match self {
            Self::Replay(run) => run.verdict(),
            Self::Record(capture) => capture.close(success).await,
        }
    }
}

impl Capture {
    fn blank_verdict(&self) -> Verdict {
        let (tape, requests) =
            (self.tape.display().to_string(), self.requests.load(Ordering::Relaxed));
        Verdict { tape, mode: Mode::Record, requests, ..Verdict::default() }
    }

    async fn close(&self, success: bool) -> Verdict {
        let outcome = self.recorder.finish(success).await;
        let mut verdict = Verdict { served: outcome.exchanges, ..self.blank_verdict() };
        let told = outcome.to_string();
        match outcome.shortfall {
            None => told.lines().for_each(|line| verdict.add_note(line.into())),
            Some(Shortfall::NoRequest) => verdict.add_problem(Problem::no_request()),
            Some(_) => verdict.add_problem(Problem::new(ProblemKind::Recording, &told)),
        }
        if self.has_faults {
            verdict.add_note("faults are not applied while recording".into());
        }
        verdict
    }
}
