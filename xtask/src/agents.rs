//! `cargo xtask agents`: records real coding agents as on a laptop, and replays them as in CI.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::workspace::{build_msgtape, root, run as run_program, target};

/// The agent that is recorded, the one that is replayed, the scenario, and replay's flags.
const TRIALS: [&str; 8] = [
    "claude claude-next files",
    "claude claude-next task",
    "claude claude-next sub",
    "claude claude-next long",
    "pi pi files",
    "pi pi task",
    "pi pi long",
    "claude-old claude task --match conversation",
];

/// The user who records. It is also part of that user's home folder and git identity.
const RECORDING_USER: &str = "laptop-user";

/// Record Claude Code and pi, and replay them as another user, in another folder, 40 days later
#[derive(clap::Args)]
#[command(after_help = "\
It needs Linux, root, and the scripts that install and run the agents. They run with a dummy key and
no network but loopback. Tapes and logs are left in target/agents.

Example:
  cargo xtask agents --times 10")]
pub struct Args {
    /// How often each trial is run
    #[arg(long, value_name = "N", default_value_t = 1)]
    times: usize,

    /// The folder of those scripts, from the checkout
    #[arg(long, value_name = "FOLDER", default_value = "../shared/agents")]
    scripts: PathBuf,

    /// The msgtape command to try, in place of a new debug build
    #[arg(long, value_name = "PATH")]
    msgtape: Option<PathBuf>,
}

pub fn run(Args { times, scripts, msgtape }: Args) -> anyhow::Result<()> {
    let scripts = root().join(scripts);
    ensure!(scripts.join("try").is_file(), "{} has no script named try", scripts.display());
    run_program(&mut Command::new(scripts.join("install")))?;
    let msgtape = msgtape.map_or_else(|| build_msgtape(false), Ok)?;
    let mut failures = 0;
    for trial in TRIALS {
        let kept = target().join("agents").join(trial.replace(' ', "_"));
        let results = (0..times).map(|_| attempt(&scripts, &msgtape, trial, &kept));
        let errors = Vec::from_iter(results.filter_map(Result::err));
        println!("{trial}: {} of {times} passed", times - errors.len());
        errors.iter().for_each(|error| println!("{error:#}"));
        failures += errors.len();
    }
    ensure!(failures == 0, "{failures} of {} runs failed", times * TRIALS.len());
    Ok(())
}

fn attempt(scripts: &Path, msgtape: &Path, trial: &str, kept: &Path) -> anyhow::Result<()> {
    let mut command = Command::new(scripts.join("try"));
    command.arg(msgtape).args(trial.split(' ')).env("KEEP", kept);
    let output = command.output().context("cannot run the trial")?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&printed));
    for entry in fs::read_dir(kept.join("tape"))? {
        let path = entry?.path();
        let names_user = fs::read_to_string(&path)?.contains(RECORDING_USER);
        ensure!(!names_user, "{} names the user who recorded it", path.display());
    }
    Ok(())
}
