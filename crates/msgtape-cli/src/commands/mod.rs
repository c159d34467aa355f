//! One module for each subcommand.

mod attach;
mod chat;
mod check;
mod completions;
mod conform;
mod diff;
mod import;
mod matching;
mod migrate;
mod record;
mod replay;
mod rules;
mod server;
mod show;
mod sweep;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Args),
    Check(check::Args),
    Rules(rules::Args),
    Diff(diff::Args),
    Import(import::Args),
    Migrate(migrate::Args),
    Record(record::Args),
    Replay(replay::Args),
    Sweep(sweep::Args),
    Chat(chat::Args),
    Conform(conform::Args),
    Completions(completions::Args),
}

impl Command {
    /// An error means that the command could not run.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Show(args) => show::run(args),
            Self::Check(args) => check::run(args),
            Self::Rules(args) => rules::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Import(args) => import::run(args),
            Self::Migrate(args) => migrate::run(args),
            Self::Record(args) => record::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Sweep(args) => sweep::run(args),
            Self::Chat(args) => chat::run(args),
            Self::Conform(args) => conform::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// 0 when all is fine, and 1 for findings or failures.
fn status(fine: bool) -> ExitCode {
    ExitCode::from(u8::from(!fine))
}
