//! `msgtape diff`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use msgtape_import::load::{self, Input, Item};
use msgtape_tape::diff::{self, Difference, Subject};
use msgtape_tape::{Request, Tape};

use msgtape_protocol::outline::IdMap;

use crate::render::write_hunk;
use crate::terminal::{self, HEADING, QUIET, inert};

/// Compare two recordings block by block
///
/// It is blind to ids, signatures, padding, pings and how the text was split into deltas. Each
/// side is a stream, a request, a response, a tape, a cassette, a folder of those, or `-`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape diff before.sse after.sse
  msgtape diff tapes/login tapes/login.recording

Exit status: 0 equal, 1 different, 2 could not run.")]
pub struct Args {
    /// The old recording
    a: PathBuf,
    /// The new recording
    b: PathBuf,
    /// Be blind to token counts too
    #[arg(long)]
    ignore_usage: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.a != Path::new("-") || args.b != Path::new("-"),
        "only one side can be standard input"
    );
    let mut out = terminal::report();
    let equal = match (is_collection(&args.a), is_collection(&args.b)) {
        (false, false) => {
            let differences = args.compare(load::one(&args.a)?, load::one(&args.b)?)?;
            print(&mut out, &args.a, &args.b, &differences, &mut IdMap::default())?;
            differences.is_empty()
        }
        _ if args.a.is_dir() && args.b.is_dir() => args.folders(&mut out)?,
        (a_is_folder, _) => {
            let (folder, other) = if a_is_folder { (&args.a, &args.b) } else { (&args.b, &args.a) };
            load::scan(other)?;
            bail!(
                "{} is not a tape, so it can be compared only with another folder",
                folder.display()
            )
        }
    };
    out.flush()?;
    Ok(super::status(equal))
}

impl Args {
    fn compare(&self, old: Input, new: Input) -> Result<Vec<Difference>> {
        let is_response = |input: &Input| matches!(input, Input::Stream(_) | Input::Response(_));
        let is_request = |input: &Input| matches!(input, Input::Request(_));
        let (responses, requests) =
            (is_response(&old) || is_response(&new), is_request(&old) || is_request(&new));
        let (mut old, mut new) = (old.into_tape()?, new.into_tape()?);
        // A bare body is compared with its like in a tape.
        for exchange in old.exchanges.iter_mut().chain(&mut new.exchanges) {
            match (requests, responses) {
                (true, false) => exchange.response = None,
                (false, true) => exchange.request = Request::default(),
                _ => {}
            }
        }
        let mut differences = diff::tapes(&old, &new);
        differences.retain(|difference| !self.ignore_usage || difference.subject != Subject::Usage);
        Ok(differences)
    }

    /// Compares what has the same path in two folders.
    fn folders(&self, out: &mut impl Write) -> Result<bool> {
        let (old, new) = (contents(&self.a)?, contents(&self.b)?);
        let (mut equal, mut compared, mut shown) = (true, false, IdMap::default());
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let load = |side: &BTreeMap<PathBuf, Item>| side.get(name).map_or(Ok(None), Item::load);
            match (load(&old)?, load(&new)?) {
                (None, None) => continue,
                (Some(old), Some(new)) => {
                    let differences = self.compare(old, new)?;
                    print(out, &self.a.join(name), &self.b.join(name), &differences, &mut shown)?;
                    equal &= differences.is_empty();
                }
                (old, _) => {
                    let folder = if old.is_some() { &self.a } else { &self.b };
                    let line = format!("only in {}: {}", folder.display(), name.display());
                    writeln!(out, "{HEADING}{}{HEADING:#}", inert(&line))?;
                    equal = false;
                }
            }
            compared = true;
        }
        ensure!(
            compared,
            "found nothing to compare in {} or {}",
            self.a.display(),
            self.b.display()
        );
        Ok(equal)
    }
}

fn is_collection(path: &Path) -> bool {
    path.is_dir() && !Tape::exists(path)
}

/// By path within the folder.
fn contents(folder: &Path) -> Result<BTreeMap<PathBuf, Item>> {
    let named = |item: Item| (item.path().strip_prefix(folder).unwrap_or(item.path()).into(), item);
    Ok(load::scan(folder)?.items.into_iter().map(named).collect())
}

/// `shown` has the changes of the tapes before, each with the tape under which it stands.
fn print(
    out: &mut impl Write,
    old: &Path,
    new: &Path,
    differences: &[Difference],
    shown: &mut IdMap<PathBuf>,
) -> io::Result<()> {
    if !differences.is_empty() {
        let names = format!("--- {}\n+++ {}", old.display(), new.display());
        writeln!(out, "{HEADING}{}{HEADING:#}", inert(&names))?;
    }
    let mut earlier = BTreeSet::new();
    for difference in differences {
        let mut hunks = Vec::new();
        for hunk in &difference.hunks {
            match shown.entry(hunk.id()).or_insert_with(|| new.into()) {
                first if first == new => hunks.push(hunk),
                first => drop(earlier.insert(first.clone())),
            }
        }
        if !hunks.is_empty() {
            writeln!(out, "{HEADING}{}{HEADING:#}", inert(&difference.heading()))?;
        }
        hunks.into_iter().try_for_each(|hunk| write_hunk(hunk, out))?;
    }
    earlier.iter().try_for_each(|first| {
        writeln!(out, "{QUIET}changes as in {}{QUIET:#}", inert(&first.to_string_lossy()))
    })
}
