//! `cargo xtask codegen`.

use anyhow::Context;

use crate::workspace;

/// Write docs/rules.md from the rules' source
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask codegen")]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<()> {
    let path = workspace::root().join("docs/rules.md");
    std::fs::write(&path, msgtape_rules::reference_page())
        .with_context(|| format!("cannot write {}", path.display()))
}
