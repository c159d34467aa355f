//! `cargo xtask bench`: installs the peers, builds in release mode and runs the `bench` crate.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sdks;
use crate::workspace::{self, cargo, root, target};

const RUST_PEERS: [(&str, &str); 2] = [("llmsim", "0.6.0"), ("llmposter", "0.5.0")];
const AIMOCK: &str = "@copilotkit/aimock@1.44.0";

/// The sections that need nothing but Rust.
const WITHOUT_PEERS: [&str; 4] = ["parse", "commands", "operations", "scale"];

/// Time msgtape beside its peers, and print the tables of docs/benchmarks.md
#[derive(clap::Args)]
#[command(after_help = "\
The sections sdks, replay and relay need Linux, Python, Node and wrk, and install their peers
under target/.

Examples:
  cargo xtask bench parse
  cargo xtask bench --seed 7")]
pub struct Args {
    /// parse, sdks, commands, replay, relay, operations or scale [default: all]
    sections: Vec<String>,
    /// The seed of the generated inputs [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// A folder of real .sse streams to parse too [default: ../shared/corpus, if it is there]
    #[arg(long, value_name = "DIR")]
    streams: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let peers = target().join("peers");
    let is_plain = |section: &String| WITHOUT_PEERS.contains(&section.as_str());
    let mut bench = Command::new(target().join("release/bench"));
    if args.sections.is_empty() || !args.sections.iter().all(is_plain) {
        install_peers(&peers)?;
        let sdks = sdks::install()?;
        bench.arg("--python-script").arg(sdks.stage("bench/sdk/parse.py")?);
        bench.arg("--node-script").arg(sdks.stage("bench/sdk/parse.mjs")?);
        let python = sdks.python();
        bench.envs(
            python
                .get_envs()
                .filter(|(name, _)| *name == "PATH")
                .filter_map(|(name, value)| Some((name, value?))),
        );
    }
    let both = ["--package", "msgtape-cli", "--package", "bench"];
    workspace::run(cargo().args(["build", "--quiet", "--release"]).args(both))?;
    bench.arg("--msgtape").arg(target().join("release/msgtape")).arg("--peers").arg(peers);
    let corpus = Some(root().join("../shared/corpus")).filter(|corpus| corpus.is_dir());
    if let Some(streams) = args.streams.or(corpus) {
        bench.arg("--streams").arg(streams);
    }
    workspace::run(bench.args(args.seed.map(|seed| format!("--seed={seed}"))).args(args.sections))
}

fn install_peers(folder: &Path) -> anyhow::Result<()> {
    for (name, version) in RUST_PEERS {
        if !folder.join("bin").join(name).exists() {
            let install = ["install", "--locked", name, "--version", version, "--root"];
            workspace::run(cargo().args(install).arg(folder))?;
        }
    }
    if !folder.join("node_modules/.bin/llmock").exists() {
        let install =
            ["install", "--ignore-scripts", "--no-audit", "--no-fund", AIMOCK, "--prefix"];
        workspace::run(Command::new("npm").args(install).arg(folder))?;
    }
    Ok(())
}
