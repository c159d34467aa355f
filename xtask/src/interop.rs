//! `cargo xtask interop`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::sdks::{self, Sdks};
use crate::workspace::{self, root, target};

const PYTHON: [&str; 1] = ["py"];
const JAVASCRIPT: [&str; 6] = ["js", "cjs", "mjs", "ts", "cts", "mts"];

/// Test code, which is linted and formatted like the rest, but whose types are not checked.
const TESTS: [&str; 2] = ["interop/suites", "interop/tests"];

/// Install the wheel and the npm package, test them and the official SDKs against msgtape, and lint
/// our Python and JavaScript
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask interop\n  cargo xtask interop -- -k tool_runner")]
pub struct Args {
    /// Only install the pinned packages. After that, a run needs no network but loopback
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
    let home = target().join("sdks");
    for folder in [sdks.staging(), home.join("dist")] {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
    }
    install_wheel(&sdks, &home)?;
    install_tarball(&sdks, &home)?;

    let (python, javascript) = (sources(&PYTHON)?, sources(&JAVASCRIPT)?);
    for file in python.iter().chain(&javascript).chain(&sources(&["ini", "md", "yaml"])?) {
        sdks.stage(file)?;
    }
    sdks.stage("ruff.toml")?;
    let mut pytest = sdks.python();
    pytest.args(["-m", "pytest", "--quiet", "--numprocesses=2", "interop/tests"]).args(args.pytest);
    pytest.env("NODE_MODULES", home.join("node_modules")).current_dir(sdks.staging());

    let mut steps = vec![pytest];
    steps.extend(
        python_checks(&sdks, &python).into_iter().chain(javascript_checks(&sdks, &javascript)),
    );
    let failures = steps.iter_mut().filter_map(|step| workspace::run(step).err());
    let failures: Vec<_> = failures.map(|failure| format!("{failure:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

/// With the dev profile, so that it shares what `cargo test` has built.
fn install_wheel(sdks: &Sdks, home: &Path) -> anyhow::Result<()> {
    let mut maturin = workspace::build_tool(home.join("venv/bin/maturin"));
    let quickly = ["--quiet", "--profile=dev", "--compression-level=1"];
    workspace::run(maturin.arg("build").args(quickly).arg("--out").arg(home.join("dist")))?;
    let install = ["-m", "pip", "install", "--quiet", "--no-index", "--force-reinstall"];
    workspace::run(sdks.python().args(install).arg(built(home, "whl")?))
}

/// With the wheel's binary in it. It is unpacked by hand, since npm would check every other package.
fn install_tarball(sdks: &Sdks, home: &Path) -> anyhow::Result<()> {
    let mut pack = sdks.command("npm");
    pack.args(["pack", "--silent", "--pack-destination"]).arg(home.join("dist"));
    pack.env("MSGTAPE_BINARY", home.join("venv/bin/msgtape"));
    workspace::run(pack.current_dir(root().join("packages/node")))?;
    let folder = home.join("node_modules/msgtape");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    let mut tar = sdks.command("tar");
    workspace::run(
        tar.args(["--strip-components=1", "-xzf"]).arg(built(home, "tgz")?).current_dir(folder),
    )
}

fn built(home: &Path, extension: &str) -> anyhow::Result<PathBuf> {
    let mut files = fs::read_dir(home.join("dist"))?.filter_map(|entry| Some(entry.ok()?.path()));
    let found = files.find(|file| file.extension().is_some_and(|found| found == extension));
    found.with_context(|| format!("no .{extension} file was built"))
}

fn python_checks(sdks: &Sdks, files: &[PathBuf]) -> Vec<Command> {
    let ruff = ["ruff check --quiet", "ruff format --check --quiet"];
    let mut checks = Vec::from(ruff.map(|ruff| check(sdks, ruff, files)));
    // Scripts in different folders may share a name, which one run of mypy refuses.
    for folder in typed(files).chunk_by(|a, b| a.parent() == b.parent()) {
        checks.push(check(
            sdks,
            "mypy --strict --no-error-summary --cache-dir ../mypy-cache",
            folder,
        ));
    }
    checks
}

fn javascript_checks(sdks: &Sdks, files: &[PathBuf]) -> [Command; 2] {
    let biome = "biome ci --error-on-warnings --indent-style=space --line-width=100";
    let tsc = "tsc --noEmit --strict --allowJs --checkJs --skipLibCheck \
               --module nodenext --target es2023 --types node";
    [check(sdks, biome, files), check(sdks, tsc, &typed(files))]
}

fn typed(files: &[PathBuf]) -> Vec<PathBuf> {
    let is_test = |file: &PathBuf| TESTS.iter().any(|tests| file.starts_with(tests));
    files.iter().filter(|file| !is_test(file)).cloned().collect()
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
