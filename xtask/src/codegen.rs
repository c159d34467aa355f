//! `cargo xtask codegen`.

use std::process::Command;

use anstyle::{AnsiColor, RgbColor};
use anyhow::{Context, ensure};

use crate::workspace::{self, root};

const PICTURE_COLUMNS: usize = 110;

/// Write the synthetic fixtures from their scripts, docs/rules.md from the rules, and the README's picture
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask codegen")]
pub struct Args {
    /// Write nothing, and fail if a file is stale
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::fixtures::generate(args.check)?;
    for (name, content) in
        [("docs/rules.md", msgtape_rules::reference_page()), ("docs/show.svg", picture()?)]
    {
        let path = root().join(name);
        if args.check {
            let is_current = std::fs::read_to_string(path).is_ok_and(|stored| stored == content);
            ensure!(is_current, "{name} is stale: run `cargo xtask codegen`");
        } else {
            std::fs::write(path, content).with_context(|| format!("cannot write {name}"))?;
        }
    }
    Ok(())
}

fn picture() -> anyhow::Result<String> {
    let args = ["show", "fixtures/advisor/success/001.response.sse"];
    let mut show = Command::new(workspace::build_msgtape(false)?);
    let output =
        show.args(args).current_dir(root()).env_clear().env("CLICOLOR_FORCE", "1").output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let screen =
        format!("$ msgtape {}\n{}", args.join(" "), str::from_utf8(&output.stdout)?.trim_end());
    // The stock magenta and grey are too dark to read on black.
    let mut palette = anstyle_svg::WIN10_CONSOLE;
    palette.0[AnsiColor::Magenta as usize] = RgbColor(205, 140, 230);
    palette.0[AnsiColor::BrightBlack as usize] = RgbColor(160, 160, 160);
    let terminal = anstyle_svg::Term::new().palette(palette);
    Ok(terminal.render_svg(&textwrap::fill(&screen, PICTURE_COLUMNS)))
}
