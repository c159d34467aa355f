//! Paths in the checkout, and running other programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

/// Cargo's build folder, where tasks also keep what they install.
pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// The cargo that started this task, in the checkout.
pub fn cargo() -> Command {
    build_tool(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Cargo, or a program that runs it, in the checkout.
pub fn build_tool(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut cargo = Command::new(program);
    cargo.current_dir(root());
    // `cargo run` sets these for xtask. Build scripts watch them, and would rebuild all that uses TLS.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the `msgtape` command, and gives its path.
pub fn build_msgtape(release: bool) -> anyhow::Result<PathBuf> {
    run(cargo()
        .args(["build", "--quiet", "--bin", "msgtape"])
        // Alone, the command is built without the features that only tests need.
        .args(if release { &["--release", "--package", "msgtape-cli"][..] } else { &[] }))?;
    Ok(target().join(if release { "release" } else { "debug" }).join("msgtape"))
}

/// Runs a program to its end, and fails unless it succeeds.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
