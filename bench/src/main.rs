//! Times msgtape beside its peers, in one run, and checks every contender's output.

mod cassettes;
mod client;
mod commands;
mod conversation;
mod inputs;
mod operations;
mod pair;
mod parse;
mod process;
mod relay;
mod replay;
mod report;
mod runners;
mod scale;
mod sdks;
mod timing;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use inputs::Inputs;

#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Options {
    sections: Vec<Section>,
    #[arg(long)]
    seed: Option<u64>,
    #[arg(long)]
    streams: Option<PathBuf>,
    #[arg(long)]
    cassettes: Option<PathBuf>,
    #[arg(long)]
    baseline: Option<PathBuf>,
    #[arg(long)]
    keep: bool,
    #[arg(long)]
    msgtape: PathBuf,
    #[arg(long)]
    peers: PathBuf,
    #[arg(long)]
    python_script: Option<PathBuf>,
    #[arg(long)]
    node_script: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Conversation,
    Tape,
    Sweep,
    Cassettes,
    Parse,
    Sdks,
    Commands,
    Replay,
    Relay,
    Runners,
    Operations,
    Scale,
    Long,
}

/// What the sections share.
struct Bench {
    options: Options,
    seed: u64,
    inputs: Inputs,
    scratch: PathBuf,
    runtime: tokio::runtime::Runtime,
}

fn main() -> anyhow::Result<()> {
    if let Some(stream) = std::env::var_os(commands::PAIR_VARIABLE) {
        return commands::parse_with_the_pair(stream.as_ref());
    }
    if let Ok(upstream) = std::env::var(relay::BARE_VARIABLE) {
        return relay::relay_bare(&upstream);
    }
    if let Some(turns) = std::env::var_os(conversation::sweep::CLIENT_VARIABLE) {
        return conversation::sweep::converse(turns.as_ref());
    }
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Seed {seed}, {} cores", std::thread::available_parallelism()?);
    let chosen = options.sections.clone();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let folder =
        tempfile::Builder::new().prefix("bench").disable_cleanup(options.keep).tempdir()?;
    let scratch = folder.path().canonicalize()?;
    if options.keep {
        println!("The inputs stay in {}", scratch.display());
    }
    let mut bench = Bench { options, seed, inputs: Inputs::new(seed), scratch, runtime };
    for section in
        Section::value_variants().iter().filter(|each| chosen.is_empty() || chosen.contains(each))
    {
        let run = match section {
            Section::Conversation => conversation::replay,
            Section::Tape => conversation::tape,
            Section::Sweep => conversation::sweep::run,
            Section::Cassettes => cassettes::run,
            Section::Long => conversation::growth,
            Section::Parse => parse::run,
            Section::Sdks => sdks::run,
            Section::Commands => commands::run,
            Section::Replay => replay::run,
            Section::Relay => relay::run,
            Section::Runners => runners::run,
            Section::Operations => operations::run,
            Section::Scale => scale::run,
        };
        // A section has the same inputs whichever others run.
        bench.inputs = Inputs::new(seed);
        run(&mut bench)?;
    }
    Ok(())
}
