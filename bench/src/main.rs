//! Times msgtape beside its peers, in one run, and checks every contender's output.

mod inputs;
mod pair;
mod parse;
mod report;
mod timing;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The seed of the generated inputs [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// A folder with real `.sse` streams, to parse as well
    #[arg(long, value_name = "DIR")]
    streams: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Seed {seed}");
    parse::run(&mut inputs::Inputs::new(seed), options.streams.as_deref())
}
