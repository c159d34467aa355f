//! `msgtape sweep`.

mod client;
mod reports;
mod run;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use msgtape_conform::KnownFailures;
use msgtape_http::replay::sweep::Settings;
use msgtape_tape::read_text;

use super::matching::MatchingArgs;
use super::server::{ServerArgs, parse_seconds};
use crate::report::{Format, try_page};
use crate::terminal;
use reports::Report;

/// Break each reply of a tape in every way, and judge how a client recovers
#[derive(clap::Args)]
#[command(
    mut_arg("command", |command| command.required(true).help("The client, which is run once for each fault")),
    after_help = r"Examples:
  msgtape sweep tapes/login -- python agent.py
  msgtape sweep weather.yaml --jobs 4 --html sweep.html -- node agent.mjs
  msgtape sweep tapes/fix --reset 'git restore calc.py' --only cut -- ./agent

Outcomes:
  recovered            Finished the conversation, and exited 0
  gave-up              Stopped, and exited with an error; fails with --strict
  off-tape             Went on in a way that the tape cannot answer; fails with --strict
  swallowed            Exited 0 with a broken reply that it never asked for again
  invalid-history      Sent a request that the API refuses
  ran-broken-call      Sent a successful result for a call whose input never ended
  ignored-retry-after  Came back too early
  hung                 Did nothing for --timeout seconds
  not-reached          Never asked for the reply that was to be harmed

Exit status: 0 if no run fails, 1 if one does, 2 if the unharmed run does."
)]
pub struct Args {
    /// A tape, a script, a cassette or a response file
    tape: PathBuf,

    /// Try every place, and not only the first of each shape
    #[arg(long)]
    all: bool,

    /// Try only these faults: one such as 2:cut@text, or a part such as 2, cut or @text
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    only: Vec<String>,

    /// Fail on gave-up and off-tape too
    #[arg(long)]
    strict: bool,

    /// Stop a client after this long without a request [default: 30 more than the unharmed run took]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,

    /// A shell command that undoes what CMD changes; it is run before each run
    #[arg(long, value_name = "COMMAND")]
    reset: Option<String>,

    /// How many runs at once. They share the working folder
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,

    /// The faults that are expected to fail, one a line as for --only; one that passes fails the sweep
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Also write the results as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Replay")]
    matching: MatchingArgs,

    /// A fact of this run, such as an order's number; replies get this run's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    facts: Vec<String>,

    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.jobs.get() > 1 {
        ensure!(args.reset.is_none(), "--reset would disturb the other runs, so it needs --jobs 1");
        ensure!(
            args.server.address()?.port() == 0,
            "one --port serves one run, so it needs --jobs 1"
        );
    }
    let settings = args.settings()?;
    args.html.as_deref().map(try_page).transpose()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let running = run::run(&args, settings);
    let (sweep, stop) = runtime.context("cannot start the runtime")?.block_on(running)?;
    let (report, mut out) = (Report::new(&sweep, &args), terminal::report());
    report.write(&mut out, args.format)?;
    out.flush()?;
    args.html.as_deref().map(|file| report.save_page(file)).transpose()?;
    stop.map_or(Ok(super::status(sweep.is_ok())), Err)
}

impl Args {
    fn settings(&self) -> anyhow::Result<Settings> {
        let known = self.known_failures.as_deref().map(read_text).transpose()?.unwrap_or_default();
        Ok(Settings {
            all: self.all,
            only: self.only.clone(),
            strict: self.strict,
            timeout: self.timeout.map(|time| time.as_secs_f64()),
            known_failures: KnownFailures::entries(&known).map(|(_, entry)| entry.into()).collect(),
        })
    }
}
