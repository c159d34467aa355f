//! `cargo xtask interop`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;
use walkdir::{DirEntry, WalkDir};

use crate::sdks::{self, Sdks};
use crate::workspace::{self, build_msgtape, root};

const PYTHON: [&str; 1] = ["py"];
const JAVASCRIPT: [&str; 4] = ["js", "mjs", "ts", "mts"];

/// Run the official SDKs and the test helpers against msgtape, and lint our Python and JavaScript
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask interop\n  cargo xtask interop -- -k tool_runner")]
pub struct Args {
    /// Only install the packages. After that, a run needs no network but loopback
    #[arg(long)]
    install_only: bool,

    /// Arguments for pytest, which runs interop/tests
    #[arg(last = true)]
    pytest: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let sdks = sdks::install()?;
    if args.install_only {
        return Ok(());
    }
    if sdks.staging().exists() {
        std::fs::remove_dir_all(sdks.staging())?;
    }
    let (python, javascript) = (sources(&PYTHON)?, sources(&JAVASCRIPT)?);
    for file in python.iter().chain(&javascript) {
        sdks.stage(file)?;
    }
    let mut pytest = sdks.python();
    pytest.args(["-m", "pytest", "--quiet", "interop/tests"]).args(args.pytest);
    pytest.env("MSGTAPE", build_msgtape(false)?).current_dir(sdks.staging());
    sdks.stage("ruff.toml")?;
    sdks.stage("docs/conformance-adapters.md")?;
    let mut steps = vec![pytest];
    steps.extend(python_checks(&sdks, &python).chain(javascript_checks(&sdks, &javascript)));
    let failures = steps.iter_mut().filter_map(|step| workspace::run(step).err());
    let failures: Vec<_> = failures.map(|failure| format!("{failure:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

fn python_checks(sdks: &Sdks, files: &[PathBuf]) -> impl Iterator<Item = Command> {
    // Scripts in different folders may share a name, which one run of mypy refuses.
    let folders = files.chunk_by(|a, b| a.parent() == b.parent());
    let mypy = "mypy --strict --no-error-summary --cache-dir ../mypy-cache";
    let ruff = ["ruff check --quiet", "ruff format --check --quiet"];
    let types = folders.map(move |folder| check(sdks, mypy, folder));
    ruff.map(|ruff| check(sdks, ruff, files)).into_iter().chain(types)
}

fn javascript_checks(sdks: &Sdks, files: &[PathBuf]) -> [Command; 2] {
    let biome = "biome ci --error-on-warnings --indent-style=space --line-width=100";
    let tsc = "tsc --noEmit --strict --allowJs --checkJs --skipLibCheck \
               --module nodenext --target es2022 --types node";
    [biome, tsc].map(|tool| check(sdks, tool, files))
}

fn check(sdks: &Sdks, command_line: &str, files: &[PathBuf]) -> Command {
    let mut words = command_line.split_whitespace();
    let mut command = sdks.command(words.next().unwrap_or_default());
    command.args(words).args(files).current_dir(sdks.staging());
    command
}

/// The checkout's own files with these extensions, relative to it, a folder's together.
fn sources(extensions: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_installed =
            ["CACHEDIR.TAG", "pyvenv.cfg"].map(|tag| entry.path().join(tag).exists());
        let is_skipped = name.starts_with('.') || name == "target" || name == "node_modules";
        entry.depth() == 0 || !(is_skipped || is_installed.contains(&true))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(root()).into_iter().filter_entry(is_ours) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted)) {
            files.push(path.strip_prefix(root())?.to_owned());
        }
    }
    files.sort_by_key(|file| (file.parent().map(Path::to_owned), file.clone()));
    Ok(files)
}
