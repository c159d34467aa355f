//! `msgtape replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use msgtape_http::replay::{
    Fault, Options, Owner, Pace, Recording, Runner, Service, SuiteSettings, Summary, Tone, Upkeep,
    WhichTapes,
};
use msgtape_http::server::Server;
use msgtape_tape::ErrorKind;

use super::attach;
use super::matching::MatchingArgs;
use super::record::{RecordingArgs, tell};
use super::server::ServerArgs;
use crate::terminal;

/// Answer a client's calls from tapes, and refuse what the API would
#[derive(clap::Args)]
#[command(after_help = r"Examples:
  msgtape replay tapes/login -- pytest
  msgtape replay tapes/login --fault status:529x2 --fault cut@thinking -- pytest
  msgtape replay tapes --record-missing --var 'DATE=\d{4}-\d\d-\d\d' -- pytest -n 4
  msgtape replay tapes --update --prune -- pytest
  msgtape replay weather.yaml -- python agent.py
  msgtape replay hello.sse --port 9000

Faults, each of which fires once, or on exchange N with N: before it:
  cut@PLACE                     The body ends cleanly there
  reset@PLACE                   The connection drops there
  stall:2s@PLACE                Silence, then the rest
  error:overloaded_error@PLACE  An error event replaces the rest
  status:529, status:429x2      That many error responses, then the recording
  status:429+1s                 The same, and the client must stay away that long
  advisor-error:CODE            The advisor's result becomes that error
  chunk:1                       Every body comes in chunks of that many bytes
Places: thinking, text, tool-input, advisor-call, start, block:N, after-block:N, message-stop, body,
  event:N, byte:N

A miss, a refusal, a fault that never fired, or no request at all fails the run, even if CMD passed.")]
pub struct Args {
    /// A tape, a folder of tapes, a script, a cassette, or a response file that answers every valid request
    #[arg(required = true, value_name = "TAPE")]
    tapes: Vec<PathBuf>,

    #[command(flatten)]
    matching: MatchingArgs,

    /// Fail if an exchange is left unused, or a recorded beta is not sent
    #[arg(long)]
    strict: bool,

    /// instant, recorded, or how many times faster than recorded
    #[arg(long, default_value = "instant")]
    pace: Pace,

    /// Make something go wrong (see below)
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,

    #[command(flatten)]
    server: ServerArgs,

    /// Write the requests that changed into the tapes of the runs that pass, unless CI is set
    #[arg(long, help_heading = "Upkeep")]
    update: bool,

    /// Remove the tapes that no run opened, after a whole suite has passed, unless CI is set
    #[arg(long, help_heading = "Upkeep")]
    prune: bool,

    /// Serve the Python or Node package that started this process, until standard input ends
    #[arg(long, hide = true, value_parser = attach::parse_runner)]
    attach: Option<Runner>,

    /// Record a tape that does not exist, unless CI is set
    #[arg(long, help_heading = "Recording")]
    record_missing: bool,

    /// Record again the tapes whose name matches, unless CI is set
    #[arg(long, value_name = "GLOB", help_heading = "Recording")]
    rerecord: Vec<String>,

    /// Record again the tapes that --update has changed, unless CI is set
    #[arg(long, help_heading = "Recording")]
    rerecord_stale: bool,

    #[command(flatten, next_help_heading = "Recording")]
    recording: RecordingArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_attached = args.attach.is_some();
    start(args).inspect_err(|error| {
        if is_attached {
            attach::announce_failure(error);
        }
    })
}

fn start(args: Args) -> anyhow::Result<ExitCode> {
    if let Some((server, runner)) = attach::outer_server().zip(args.attach) {
        ensure!(
            !args.upkeep().is_any() && args.recording.redact_rules() == Default::default(),
            "these tests run under `msgtape replay`, so give it the flags instead: --record-missing, --rerecord, --redact, --update or --prune"
        );
        attach::announce(&server, runner)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut upkeep = args.upkeep().with_variables().map_err(anyhow::Error::msg)?;
    let is_barred = upkeep.bar_in_ci();
    let options = Options { update: upkeep.update, ..args.options()? };
    let service = Service::new(&args.tapes, options, args.suite_settings(&upkeep)?);
    let service = service.map_err(|error| match error.kind {
        ErrorKind::NotFound if is_barred => {
            anyhow!("{error}, and nothing is recorded when CI is set")
        }
        _ => error.into(),
    })?;
    if is_barred {
        tell(terminal::WARNING, "CI is set, so no tape is recorded, updated or pruned");
    }
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    runtime.block_on(serve(service, &args))
}

async fn serve(service: Service, args: &Args) -> anyhow::Result<ExitCode> {
    let address = args.server.address()?;
    let server = Server::bind(address, service.clone());
    let server = server.with_context(|| format!("cannot listen on {address}"))?;
    let status = if let Some(runner) = args.attach {
        attach::attend(server.base_url(), runner).await?;
        0
    } else {
        args.server.attend(&server.base_url(), service.clone(), service.credentials()).await?
    };
    server.stop().await;
    let summary = service.finish(status == 0).await.map_err(anyhow::Error::msg)?;
    // Outside pytest there may be a server for each test file, so each says little.
    report(&summary, args.attach.is_some_and(|runner| runner != Runner::Pytest));
    Ok(if status == 0 { super::status(summary.is_ok()) } else { status.into() })
}

fn report(summary: &Summary, is_quiet: bool) {
    for (tone, text) in summary.parts() {
        let style = match tone {
            Tone::Routine if is_quiet => continue,
            Tone::Routine if summary.failed > 0 => terminal::WARNING,
            Tone::Routine | Tone::Good => terminal::SUCCESS,
            Tone::Notable => terminal::WARNING,
            Tone::Bad => terminal::ERROR,
        };
        tell(style, &text);
    }
}

impl Args {
    fn options(&self) -> anyhow::Result<Options> {
        Ok(Options {
            facts: self.recording.facts()?,
            strict: self.strict,
            pace: self.pace,
            faults: self.faults.clone(),
            // Under a command, the report at its end is soon enough, and does not cut into its output.
            on_problem: (!self.server.has_command())
                .then_some(|problem| tell(terminal::ERROR, &problem.to_string())),
            wording: self.attach.map(Runner::wording),
            ..self.matching.options(self.recording.redact_rules())?
        })
    }

    fn suite_settings(&self, upkeep: &Upkeep) -> anyhow::Result<SuiteSettings> {
        let owner = match (self.attach.is_some(), self.server.has_command()) {
            (true, _) => Owner::Package,
            (_, true) => Owner::Command,
            _ => Owner::Person,
        };
        let (recording, prune) = (self.recording(&upkeep.record)?, upkeep.prune);
        Ok(SuiteSettings { recording, prune, owner, intercept: self.server.intercept.hosts() })
    }

    fn recording(&self, which: &WhichTapes) -> anyhow::Result<Option<Recording>> {
        if !which.is_any() {
            return Ok(None);
        }
        let (transport, options) =
            (self.recording.transport(&self.server)?, self.recording.options()?);
        Ok(Some(Recording::new(transport, options, which)?))
    }

    fn upkeep(&self) -> Upkeep {
        let matching = self.rerecord.clone();
        let record =
            WhichTapes { missing: self.record_missing, stale: self.rerecord_stale, matching };
        Upkeep { record, update: self.update, prune: self.prune }
    }
}
