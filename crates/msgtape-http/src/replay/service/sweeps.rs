//! A test under each fault. Its runner repeats it, and says each time how it ended.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::replay::sweep::{Exit, Settings, Sweep};
use crate::replay::{Fault, Run};

/// The sweeps that have not ended, by id.
#[derive(Debug, Default)]
pub(super) struct Sweeps(HashMap<String, TestSweep>);

/// The body of `POST /_msgtape/sweeps`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SweepOpening {
    #[serde(default)]
    settings: Settings,
    /// How to run the test under one fault, with `FAULT` in its place.
    repeat: String,
}

/// The body of `POST /_msgtape/sweeps/ID`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TestEnd {
    exit: Exit,
    #[serde(default)]
    output: String,
}

/// What the runner is to do after a run.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Next {
    Again { fault: Fault, timeout: f64 },
    Done { ok: bool, report: String },
}

#[derive(Debug)]
struct TestSweep {
    opening: SweepOpening,
    started: Instant,
    /// The run that was closed last, unless it was not a replay.
    closed: Option<Run>,
    /// With the time that a run may take. It is made of the unharmed run.
    sweep: Option<(Sweep, Duration)>,
}

impl Sweeps {
    pub fn open(&mut self, id: String, opening: SweepOpening) {
        let started = Instant::now();
        self.0.insert(id, TestSweep { opening, started, closed: None, sweep: None });
    }

    /// The fault of a sweep's next run. The first has none.
    pub fn fault(&self, id: &str) -> Result<Option<Fault>, Refusal> {
        let sweep = self.0.get(id).ok_or_else(no_such_sweep)?.sweep.as_ref();
        Ok(sweep.and_then(|(sweep, _)| Some(sweep.next_fault()?.1.clone())))
    }

    pub fn note_closed(&mut self, id: &str, run: Option<Run>) {
        if let Some(test) = self.0.get_mut(id) {
            test.closed = run;
        }
    }

    pub fn advance(&mut self, id: &str, end: &TestEnd) -> Result<Next, Refusal> {
        let test = self.0.get_mut(id).ok_or_else(no_such_sweep)?;
        let next = test.advance(end);
        if matches!(next, Next::Done { .. }) {
            self.0.remove(id);
        }
        Ok(next)
    }
}

impl TestSweep {
    fn advance(&mut self, end: &TestEnd) -> Next {
        let run = self.closed.take();
        let (sweep, patience) = match &mut self.sweep {
            Some(begun) => {
                let (nth, _) = begun.0.next_fault().expect("a sweep ends with its last fault");
                begun
                    .0
                    .add(nth, run.map(|run| run.trial(end.exit, &end.output)).unwrap_or_default());
                begun
            }
            None => match self.plan(run, end.exit) {
                Ok(sweep) => {
                    let patience = sweep.patience(self.started.elapsed());
                    self.sweep.insert((sweep, patience))
                }
                Err(done) => return done,
            },
        };
        if let Some((_, fault)) = sweep.next_fault() {
            return Next::Again { fault: fault.clone(), timeout: patience.as_secs_f64() };
        }
        Next::Done { ok: sweep.is_ok(), report: sweep.plain_report(&self.opening.repeat) }
    }

    fn plan(&self, run: Option<Run>, exit: Exit) -> Result<Sweep, Next> {
        let not_swept = |ok, why: &str| Next::Done { ok, report: format!("not swept: {why}") };
        let run = run.ok_or_else(|| not_swept(true, "the test replayed nothing"))?;
        let (verdict, survey) = (run.verdict(), run.survey());
        if exit != Exit::Success || !verdict.is_ok() {
            return Err(not_swept(true, "the test or its run does not pass unharmed"));
        }
        if !verdict.recovery.is_empty() {
            return Err(not_swept(true, "the test has faults of its own"));
        }
        let has_no_place = survey.is_empty();
        Sweep::new(survey, self.opening.settings.clone())
            .map_err(|why| not_swept(has_no_place, &why))
    }
}

fn no_such_sweep() -> Refusal {
    Refusal::new(404, "there is no such sweep; it may have ended")
}
