//! `msgtape check`.

mod diagnostic;
mod excerpt;
mod inspect;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use msgtape_import::load::{self, Item};
use msgtape_protocol::text::count;
use msgtape_rules::{Rule, Severity};
use rayon::prelude::*;

use crate::models::ModelsOption;
use crate::report::Format;
use crate::terminal;
use inspect::{Inspected, Inspector};
use output::Summary;

/// Lint streams, requests, responses, tapes and cassettes
///
/// Each PATH is one of those, a folder of them, or `-` for standard input. In a folder, files that
/// have nothing to do with the Messages API are skipped and counted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape check response.sse
  msgtape check tests/cassettes --allow unknown-field
  msgtape check tapes --strict --format junit > report.xml

Exit status: 0 no error, 1 an error (or, with --strict, a warning), 2 could not run.")]
pub struct Args {
    /// What to check
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Leave out a rule's findings; `msgtape rules` lists the ids
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = super::rules::find)]
    allow: Vec<&'static Rule>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    models: ModelsOption,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let inspector = Inspector { catalog: args.models.catalog()?, allowed: &args.allow };
    let items = list(&args.paths)?;
    let inspect = |item| inspector.inspect(item);
    let results: Vec<Inspected> = match &items[..] {
        // One input is not worth starting threads for.
        [item] => vec![inspect(item)],
        items => items.par_iter().map(inspect).collect(),
    };
    let summary = Summary::of(&results);
    for cause in results.iter().filter_map(|result| result.unreadable.as_ref()) {
        terminal::tell(terminal::ERROR, "error", cause);
    }
    if summary.checked == 0 && summary.unreadable == 0 {
        bail!(
            "nothing to check: found no Messages API traffic in {}",
            count(summary.unrelated, "file")
        );
    }
    let failing = if args.strict { Severity::Warning } else { Severity::Error };
    if summary.checked > 0 || args.format == Format::Junit {
        output::write(args.format, &results, &summary, failing)?;
    }
    let mut findings = results.iter().flat_map(|result| &result.diagnostics);
    Ok(match summary.unreadable {
        0 => super::status(findings.all(|diagnostic| diagnostic.severity < failing)),
        _ => ExitCode::from(2),
    })
}

fn list(paths: &[PathBuf]) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for path in paths {
        let scan = load::scan(path)?;
        for folder in scan.left_over {
            let text = format!("skipped the unfinished recording {}", folder.display());
            terminal::tell(terminal::QUIET, "note", &text);
        }
        items.extend(scan.items);
    }
    Ok(items)
}
