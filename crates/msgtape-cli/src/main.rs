//! The `msgtape` command.

mod commands;
mod models;
mod render;
mod report;
mod terminal;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Record, replay, check and conformance-test Anthropic Messages API traffic.
#[derive(Parser)]
#[command(
    name = "msgtape",
    version,
    after_help = "\
Examples:
  msgtape record tapes/login -- pytest
  msgtape replay tapes/login -- pytest
  msgtape check tapes

Exit status: 0 fine, 1 findings or failures, 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::tell(terminal::ERROR, "error", &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// Only a failed write of our own output is a bare `io::Error`; the rest come with context.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().count() == 1
        && error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
}
