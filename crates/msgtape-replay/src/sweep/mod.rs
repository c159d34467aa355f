//! Runs one client under every fault that its conversation has a place for.
//!
//! Whoever runs the client first does so unharmed, and makes a [`Sweep`] of that run's [`Survey`].
//! Each of its [`faults`](Sweep::faults) then gets a run, whose [`Trial`] is [added](Sweep::add).

mod outcome;
mod plan;
mod report;
mod select;

use std::collections::BTreeMap;
use std::time::Duration;

use msgtape_protocol::text::inert;
use serde::{Deserialize, Serialize};

pub use outcome::{Exit, Outcome, Trial, last_lines};
pub use plan::Survey;
use plan::Target;
pub use report::{Cause, Cell, Map, Row};

use crate::Fault;

/// Which faults are tried, and which outcomes fail.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether every place is tried, and not only the first of each shape.
    pub all: bool,
    /// If there are any, only the faults that one of these names, such as `cut` or `2:reset@text`.
    pub only: Vec<String>,
    /// Whether `gave-up` and `off-tape` fail.
    pub strict: bool,
    /// The faults that are expected to fail, named as in `only`.
    pub known_failures: Vec<String>,
    /// The seconds after which a client counts as hung, if not 30 more than it took unharmed.
    pub timeout: Option<f64>,
}

/// The faults to try, and the trials so far.
#[derive(Debug, Clone)]
pub struct Sweep {
    settings: Settings,
    survey: Survey,
    targets: Vec<Target>,
    /// By their place in `targets`.
    trials: BTreeMap<usize, Trial>,
}

/// Whether a run fails its sweep. It displays as its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It does.
    Failed,
    /// It would, but is among the known failures.
    Known,
    /// It would with `strict`.
    Tolerated,
    /// The client recovered.
    Passed,
}

/// A fault and its trial.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Entry<'a> {
    /// The fault, as `--fault` takes it.
    pub fault: &'a Fault,
    /// Such as `in thinking`.
    pub place: &'a str,
    /// Whether it fails the sweep.
    pub standing: Standing,
    /// How the client fared.
    #[serde(flatten)]
    pub trial: &'a Trial,
    #[serde(skip)]
    target: &'a Target,
}

impl Sweep {
    /// Fails if there is no fault to try, an entry of `only` names none, or the timeout is no time.
    pub fn new(survey: Survey, settings: Settings) -> Result<Self, String> {
        let Some(example) = survey.0.last() else {
            return Err("the unharmed run got no whole message, so there is none to harm".into());
        };
        if let Some(only) = settings.only.iter().find(|only| !survey.has(only)) {
            return Err(format!(
                "{only:?} names no fault that has a place here. Give one such as {}, or a part of it",
                example.fault
            ));
        }
        if settings.timeout.is_some_and(|seconds| !(0.001..=86_400.0).contains(&seconds)) {
            return Err("the timeout is in seconds, from 0.001 to 86400".into());
        }
        let mut targets = survey.0.clone();
        if !settings.only.is_empty() {
            targets.retain(|target| settings.only.iter().any(|only| target.is_named_by(only)));
        }
        if !settings.all {
            plan::fold(&mut targets);
        }
        Ok(Self { settings, survey, targets, trials: BTreeMap::new() })
    }

    /// How long a client may do nothing, if its unharmed run took this long.
    pub fn patience(&self, unharmed: Duration) -> Duration {
        self.settings.timeout.map_or(unharmed + Duration::from_secs(30), Duration::from_secs_f64)
    }

    /// The faults to try, one in each run.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = &Fault> {
        self.targets.iter().map(|target| &target.fault)
    }

    /// The first fault that has no trial yet, and its place among the [`faults`](Self::faults).
    pub fn next_fault(&self) -> Option<(usize, &Fault)> {
        self.faults().enumerate().find(|(nth, _)| !self.trials.contains_key(nth))
    }

    /// Takes the trial of the `nth` fault.
    pub fn add(&mut self, nth: usize, trial: Trial) {
        self.trials.insert(nth, trial);
    }

    /// The runs so far, in the order of the conversation.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.trials.iter().map(|(&nth, trial)| {
            let target = &self.targets[nth];
            let standing = self.standing(target, trial.outcome);
            Entry { fault: &target.fault, place: &target.place, standing, trial, target }
        })
    }

    /// The known failures that are out of date, each in a sentence.
    pub fn stale(&self) -> Vec<String> {
        let is_whole = self.settings.only.is_empty() && self.next_fault().is_none();
        let reason = |known: &str| {
            let runs =
                Vec::from_iter(self.entries().filter(|entry| entry.target.is_named_by(known)));
            let named = self.survey.0.iter().filter(|it| it.is_named_by(known)).count();
            let has_passed = runs.iter().all(|it| it.standing > Standing::Known);
            match runs.len() {
                _ if named == 0 => Some("names no fault that has a place here"),
                ran if ran > 0 && has_passed && (is_whole || ran == named) => Some("passes now"),
                _ => None,
            }
        };
        let stale = |it: &String| Some(format!("the known failure {} {}", inert(it), reason(it)?));
        self.settings.known_failures.iter().filter_map(stale).collect()
    }

    /// Whether no run so far has failed, and no known failure is out of date.
    pub fn is_ok(&self) -> bool {
        self.entries().all(|entry| entry.standing != Standing::Failed) && self.stale().is_empty()
    }

    fn standing(&self, target: &Target, outcome: Outcome) -> Standing {
        let is_known = self.settings.known_failures.iter().any(|known| target.is_named_by(known));
        match outcome {
            Outcome::Recovered => Standing::Passed,
            _ if !outcome.fails(self.settings.strict) => Standing::Tolerated,
            _ if is_known => Standing::Known,
            _ => Standing::Failed,
        }
    }
}

impl Survey {
    /// Whether no fault has a place.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has(&self, selector: &str) -> bool {
        self.0.iter().any(|target| target.is_named_by(selector))
    }
}

impl std::fmt::Display for Standing {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Failed => "failed",
            Self::Known => "known",
            Self::Tolerated => "tolerated",
            Self::Passed => "passed",
        })
    }
}
