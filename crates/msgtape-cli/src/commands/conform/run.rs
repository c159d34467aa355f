//! Runs the cases, until the last one, a signal, or the loss of the subject.

use anyhow::{Context, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use msgtape_conform::{Case, KnownFailures, Outcome, Status};

use super::args::RunArgs;
use super::subject::Subject;
use super::tapes;
use crate::commands::server::signals::Signals;

const INTERRUPTED: &str = "the run was interrupted";

/// What came of a run that began.
#[derive(Default)]
pub struct Run {
    pub outcomes: Vec<Outcome>,
    /// Why it ended early.
    pub stop: Option<anyhow::Error>,
    /// The first failure to keep a case's tapes.
    pub unsaved: Option<anyhow::Error>,
}

/// An adapter is ended by the time that this returns, also after a signal.
pub async fn run(
    subject: &Subject<'_>,
    cases: &[&Case],
    known: &KnownFailures,
    args: &RunArgs,
) -> anyhow::Result<Run> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let mut runner = tokio::select! {
        started = subject.start(args.timeout) => started?,
        _ = signals.next() => bail!("{INTERRUPTED} before its first case"),
    };
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}")?;
    let progress = ProgressBar::new(cases.len() as u64).with_style(style);
    let mut run = Run::default();
    for (finished, case) in cases.iter().enumerate() {
        progress.set_message(case.id.clone());
        let outcome = tokio::select! {
            outcome = runner.run(case) => Some(outcome),
            _ = signals.next() => None,
        };
        let stop = if outcome.is_some() { runner.loss() } else { Some(INTERRUPTED) };
        run.add(outcome.unwrap_or_else(|| Outcome::undecided(case, INTERRUPTED)), known, args);
        if let Some(why) = stop {
            let (id, all) = (&case.id, cases.len());
            run.stop = Some(anyhow!("stopped in {id}, after {finished} of {all} cases: {why}"));
            break;
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    run.outcomes.extend(known.unknown());
    Ok(run)
}

impl Run {
    fn add(&mut self, mut outcome: Outcome, known: &KnownFailures, args: &RunArgs) {
        if args.strict && outcome.status == Status::Advisory {
            outcome.status = Status::Failed;
        }
        known.apply(&mut outcome);
        if let Some(Err(error)) = args.save.as_ref().map(|folder| tapes::update(&outcome, folder)) {
            self.unsaved.get_or_insert(error);
        }
        self.outcomes.push(outcome);
    }
}
