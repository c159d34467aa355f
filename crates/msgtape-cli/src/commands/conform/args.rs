//! The command line.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use msgtape_conform::{ADAPTERS, DEFAULT_MODEL};

use crate::report::Format;

/// Test a client, a server or a gateway against the protocol
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape conform client
  msgtape conform client -- python adapter.py
  msgtape conform server http://127.0.0.1:8080 --model smol
  msgtape conform gateway http://127.0.0.1:4000 --upstream-port 9000

Exit status: 0 no failure, 1 a failure or a stale known failure, 2 the subject is unreachable
or went away, most cases are inconclusive, the run was interrupted, or a file cannot be written.")]
pub struct Args {
    #[command(subcommand)]
    pub action: Action,
}

#[derive(clap::Subcommand)]
pub enum Action {
    Client(ClientArgs),
    Server(ServerArgs),
    Gateway(GatewayArgs),
    /// Print the adapter for an SDK, to run or to start your own from
    #[command(after_help = "\
Example:
  msgtape conform adapter python > adapter.py
  msgtape conform client -- python adapter.py")]
    Adapter {
        /// The SDK. The adapters for Node are ES modules: save them as .mjs
        #[arg(value_parser = PossibleValuesParser::new(ADAPTERS.map(|adapter| adapter.name)))]
        sdk: String,
    },
}

/// Test a client: we serve it responses, and judge what it reports and sends next
#[derive(clap::Args)]
#[command(after_help = r#"The adapter:
  CMD runs once, with ANTHROPIC_BASE_URL and a dummy ANTHROPIC_API_KEY. Each line of its
  standard input is one call to make:

    {"new": true, "stream": true, "params": {"model": ..., "max_tokens": ...},
     "betas": [], "messages": [{"role": "user", "content": "..."}]}

  If "new", it forgets its history. It adds "messages" to the history, posts "params" with the
  history, adds the reply to the history, and prints and flushes one line:

    {"message": {"content": [...], "stop_reason": ..., "stop_sequence": ..., "usage": {...}}}
    {"message": {...}, "incomplete": true}
    {"error": "why the call failed"}
    {"unsupported": "what the client cannot do"}

  It runs no tools and resumes no pause by itself, leaves retries on, and logs to standard error.

Examples:
  msgtape conform client
  msgtape conform adapter python > adapter.py
  msgtape conform client --html report.html -- python adapter.py"#)]
pub struct ClientArgs {
    /// Also run the cases on advisor policy, as is done for the reference client
    #[arg(long)]
    pub policy: bool,

    #[command(flatten)]
    pub run: RunArgs,

    /// The client's adapter [default: the reference client]
    #[arg(last = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

/// Test a server: we send it requests, and judge its responses
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape conform server http://127.0.0.1:8080 --model smol
  msgtape conform server https://llm.example.com --model large --key-env LLM_KEY --only thinking")]
pub struct ServerArgs {
    /// The model to ask for
    #[arg(long, required_unless_present = "list")]
    pub model: Option<String>,

    /// The server translates for another one. Cases which that one decides are inconclusive
    #[arg(long)]
    pub translator: bool,

    #[command(flatten)]
    pub front: FrontArgs,

    #[command(flatten)]
    pub run: RunArgs,
}

/// Test a gateway: we are both its client and its upstream, and compare the two sides
#[derive(clap::Args)]
#[command(after_help = "\
Set the gateway's upstream to http://127.0.0.1:PORT first. No model or key is needed. If its first
call is an OpenAI chat completion, the translator suite runs in place of the gateway suite.

Example:
  msgtape conform gateway http://127.0.0.1:4000 --upstream-port 9000 --save failures")]
pub struct GatewayArgs {
    /// The port on which the gateway expects its upstream
    #[arg(long, value_name = "PORT", required_unless_present = "list")]
    pub upstream_port: Option<u16>,

    /// The address on which the upstream listens
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    pub upstream_host: IpAddr,

    /// With --list: the cases for a gateway that translates. A run finds that out by itself
    #[arg(long, requires = "list")]
    pub translator: bool,

    /// A model that the gateway routes to that upstream
    #[arg(long, default_value = DEFAULT_MODEL)]
    pub model: String,

    #[command(flatten)]
    pub front: FrontArgs,

    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(clap::Args)]
pub struct FrontArgs {
    /// The base URL, without /v1/messages
    #[arg(required_unless_present = "list")]
    pub url: Option<String>,

    /// The environment variable that holds the key [default: a dummy key is sent]
    #[arg(long, value_name = "NAME")]
    pub key_env: Option<String>,

    /// A header for every request. A value that could be a secret is kept out of tapes and reports
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub header: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Run options")]
pub struct RunArgs {
    /// List the cases, one a line, and run none
    #[arg(long)]
    pub list: bool,

    /// Run only this section or case, by its id or bare name. Repeat it, or use commas, for more
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub only: Vec<String>,

    /// Fail on advisories too
    #[arg(long)]
    pub strict: bool,

    /// The limit for each call of a case [default: 10, and 120 for a server]
    #[arg(long, value_name = "SECONDS", value_parser = crate::commands::server::parse_seconds)]
    pub timeout: Option<Duration>,

    /// Ids of cases that are expected to fail, one a line. One that passes fails the run
    #[arg(long, value_name = "FILE")]
    pub known_failures: Option<PathBuf>,

    /// Keep each failure's tapes in this folder
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,

    /// The format of the report on standard output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,

    /// Also write the report as one self-contained web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,

    /// The subject's name and version, for the report [default: its command or URL]
    #[arg(long, value_name = "TEXT")]
    pub subject: Option<String>,

    /// Show the cases that passed too
    #[arg(long, short)]
    pub verbose: bool,
}
