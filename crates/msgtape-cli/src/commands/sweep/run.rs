//! Runs the client unharmed and then under each fault, until the last one or a signal.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use msgtape_http::environment::{Credentials, Environment};
use msgtape_http::replay::sweep::{Exit, Settings, Sweep, last_lines};
use msgtape_http::replay::{Fault, Options, Remedy, Run};
use msgtape_http::server::Server;
use msgtape_tape::{RedactRules, Tape};

use super::Args;
use super::client::{Client, Patience, shell};
use crate::commands::record::parse_facts;
use crate::commands::server::signals::Signals;
use crate::report::progress_bar;

/// Lines of output that are shown when a run keeps the sweep from going on.
const SHOWN_LINES: usize = 20;

/// What every run is made of.
struct Stage<'a> {
    args: &'a Args,
    tape: Tape,
    options: Options,
    environment: Environment,
}

/// The sweep, and why it ended early. No client is left by the time that this returns.
pub async fn run(
    args: &Args,
    settings: Settings,
) -> anyhow::Result<(Sweep, Option<anyhow::Error>)> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let (stage, progress) = (Stage::new(args)?, progress_bar(0));
    progress.set_message("the unharmed run");
    let (mut sweep, patience) = tokio::select! {
        planned = stage.plan(settings) => planned?,
        _ = signals.next() => bail!("the unharmed run was interrupted"),
    };
    let stop = tokio::select! {
        tried = stage.try_faults(&mut sweep, patience, &progress) => tried.err(),
        _ = signals.next() => Some(anyhow!("it was interrupted")),
    };
    progress.finish_and_clear();
    let (done, all) = (sweep.entries().count(), sweep.faults().len());
    Ok((
        sweep,
        stop.map(|why| why.context(format!("the sweep stopped after {done} of {all} runs"))),
    ))
}

impl<'a> Stage<'a> {
    fn new(args: &'a Args) -> anyhow::Result<Self> {
        let options = args.matching.options(RedactRules::default())?;
        let options = Options { facts: parse_facts(&args.facts)?, wording: Some(word), ..options };
        ensure!(
            !args.tape.is_dir() || Tape::exists(&args.tape),
            "{} is not a tape. A sweep takes one; `pytest --tape-sweep` sweeps a suite's",
            args.tape.display()
        );
        let tape = msgtape_import::load::servable(&args.tape)?;
        let environment = Environment::new(Credentials::Withheld)
            .context("cannot prepare the command's environment")?;
        Ok(Self { args, tape, options, environment })
    }

    async fn plan(&self, settings: Settings) -> anyhow::Result<(Sweep, Patience)> {
        let (started, timeout) = (Instant::now(), self.args.timeout);
        let patience = Patience { time: timeout.unwrap_or(Duration::MAX), requests: usize::MAX };
        let (run, exit, output) = self.play(None, patience).await?;
        let verdict = run.verdict();
        let how = match exit {
            Exit::Success => "",
            Exit::Failure | Exit::Assertion => ": the command failed",
            Exit::Hung => ": the command did nothing for --timeout seconds",
        };
        ensure!(
            exit == Exit::Success && verdict.is_ok(),
            "the unharmed run must pass before faults are tried{how}\n{verdict}{}",
            quoted(&output)
        );
        let sweep = Sweep::new(run.survey(), settings).map_err(anyhow::Error::msg)?;
        let time = sweep.patience(started.elapsed());
        Ok((sweep, Patience { time, requests: 10 * verdict.served }))
    }

    async fn try_faults(
        &self,
        sweep: &mut Sweep,
        patience: Patience,
        progress: &ProgressBar,
    ) -> anyhow::Result<()> {
        let faults = Vec::from_iter(sweep.faults().cloned().enumerate());
        progress.set_length(faults.len() as u64);
        let runs = stream::iter(faults).map(async |(nth, fault)| {
            progress.set_message(fault.to_string());
            (nth, self.play(Some(fault), patience).await)
        });
        let mut runs = runs.buffer_unordered(self.args.jobs.get());
        while let Some((nth, played)) = runs.next().await {
            let (run, exit, output) = played?;
            sweep.add(nth, run.trial(exit, &output));
            progress.inc(1);
        }
        Ok(())
    }

    /// Each run has a server of its own, so that no straggler of one reaches the next.
    async fn play(
        &self,
        fault: Option<Fault>,
        patience: Patience,
    ) -> anyhow::Result<(Run, Exit, String)> {
        self.reset().await?;
        let options = Options { faults: Vec::from_iter(fault), ..self.options.clone() };
        let run = Run::new(vec![self.tape.clone()], options)?;
        let address = self.args.server.address()?;
        let server = Server::bind(address, run.clone());
        let server = server.with_context(|| format!("cannot listen on {address}"))?;
        let proxy = self.args.server.intercept.start(run.clone())?;
        let mut command = self.args.server.command().expect("clap requires it");
        self.environment.apply(command.as_std_mut(), &server.base_url(), proxy.as_ref());
        let mut client = Client::start(command)?;
        let exit = client.watch(&run, patience).await?;
        let output = client.finish()?;
        if let Some(proxy) = proxy {
            proxy.stop().await;
        }
        server.stop().await;
        Ok((run, exit, output))
    }

    async fn reset(&self) -> anyhow::Result<()> {
        let Some(line) = &self.args.reset else { return Ok(()) };
        let mut reset = Client::start(shell(line))?;
        let status = reset.wait().await?;
        ensure!(status.success(), "--reset ended with {status}{}", quoted(&reset.finish()?));
        Ok(())
    }
}

/// A sweep writes no tape, so the flags for that are another command's.
fn word(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Update | Remedy::Rerecord(_) | Remedy::Also => format!("msgtape replay {remedy}"),
        _ => remedy.to_string(),
    }
}

fn quoted(output: &str) -> String {
    let lines = last_lines(output, SHOWN_LINES);
    lines.map(|lines| format!("\nIts output ends:\n{lines}")).unwrap_or_default()
}
