//! `cargo xtask bench`: installs the peers, builds in release mode and runs the `bench` crate.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::sdks;
use crate::workspace::{self, cargo, root, target};

const AIMOCK: &str = "@copilotkit/aimock@1.44.0";
const PAGE: &str = "docs/benchmarks.md";

/// Time msgtape beside its peers, and print the tables of docs/benchmarks.md
#[derive(clap::Args)]
#[command(after_help = "\
docs/benchmarks.md lists the sections, and what each needs. Peers are installed under target/.

Examples:
  cargo xtask bench parse
  cargo xtask bench tape --baseline ../old/target/release/msgtape
  cargo xtask bench --seed 7 --write")]
pub struct Args {
    /// The sections to run, such as conversation or parse [default: all]
    sections: Vec<String>,
    /// The seed of the generated inputs [default: a fresh one]
    #[arg(long)]
    seed: Option<u64>,
    /// Another build of msgtape, for the section tape to compare with
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// A folder of real .sse streams [default: ../shared/corpus, if it is there]
    #[arg(long, value_name = "DIR")]
    streams: Option<PathBuf>,
    /// A folder of real VCR.py cassettes [default: ../shared/suites, if it is there]
    #[arg(long, value_name = "DIR")]
    cassettes: Option<PathBuf>,
    /// Keep the generated inputs and tapes, for profiling
    #[arg(long)]
    keep: bool,
    /// Put the tables into docs/benchmarks.md
    #[arg(long)]
    write: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let peers = target().join("peers");
    let mut bench = Command::new(target().join("release/bench"));
    args.install_peers(&peers)?;
    if args.runs(&["sdks", "runners"]) {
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
    let shared = |name| Some(root().join("../shared").join(name)).filter(|it| it.is_dir());
    for (flag, path) in [
        ("--streams", args.streams.or(shared("corpus"))),
        ("--cassettes", args.cassettes.or(shared("suites"))),
        ("--baseline", args.baseline),
    ] {
        if let Some(path) = path {
            bench.arg(flag).arg(std::path::absolute(path)?);
        }
    }
    bench.args(args.seed.map(|seed| format!("--seed={seed}"))).args(args.keep.then_some("--keep"));
    let printed = echoed(bench.args(args.sections))?;
    if args.write {
        let page = root().join(PAGE);
        std::fs::write(&page, with_tables(&std::fs::read_to_string(&page)?, &printed)?)?;
    }
    Ok(())
}

impl Args {
    fn runs(&self, sections: &[&str]) -> bool {
        self.sections.is_empty() || self.sections.iter().any(|name| sections.contains(&&**name))
    }

    fn install_peers(&self, folder: &Path) -> anyhow::Result<()> {
        let needs = |file, sections| self.runs(sections) && !folder.join(file).exists();
        let install = |name, version| {
            let install = ["install", "--locked", name, "--version", version, "--root"];
            workspace::run(cargo().args(install).arg(folder))
        };
        if needs("bin/llmposter", &["conversation", "replay"]) {
            install("llmposter", "0.5.0")?;
        }
        if needs("bin/llmsim", &["replay"]) {
            install("llmsim", "0.6.0")?;
        }
        if needs("node_modules/.bin/llmock", &["replay", "relay"]) {
            let install =
                ["install", "--ignore-scripts", "--no-audit", "--no-fund", AIMOCK, "--prefix"];
            workspace::run(Command::new("npm").args(install).arg(folder))?;
        }
        if needs("bin/libyaml", &["cassettes"]) {
            std::fs::create_dir_all(folder.join("bin"))?;
            let mut cc = Command::new("cc");
            cc.arg(root().join("bench/peers/libyaml.c")).args(["-O2", "-lyaml", "-o"]);
            workspace::run(cc.arg(folder.join("bin/libyaml")))?;
        }
        Ok(())
    }
}

/// Runs a program that must succeed, and gives what it has printed.
fn echoed(command: &mut Command) -> anyhow::Result<String> {
    let (mut child, mut printed) = (command.stdout(Stdio::piped()).spawn()?, String::new());
    for line in BufReader::new(child.stdout.take().context("it is piped")?).lines() {
        let line = line? + "\n";
        print!("{line}");
        printed += &line;
    }
    ensure!(child.wait()?.success(), "the benchmarks failed");
    Ok(printed)
}

/// The page, with each printed table in place of the first one below the same heading.
fn with_tables(page: &str, printed: &str) -> anyhow::Result<String> {
    let mut page = page.to_owned();
    for (title, table) in printed.split("\n### ").filter_map(|it| it.split_once("\n\n")) {
        let start = page
            .find(&format!("# {title}\n"))
            .and_then(|heading| Some(heading + page[heading..].find("\n|")? + 1))
            .with_context(|| format!("{PAGE} has no table under the heading \"{title}\""))?;
        let rows = page[start..].split_inclusive('\n').take_while(|line| line.starts_with('|'));
        page.replace_range(start..start + rows.map(str::len).sum::<usize>(), table);
    }
    Ok(page)
}
