//! `msgtape conform`.

mod args;
mod html;
mod reports;
mod run;
mod subject;
mod tapes;
mod timeline;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use msgtape_conform::{ADAPTERS, Case, KnownFailures};
use msgtape_tape::read_text;

pub use args::Args;
use args::{Action, RunArgs};
use reports::Report;
use run::Run;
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
    let mut out = terminal::report();
    if args.list {
        reports::list(&mut out, &cases, args.format)?;
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    let known = args.known_failures.as_deref().map(read_text).transpose()?;
    let known = KnownFailures::parse(&known.unwrap_or_default(), &all);
    if let Some(file) = &args.html {
        html::try_path(file)?;
    }
    if let Some(folder) = &args.save {
        tapes::try_folder(folder)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let running = run::run(subject, &cases, &known, args);
    let Run { outcomes, stop, unsaved } =
        runtime.context("cannot start the runtime")?.block_on(running)?;
    let tapes = args.save.clone().filter(|_| unsaved.is_none());
    let report = Report { suite: subject.suite(), subject: subject.name()?, outcomes, tapes };
    let no_page = args.html.as_ref().and_then(|file| html::save(&report, file).err());
    let unwritten = report.write(&mut out, args).and_then(|()| out.flush()).err();
    let mut problems: Vec<_> =
        [unsaved, no_page, unwritten.map(Into::into), stop].into_iter().flatten().collect();
    let Some(last) = problems.pop() else {
        return Ok(super::status(!report.outcomes.iter().any(|outcome| outcome.status.fails())));
    };
    for problem in problems {
        terminal::tell(terminal::ERROR, "error", &format!("{problem:#}"));
    }
    Err(last)
}

fn select<'a>(
    all: &'a [Case],
    subject: &Subject<'_>,
    only: &[String],
) -> anyhow::Result<Vec<&'a Case>> {
    let suite = subject.suite().name();
    // `thinking` is a section and the name of some cases. The section is meant.
    let matches = |case: &Case, prefix: &str| {
        let is_name = case.id.rsplit('/').next() == Some(prefix);
        case.is_under(prefix) || (is_name && !all.iter().any(|other| other.is_under(prefix)))
    };
    for prefix in only {
        let is_known = all.iter().any(|case| matches(case, prefix));
        ensure!(is_known, "no case is under `{prefix}`; see `msgtape conform {suite} --list`");
    }
    let is_named = |case: &Case, prefix: &str| {
        let is_wanted = !case.optional || subject.has_policy() || !all[0].is_under(prefix);
        is_wanted && matches(case, prefix)
    };
    let whole = [suite.to_owned()];
    let prefixes = if only.is_empty() { &whole[..] } else { only };
    Ok(all.iter().filter(|case| prefixes.iter().any(|prefix| is_named(case, prefix))).collect())
}
