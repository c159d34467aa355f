//! The books of a suite: its runs and lanes, and what has become of them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use msgtape_tape::TapeName;

use super::lane::Lane;
use super::sweeps::Sweeps;
use super::test_run::TestRun;
use super::{Refusal, Summary, failure};
use crate::replay::{Problem, ProblemKind, Verdict};
use crate::server::{Request, Response};

/// Each open run holds its tape in memory, so a suite that never closes them must be stopped.
const OPEN_RUNS: usize = 10_000;

/// Closed runs whose requests can still be read, as by the lines after a `with` block.
const RECENT_RUNS: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Suite {
    open: HashMap<String, Arc<TestRun>>,
    recent: VecDeque<(String, Arc<TestRun>)>,
    /// Each closed run's tape, and how many requests have come for it since.
    closed: HashMap<String, (String, usize)>,
    lanes: HashMap<String, Lane>,
    pub sweeps: Sweeps,
    /// How many requests belonged to no run, by what is wrong with them.
    strays: BTreeMap<String, usize>,
    /// The tapes that closed runs needed.
    pub needed: HashSet<TapeName>,
    /// Whether a test has said that it failed or was skipped.
    pub has_unfinished_test: bool,
    pub extent: Extent,
    pub summary: Summary,
}

/// How much of the suite the test runner says that it ran.
#[derive(Debug, Default)]
pub(super) enum Extent {
    #[default]
    Untold,
    Whole,
    /// With the reason.
    Partial(String),
}

impl Suite {
    pub fn has_runs(&self) -> bool {
        !self.open.is_empty() || !self.closed.is_empty()
    }

    pub fn has_lanes(&self) -> bool {
        !self.lanes.is_empty()
    }

    /// Whether the control API is in use, which shows that the paths are folders of tapes.
    pub fn has_tests(&self) -> bool {
        self.has_runs() || self.has_lanes()
    }

    pub fn check_room(&self) -> Result<(), Refusal> {
        match self.open.len() {
            OPEN_RUNS.. => {
                Err(Refusal::new(429, format!("the limit of {OPEN_RUNS} open runs is reached")))
            }
            _ => Ok(()),
        }
    }

    pub fn add_lane(&mut self, id: String, lane: Lane) {
        self.lanes.insert(id, lane);
    }

    pub fn lane(&mut self, id: &str) -> Result<&mut Lane, Refusal> {
        self.lanes.get_mut(id).ok_or_else(|| Refusal::new(404, "there is no such lane"))
    }

    pub fn add_run(&mut self, id: String, run: Arc<TestRun>) {
        if let Some(lane) = run.lane.as_ref().and_then(|lane| self.lanes.get_mut(lane)) {
            lane.runs.push(id.clone());
        }
        self.open.insert(id, run);
    }

    pub fn run(&self, id: &str) -> Result<Arc<TestRun>, Refusal> {
        self.open.get(id).cloned().ok_or_else(no_such_run)
    }

    pub fn open_or_recent(&self, id: &str) -> Result<Arc<TestRun>, Refusal> {
        let recent = self.recent.iter().find(|(recent, _)| recent == id);
        recent.map_or_else(|| self.run(id), |(_, run)| Ok(run.clone()))
    }

    /// The open run that a client's request is for. A request for a closed one is counted.
    pub fn route(&mut self, id: &str) -> Result<Arc<TestRun>, Refusal> {
        if let Some((_, late)) = self.closed.get_mut(id) {
            *late += 1;
        }
        self.run(id)
    }

    pub fn open_runs(&self) -> Vec<Arc<TestRun>> {
        self.open.values().cloned().collect()
    }

    /// Takes a run that is about to be closed out of reach of further requests.
    pub fn take_run(&mut self, id: &str) -> Result<Arc<TestRun>, Refusal> {
        let run = self.open.remove(id).ok_or_else(no_such_run)?;
        if let Some(lane) = run.lane.as_ref().and_then(|lane| self.lanes.get_mut(lane)) {
            lane.runs.retain(|open| open != id);
        }
        self.closed.insert(id.into(), (run.label(), 0));
        self.recent.push_front((id.into(), run.clone()));
        self.recent.truncate(RECENT_RUNS);
        Ok(run)
    }

    pub fn count(&mut self, run: &TestRun, verdict: &Verdict, success: bool) {
        self.needed.extend(run.tape().cloned());
        if let Some(sweep) = &run.sweep {
            self.sweeps.note_closed(sweep, run.replay());
            // A harmed run is for its sweep to judge.
            if matches!(self.sweeps.fault(sweep), Ok(Some(_))) {
                return;
            }
        }
        self.has_unfinished_test |= !success || !verdict.is_ok();
        if success && verdict.is_ok() {
            self.summary.add_drift(&verdict.drift);
        }
        // A test that was skipped or failed before its first request has not failed its run.
        if success || verdict.requests > 0 {
            *if verdict.is_ok() { &mut self.summary.passed } else { &mut self.summary.failed } += 1;
        }
    }

    /// Any process of the suite may know that a part was left out, so that word stands.
    pub fn hear_extent(&mut self, partial: Option<String>) {
        if !matches!(self.extent, Extent::Partial(_)) {
            self.extent = partial.map_or(Extent::Whole, Extent::Partial);
        }
    }

    /// Refuses a request that belongs to no run, and keeps it for the summary.
    pub fn refuse_stray(&mut self, request: &Request, happened: &str) -> Response {
        self.note_stray(happened);
        failure(422, &format!("{} {} {happened}", request.method, request.uri.path()))
    }

    pub fn note_stray(&mut self, happened: &str) {
        *self.strays.entry(happened.into()).or_default() += 1;
    }

    /// Verdicts on the requests that came to a closed run, or to none.
    pub fn strays(&self) -> Vec<Verdict> {
        let late = self.closed.values().filter(|(_, requests)| *requests > 0);
        let late =
            late.map(|(tape, requests)| (&**tape, "came after its run was closed", *requests));
        let homeless =
            self.strays.iter().map(|(happened, requests)| ("the suite", &**happened, *requests));
        let verdict = |(tape, happened, requests): (&str, &str, usize)| {
            let problem = Problem::new(ProblemKind::Miss, &format!("a request {happened}"));
            Verdict::of(tape, requests).with_problem(problem)
        };
        late.chain(homeless).map(verdict).collect()
    }
}

fn no_such_run() -> Refusal {
    Refusal::new(404, "there is no such run; it may have been closed")
}
