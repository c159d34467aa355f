//! `msgtape replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use msgtape_http::replay::{Fault, Match, Options, Pace, Recording, Service, Summary};
use msgtape_http::server::Server;
use msgtape_tape::matching::Rules;
use msgtape_tape::{ErrorKind, Var};

use super::record::{RecordingArgs, tell};
use super::server::{Credentials, ServerArgs, parse_var};
use crate::models::ModelsOption;
use crate::terminal;

/// Answer a client's calls from tapes, and refuse what the API would
#[derive(clap::Args)]
#[command(after_help = r"Examples:
  msgtape replay tapes/login -- pytest
  msgtape replay tapes/login --fault status:529x2 --fault cut@thinking -- pytest
  msgtape replay tapes --record-missing --var 'DATE=\d{4}-\d\d-\d\d' -- pytest -n 4
  msgtape replay hello.sse --port 9000

Faults, each of which fires once, or on exchange N with N: before it:
  cut@PLACE                     The body ends cleanly there
  reset@PLACE                   The connection drops there
  stall:2s@PLACE                Silence, then the rest
  error:overloaded_error@PLACE  An error event replaces the rest
  status:529, status:429x2      That many error responses, then the recording
  advisor-error:CODE            The advisor's result becomes that error
  chunk:1                       Every body comes in chunks of that many bytes
Places: thinking, text, tool-input, advisor-call, event:N, byte:N

A miss, a refusal, a fault that never fired, or no request at all fails the run, even if CMD passed.")]
pub struct Args {
    /// A tape, a folder of tapes, a cassette, or a response file that answers every valid request
    #[arg(required = true, value_name = "TAPE")]
    tapes: Vec<PathBuf>,

    /// For a request with no exact match, serve an equivalent one (content) or the next (order)
    #[arg(long = "match", value_name = "HOW", default_value = "content", value_parser = match_parser())]
    matching: Match,

    /// Leave a part of the request out of matching, as in /tools/*/description
    #[arg(long, value_name = "POINTER")]
    ignore: Vec<String>,

    /// Text that varies between runs; responses get this run's value
    #[arg(long = "var", value_name = "NAME=REGEX", value_parser = parse_var)]
    vars: Vec<Var>,

    /// Serve an exchange more than once
    #[arg(long)]
    repeat: bool,

    /// Fail if an exchange is left unused
    #[arg(long)]
    strict: bool,

    /// instant, recorded, or how many times faster than recorded
    #[arg(long, default_value = "instant")]
    pace: Pace,

    /// Make something go wrong (see below)
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,

    #[command(flatten)]
    models: ModelsOption,

    #[command(flatten)]
    server: ServerArgs,

    /// Record a tape that does not exist, unless CI is set
    #[arg(long, help_heading = "Recording")]
    record_missing: bool,

    /// Record again the tapes whose name matches, unless CI is set
    #[arg(long, value_name = "GLOB", help_heading = "Recording")]
    rerecord: Vec<String>,

    #[command(flatten, next_help_heading = "Recording")]
    recording: RecordingArgs,
}

fn match_parser() -> impl TypedValueParser<Value = Match> {
    PossibleValuesParser::new(["content", "order"]).try_map(|name| name.parse())
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (options, recording) = (args.options()?, args.recording()?);
    let is_barred = args.asks_to_record() && recording.is_none();
    let service =
        Service::new(&args.tapes, options, recording).map_err(|error| match error.kind {
            ErrorKind::NotFound if is_barred => {
                anyhow!("{error}, and nothing is recorded when CI is set")
            }
            _ => error.into(),
        })?;
    if is_barred {
        tell(terminal::WARNING, "CI is set, so nothing is recorded");
    }
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    runtime.block_on(serve(service, &args.server))
}

async fn serve(service: Service, args: &ServerArgs) -> anyhow::Result<ExitCode> {
    let address = args.address()?;
    let server = Server::bind(address, service.clone());
    let server = server.with_context(|| format!("cannot listen on {address}"))?;
    let credentials = if service.may_record() { Credentials::Kept } else { Credentials::Withheld };
    let status = args.attend(&server.base_url(), credentials).await?;
    server.stop().await;
    let summary = service.finish(status == 0).await.map_err(anyhow::Error::msg)?;
    report(&summary);
    Ok(if status == 0 { super::status(summary.is_ok()) } else { status.into() })
}

fn report(summary: &Summary) {
    for verdict in &summary.verdicts {
        let style = if verdict.is_ok() { terminal::SUCCESS } else { terminal::ERROR };
        tell(style, &verdict.to_string());
    }
    let Summary { passed, failed, .. } = summary;
    if passed + failed > 0 {
        let style = if *failed == 0 { terminal::SUCCESS } else { terminal::WARNING };
        tell(style, &format!("runs closed by tests: {passed} passed, {failed} failed"));
    }
}

impl Args {
    fn options(&self) -> anyhow::Result<Options> {
        let (ignore, vars) = (self.ignore.clone(), self.vars.clone());
        let rules = Rules { ignore, vars, redact: self.recording.redact_rules() };
        rules.check().map_err(anyhow::Error::msg)?;
        Ok(Options {
            matching: self.matching,
            rules,
            repeat: self.repeat,
            strict: self.strict,
            pace: self.pace,
            faults: self.faults.clone(),
            catalog: Some(self.models.catalog()?),
            // Under a command, the report at its end is soon enough, and does not cut into its output.
            on_problem: (!self.server.has_command())
                .then_some(|problem| tell(terminal::ERROR, &problem.to_string())),
        })
    }

    fn asks_to_record(&self) -> bool {
        self.record_missing || !self.rerecord.is_empty()
    }

    fn recording(&self) -> anyhow::Result<Option<Recording>> {
        if !self.asks_to_record() || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
            return Ok(None);
        }
        let (transport, options) =
            (self.recording.transport(&self.server)?, self.recording.options()?);
        Ok(Some(Recording::new(transport, options, self.record_missing, &self.rerecord)?))
    }
}
