//! `msgtape migrate`, which is what `pytest --tape-migrate` runs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use msgtape_http::replay::TestId;
use msgtape_import::load;
use msgtape_protocol::text::{count, inert};
use msgtape_tape::{Overwrite, Tape, TapeName};
use serde::Deserialize;

use super::import::Redaction;
use crate::terminal::{self, ERROR};

/// Make a tape of each pytest test's cassette. It reads a JSON list of the tests from standard input
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// The folder for the tapes
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Deserialize)]
struct Test {
    /// Its node id, whose path starts at the working folder.
    id: String,
    /// Whether it has a `vcr` or a `tape` marker.
    marked: bool,
    /// The name in its `default_cassette` marker.
    cassette: Option<String>,
    /// The paths in its `vcr` markers.
    more_cassettes: Vec<PathBuf>,
}

#[derive(Default)]
struct Migration {
    lines: Vec<String>,
    written: usize,
    already_there: usize,
    failed: usize,
    with_other_hosts: Vec<String>,
    without_tape: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tests: Vec<Test> = serde_json::from_reader(std::io::stdin().lock())
        .context("cannot read the list of tests")?;
    let files = Files::default();
    let mut migration = Migration::default();
    for test in &tests {
        if let Err(error) = migration.migrate(test, &files, &args.out) {
            migration.failed += 1;
            terminal::tell(ERROR, "error", &format!("{}: {error:#}", test.id));
        }
    }
    let Migration { written, already_there, failed, .. } = migration;
    let mut out = terminal::report();
    writeln!(out, "{}", inert(&migration.report()))?;
    out.flush()?;
    ensure!(failed == 0, "{} could not be moved", count(failed, "test"));
    ensure!(written + already_there > 0, "no test has a cassette with a call to the Messages API");
    Ok(ExitCode::SUCCESS)
}

impl Migration {
    fn migrate(&mut self, test: &Test, files: &Files, out: &Path) -> Result<()> {
        let name: TapeName = TestId::Pytest(test.id.clone()).tape_name().parse()?;
        let folder = name.within(out)?;
        let tape = joined(&test.cassettes(files)?)?;
        let Some(tape) = tape.filter(|tape| !tape.exchanges.is_empty()) else {
            self.without_tape.extend(test.marked.then(|| test.id.clone()));
            return Ok(());
        };
        self.with_other_hosts.extend((tape.skipped > 0).then(|| test.id.clone()));
        if Tape::exists(&folder) {
            self.already_there += 1;
            return Ok(());
        }
        let (tape, ..) = Redaction::built_in().apply(tape)?;
        tape.save(&folder, Overwrite::Never)?;
        self.lines.push(format!("{} -> {}", tape.path.display(), folder.display()));
        self.written += 1;
        Ok(())
    }

    fn report(self) -> String {
        let mut lines = self.lines;
        lines.push(format!("Wrote {}. The cassettes are unchanged.", count(self.written, "tape")));
        if self.already_there > 0 {
            lines.push(format!("Kept {} from before.", count(self.already_there, "tape")));
        }
        if self.written + self.already_there > 0 {
            lines.push("Next, rename the marker `vcr` to `tape`, and run pytest.".into());
            lines.push(
                "If requests have changed since they were recorded, add --tape-update.".into(),
            );
        }
        let other_hosts = "These tests also call other hosts. Give them both markers, \
                           and add \"ignore_localhost\": True to vcr_config:";
        let without_tape =
            "These tests have no recorded call to the Messages API, so keep their marker:";
        for (heading, tests) in
            [(other_hosts, self.with_other_hosts), (without_tape, self.without_tape)]
        {
            lines.extend((!tests.is_empty()).then(|| heading.into()));
            lines.extend(tests.iter().map(|test| format!("  {test}")));
        }
        lines.join("\n")
    }
}

impl Test {
    /// In the order in which pytest-recording reads them.
    fn cassettes(&self, files: &Files) -> Result<Vec<PathBuf>> {
        let module = Path::new(self.id.split("::").next().unwrap_or_default());
        let stem = module.file_stem().unwrap_or_default();
        let folder = module.with_file_name("cassettes").join(stem);
        let name = self.cassette.clone().unwrap_or_else(|| self.default_cassette());
        let names = [format!("{name}.yaml"), format!("{name}.json"), name];
        let mut own = names.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        if own.is_none() && self.marked && self.more_cassettes.is_empty() {
            own = files.find(&names, module)?;
        }
        let more = self.more_cassettes.iter().map(|path| folder.join(path));
        let mut cassettes = Vec::from_iter(own);
        for path in more {
            cassettes.extend((!cassettes.contains(&path)).then_some(path));
        }
        Ok(cassettes)
    }

    /// Such as `TestLogin.test_retry[529]`.
    fn default_cassette(&self) -> String {
        let (path, parameters) = self.id.split_at(self.id.find('[').unwrap_or(self.id.len()));
        let names: Vec<_> = path.split("::").skip(1).collect();
        let name = names[names.len().saturating_sub(2)..].join(".") + parameters;
        name.replace(['<', '>', '?', '%', '*', ':', '|', '"', '\'', '/', '\\'], "-")
    }
}

/// The project's files, listed only if a cassette is not in its usual place, as when the project
/// overrides `vcr_cassette_dir` or uses pytest-vcr.
#[derive(Default)]
struct Files(std::cell::OnceCell<Vec<PathBuf>>);

impl Files {
    fn find(&self, names: &[String], module: &Path) -> Result<Option<PathBuf>> {
        let files = self.0.get_or_init(|| {
            let items = load::scan(Path::new(".")).unwrap_or_default().items;
            items.iter().map(|item| item.path().components().skip(1).collect()).collect()
        });
        let is_named = |file: &&PathBuf| names.iter().any(|name| file.ends_with(name));
        let folder_of = |file: &Path| Some(file.parent()?.file_name()?.to_str()?.to_owned());
        let stem = module.file_stem().and_then(|stem| stem.to_str());
        // A folder that is named like a test module holds that module's cassettes, and no others.
        let is_foreign = |file: &Path| {
            folder_of(file).is_some_and(|it| it.starts_with("test_") && Some(&*it) != stem)
        };
        let mut found: Vec<_> =
            files.iter().filter(is_named).filter(|it| !is_foreign(it)).collect();
        let is_own = |file: &&PathBuf| folder_of(file).as_deref() == stem;
        let is_near = |file: &&PathBuf| module.parent().is_some_and(|near| file.starts_with(near));
        for is_better in [&is_own as &dyn Fn(&&PathBuf) -> bool, &is_near] {
            if found.iter().any(is_better) {
                found.retain(is_better);
            }
        }
        match found[..] {
            [first, second, ..] => bail!(
                "its cassette may be {} or {}; name it with @pytest.mark.default_cassette",
                first.display(),
                second.display()
            ),
            _ => Ok(found.pop().cloned()),
        }
    }
}

/// The exchanges of all the cassettes, as one tape.
fn joined(cassettes: &[PathBuf]) -> Result<Option<Tape>> {
    let mut tapes = cassettes.iter().map(|path| load::one(path)?.into_tape());
    let Some(mut whole) = tapes.next().transpose()? else { return Ok(None) };
    for tape in tapes {
        let tape = tape?;
        whole.skipped += tape.skipped;
        whole.exchanges.extend(tape.exchanges);
    }
    whole.exchanges.iter_mut().zip(1..).for_each(|(exchange, number)| exchange.number = number);
    Ok(Some(whole))
}
