//! Runs the cases, until the last one, a signal, or the loss of the subject.

use anyhow::{Context, anyhow, bail};
use msgtape_conform::{CaseResult, KnownFailures, Status, Suite};

use super::args::RunArgs;
use super::subject::Subject;
use super::{select, tapes};
use crate::commands::server::signals::Signals;
use crate::report::progress_bar;

const INTERRUPTED: &str = "the run was interrupted";

/// What came of a run that began.
pub struct SuiteRun {
    pub suite: Suite,
    /// What the subject calls itself.
    pub software: Option<String>,
    pub results: Vec<CaseResult>,
    /// Why it ended early.
    pub stop: Option<anyhow::Error>,
    /// The first failure to keep a case's tapes.
    pub unsaved: Option<anyhow::Error>,
}

/// `known` is the text of the known failures. An adapter is ended by the time that this returns.
pub async fn run(subject: &Subject<'_>, known: &str, args: &RunArgs) -> anyhow::Result<SuiteRun> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let mut runner = tokio::select! {
        started = subject.start(args.timeout) => started?,
        _ = signals.next() => bail!("{INTERRUPTED} before its first case"),
    };
    let (suite, software) = (runner.suite(), runner.software().map(Into::into));
    let all = suite.cases(subject.model());
    let cases = select(&all, subject, &args.only).with_context(|| {
        format!("the gateway's first call shows that the {} suite fits it", suite.name())
    })?;
    let (known, progress) = (KnownFailures::parse(known, &all), progress_bar(cases.len()));
    let mut run = SuiteRun { suite, software, results: Vec::new(), stop: None, unsaved: None };
    for (finished, case) in cases.iter().enumerate() {
        progress.set_message(case.id.clone());
        let result = tokio::select! {
            result = runner.run(case) => Some(result),
            _ = signals.next() => None,
        };
        let stop = if result.is_some() { runner.loss() } else { Some(INTERRUPTED) };
        run.add(result.unwrap_or_else(|| CaseResult::undecided(case, INTERRUPTED)), &known, args);
        if let Some(why) = stop {
            let (id, all) = (&case.id, cases.len());
            run.stop = Some(anyhow!("stopped in {id}, after {finished} of {all} cases: {why}"));
            break;
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    run.results.extend(known.unknown());
    CaseResult::link_causes(&mut run.results);
    Ok(run)
}

impl SuiteRun {
    fn add(&mut self, mut result: CaseResult, known: &KnownFailures, args: &RunArgs) {
        if args.strict && result.status == Status::Advisory {
            result.status = Status::Failed;
        }
        known.apply(&mut result);
        if let Some(Err(error)) = args.save.as_ref().map(|folder| tapes::update(&result, folder)) {
            self.unsaved.get_or_insert(error);
        }
        self.results.push(result);
    }
}
