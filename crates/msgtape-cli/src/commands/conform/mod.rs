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
use msgtape_conform::{ADAPTERS, Case, CaseResult, Status};
use msgtape_tape::read_text;

pub use args::Args;
use args::{Action, RunArgs};
use reports::SuiteReport;
use run::SuiteRun;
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
    let suites: Vec<_> =
        subject.suites().iter().map(|suite| suite.cases(subject.model())).collect();
    // A mistyped id is refused before the subject is called.
    let mut fitting = suites.iter().map(|all| select(all, subject, &args.only));
    let usual = fitting.next().expect("every subject has a suite");
    let cases = usual.or_else(|error| fitting.find_map(Result::ok).ok_or(error))?;
    let mut out = terminal::report();
    if args.list {
        reports::list(&mut out, &cases, args.format)?;
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    let known = args.known_failures.as_deref().map(read_text).transpose()?.unwrap_or_default();
    if let Some(file) = &args.html {
        crate::report::try_page(file)?;
    }
    if let Some(folder) = &args.save {
        tapes::try_folder(folder)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let running = run::run(subject, &known, args);
    let SuiteRun { suite, software, results, stop, unsaved } =
        runtime.context("cannot start the runtime")?.block_on(running)?;
    let went_wrong = results.iter().filter(|result| result.mismatch.is_some());
    let repeats =
        went_wrong.map(|result| Ok((result.id.clone(), subject.repeat_command(&result.id, args)?)));
    let repeats = repeats.collect::<anyhow::Result<_>>()?;
    let versions = [args.subject.clone(), software.map(|name| format!("calls itself {name}"))];
    let versions = versions.into_iter().flatten().map(|words| words + "; ").collect::<String>();
    let report = SuiteReport {
        suite,
        subject: args.subject.clone().map_or_else(|| subject.name(), Ok)?,
        versions: format!("{versions}msgtape {}", env!("CARGO_PKG_VERSION")),
        repeats,
        results,
        tapes: args.save.clone().filter(|_| unsaved.is_none()),
    };
    let no_page = args.html.as_ref().and_then(|file| html::save(&report, file).err());
    let unwritten = report.write(&mut out, args).and_then(|()| out.flush()).err();
    let mut problems: Vec<_> =
        [unsaved, no_page, unwritten.map(Into::into), stop].into_iter().flatten().collect();
    let Some(last) = problems.pop() else {
        return exit_code(&report.results);
    };
    for problem in problems {
        terminal::tell(terminal::ERROR, "error", &format!("{problem:#}"));
    }
    Err(last)
}

/// A run that decided little has not passed, though nothing in it failed.
fn exit_code(results: &[CaseResult]) -> anyhow::Result<ExitCode> {
    let count = |status| results.iter().filter(|result| result.status == status).count();
    let (undecided, tried) =
        (count(Status::Inconclusive), results.len() - count(Status::Unsupported));
    let has_failed = results.iter().any(|result| result.status.fails());
    ensure!(
        has_failed || 2 * undecided <= tried,
        "most cases are inconclusive ({undecided} of {tried}), so the run says too little to pass"
    );
    Ok(super::status(!has_failed))
}

fn select<'a>(
    all: &'a [Case],
    subject: &Subject<'_>,
    only: &[String],
) -> anyhow::Result<Vec<&'a Case>> {
    let suite = all[0].id.split('/').next().unwrap_or_default();
    let listing = if suite == "translator" { "gateway --translator" } else { suite };
    // `thinking` is a section and the name of some cases. The section is meant.
    let matches = |case: &Case, prefix: &str| {
        let is_name = case.id.rsplit('/').next() == Some(prefix);
        case.is_under(prefix) || (is_name && !all.iter().any(|other| other.is_under(prefix)))
    };
    for prefix in only {
        let is_known = all.iter().any(|case| matches(case, prefix));
        ensure!(is_known, "no case is under `{prefix}`; see `msgtape conform {listing} --list`");
    }
    let is_named = |case: &Case, prefix: &str| {
        let is_wanted = !case.optional || subject.has_policy() || !all[0].is_under(prefix);
        is_wanted && matches(case, prefix)
    };
    let whole = [suite.to_owned()];
    let prefixes = if only.is_empty() { &whole[..] } else { only };
    Ok(all.iter().filter(|case| prefixes.iter().any(|prefix| is_named(case, prefix))).collect())
}
