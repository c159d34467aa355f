//! `msgtape conform`.

mod args;
mod html;
mod reports;
mod subject;
mod timeline;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use msgtape_conform::{ADAPTERS, Case, KnownFailures, Outcome, Status};
use msgtape_tape::{Overwrite, read_text};

pub use args::Args;
use args::{Action, RunArgs};
use reports::Report;
use subject::Subject;

use crate::terminal;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Client(args) => conform(&Subject::Client(&args), &args.run),
        Action::Server(args) => conform(&Subject::Server(&args), &args.run),
        Action::Gateway(args) => conform(&Subject::Gateway(&args), &args.run),
        Action::Adapter { sdk } => {
            let adapter = ADAPTERS.iter().find(|adapter| adapter.name == sdk);
            std::io::stdout().write_all(adapter.expect("clap checked the name").text.as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn conform(subject: &Subject<'_>, args: &RunArgs) -> anyhow::Result<ExitCode> {
    let all = subject.suite().cases(subject.model());
    let cases = select(&all, subject, &args.only)?;
    let mut out = terminal::stdout();
    if args.list {
        reports::list(&mut out, &cases, args.format)?;
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    let known = args.known_failures.as_deref().map(read_text).transpose()?;
    let known = KnownFailures::parse(&known.unwrap_or_default(), &all);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let running = run_cases(subject, &cases, &known, args);
    let outcomes = runtime.context("cannot start the runtime")?.block_on(running)?;
    let report = Report { suite: subject.suite(), subject: subject.name()?, outcomes };
    if let Some(file) = &args.html {
        html::save(&report, file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let is_fine = !report.outcomes.iter().any(|outcome| outcome.status.fails());
    match report.write(&mut out, args).and_then(|()| out.flush()) {
        // A reader that left early does not make failures go away.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(super::status(is_fine)),
    }
}

fn select<'a>(
    all: &'a [Case],
    subject: &Subject<'_>,
    only: &[String],
) -> anyhow::Result<Vec<&'a Case>> {
    let suite = subject.suite().name();
    for prefix in only {
        let is_known = all.iter().any(|case| case.is_under(prefix));
        ensure!(is_known, "no case is under `{prefix}`; see `msgtape conform {suite} --list`");
    }
    let is_named = |case: &Case, prefix: &str| {
        let is_wanted = !case.optional || subject.has_policy() || !all[0].is_under(prefix);
        is_wanted && case.is_under(prefix)
    };
    let whole = [suite.to_owned()];
    let prefixes = if only.is_empty() { &whole[..] } else { only };
    Ok(all.iter().filter(|case| prefixes.iter().any(|prefix| is_named(case, prefix))).collect())
}

async fn run_cases(
    subject: &Subject<'_>,
    cases: &[&Case],
    known: &KnownFailures,
    args: &RunArgs,
) -> anyhow::Result<Vec<Outcome>> {
    let mut runner = subject.start(args.timeout).await?;
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}")?;
    let progress = ProgressBar::new(cases.len() as u64).with_style(style);
    let mut outcomes = Vec::new();
    for case in cases {
        progress.set_message(case.id.clone());
        let mut outcome = runner.run(case).await;
        if args.strict && outcome.status == Status::Advisory {
            outcome.status = Status::Failed;
        }
        known.apply(&mut outcome);
        if let Some(folder) = &args.save {
            save_tapes(&outcome, folder)?;
        }
        outcomes.push(outcome);
        progress.inc(1);
    }
    progress.finish_and_clear();
    outcomes.extend(known.unknown());
    Ok(outcomes)
}

fn save_tapes(outcome: &Outcome, folder: &Path) -> anyhow::Result<()> {
    for evidence in &outcome.evidence {
        evidence.tape.save(folder.join(&outcome.id).join(evidence.side.name()), Overwrite::Tape)?;
    }
    Ok(())
}
