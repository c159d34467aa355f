//! Development tasks, run as `cargo xtask`.

mod agents;
mod bench;
mod codegen;
mod fixtures;
mod interop;
mod record;
mod sdks;
mod survey;
mod workspace;

use clap::Parser;

/// Development tasks for msgtape.
#[derive(Parser)]
#[command(bin_name = "cargo xtask", after_help = "Example:\n  cargo xtask record advisor/success")]
enum Task {
    Record(record::Args),
    Bench(bench::Args),
    Interop(interop::Args),
    Agents(agents::Args),
    Survey(survey::Args),
    Codegen(codegen::Args),
}

fn main() -> std::process::ExitCode {
    let outcome = match Task::parse() {
        Task::Record(args) => record::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Interop(args) => interop::run(args),
        Task::Agents(args) => agents::run(args),
        Task::Survey(args) => survey::run(args),
        Task::Codegen(args) => codegen::run(args),
    };
    match outcome {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
