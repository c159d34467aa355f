//! `msgtape record`.

use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Context, ensure};
use msgtape_http::record::{Recorder, RecorderOptions, RecordingSummary, Redaction, Shortfall};
use msgtape_http::server::Server;
use msgtape_http::transport::Upstreams;
use msgtape_tape::facts::Facts;
use msgtape_tape::matching::Rules;
use msgtape_tape::{Overwrite, RedactRules, Var};

use super::server::{Credentials, ServerArgs, parse_var};
use crate::terminal;

/// Record a client's calls on a tape, through a proxy
#[derive(clap::Args)]
#[command(after_help = r"Examples:
  msgtape record tapes/login -- pytest
  msgtape record tapes/local --upstream http://127.0.0.1:8080 --port 9000
  msgtape record tapes/report --force --var 'DATE=\d{4}-\d\d-\d\d' -- python report.py

The tape is written when CMD exits 0, or on a clean stop. Otherwise the recording stays beside it.")]
pub struct Args {
    /// The tape's folder
    tape: PathBuf,

    /// Replace the tape if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    recording: RecordingArgs,

    /// Text that varies between runs, such as a date; the tape remembers it for replay
    #[arg(long = "var", value_name = "NAME=REGEX", value_parser = parse_var)]
    vars: Vec<Var>,

    /// A part of the request that replay will ignore, as a JSON pointer
    #[arg(long, value_name = "POINTER")]
    ignore: Vec<String>,

    #[command(flatten)]
    server: ServerArgs,
}

/// The flags of every server that can record.
#[derive(clap::Args)]
pub struct RecordingArgs {
    /// The server to record from [default: each platform's base URL variable, else its own host]
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,

    /// Also store the calls to this path, such as /v1/skills
    #[arg(long, value_name = "PATH")]
    also: Vec<String>,

    /// Also hide this text, and what it matches as a regular expression
    #[arg(long, value_name = "TEXT")]
    redact: Vec<String>,

    /// Also hide the value of this environment variable; only its name is stored
    #[arg(long, value_name = "NAME")]
    redact_env: Vec<String>,

    /// A fact of this run, such as an order's number; replies get this run's value
    #[arg(long = "set", value_name = "NAME=VALUE", help_heading = None::<&str>)]
    facts: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { tape, force, recording, vars, ignore, server } = args;
    let rules = Rules { ignore, vars, ..Rules::default() };
    rules.check().map_err(anyhow::Error::msg)?;
    let Rules { ignore, vars, .. } = rules;
    let transport = recording.transport(&server)?;
    let overwrite = Overwrite::forced(force);
    let facts = recording.facts()?.with_machine(None);
    let options = RecorderOptions { overwrite, facts, vars, ignore, ..recording.options()? };
    let recorder = Recorder::start(tape, transport, options)?;
    // On one thread, a chunk goes from socket to socket without waking another.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the runtime")?.block_on(record(recorder, &server))
}

async fn record(recorder: Recorder, args: &ServerArgs) -> anyhow::Result<ExitCode> {
    let address = args.address()?;
    let server = Server::bind(address, recorder.clone());
    let server = server.with_context(|| format!("cannot listen on {address}"))?;
    let status = args.attend(&server.base_url(), recorder.clone(), Credentials::Kept).await?;
    server.stop().await;
    let outcome = recorder.finish(status == 0).await;
    tell(
        if outcome.is_saved() { terminal::SUCCESS } else { terminal::ERROR },
        &outcome.to_string(),
    );
    Ok(exit_status(status, &outcome).into())
}

fn exit_status(command: u8, outcome: &RecordingSummary) -> u8 {
    match outcome.shortfall {
        Some(Shortfall::Failed(_)) => 2,
        _ if command != 0 => command,
        Some(Shortfall::Upstream(_) | Shortfall::Worse(_)) => 2,
        Some(_) => 1,
        None => 0,
    }
}

impl RecordingArgs {
    /// The way to the upstream, which must not be `server` itself.
    pub fn transport(&self, server: &ServerArgs) -> anyhow::Result<Upstreams> {
        let upstreams = Upstreams::choose(self.upstream.as_deref(), variable)?;
        let upstream = upstreams.upstream();
        ensure!(
            !upstream.is_at(server.address()?),
            "the upstream {upstream} is where this server would listen; \
             name the real one with --upstream"
        );
        Ok(upstreams)
    }

    /// The facts that the user names.
    pub fn facts(&self) -> anyhow::Result<Facts> {
        parse_facts(&self.facts)
    }

    /// What to redact besides the defaults.
    pub fn redact_rules(&self) -> RedactRules {
        let (patterns, env) = (self.redact.clone(), self.redact_env.clone());
        RedactRules { patterns, env, ..RedactRules::default() }
    }

    /// A recorder's options, with its problems shown on standard error.
    pub fn options(&self) -> anyhow::Result<RecorderOptions> {
        Ok(RecorderOptions {
            redaction: Redaction::new(self.redact_rules())?,
            also: self.also.clone(),
            on_problem: |problem| tell(terminal::ERROR, problem),
            ..RecorderOptions::default()
        })
    }
}

/// The values of `--set`.
pub fn parse_facts(facts: &[String]) -> anyhow::Result<Facts> {
    facts.iter().try_fold(Facts::default(), |facts, fact| {
        let (name, value) = fact.split_once('=').context("write --set as NAME=VALUE")?;
        facts.set(name, value).map_err(anyhow::Error::msg)
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Standard output is the command's. With standard error closed, the exit status still tells.
pub fn tell(style: Style, text: &str) {
    text.lines().for_each(|line| terminal::tell(style, "msgtape", line));
}
