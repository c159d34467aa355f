//! Replays every fixture through the parser and the request builder. Each is a test of its own.

mod checks;
mod requests;
mod story;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use msgtape_driver::scenario::Scenario;
use msgtape_tape::{Chunk, Tape};
use walkdir::WalkDir;

const SNAPSHOTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");

fn main() -> ExitCode {
    let trial = |name: String| Trial::test(name.clone(), move || replay(&name));
    let mut trials = Vec::from_iter(fixture_names().into_iter().map(trial));
    trials.push(Trial::test("every_snapshot_has_a_fixture", every_snapshot_has_a_fixture));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn replay(name: &str) -> Result<(), Failed> {
    let folder = fixtures().join(name);
    if !Tape::exists(&folder) {
        return Err(format!("there is no tape yet: run `cargo xtask record {name}`").into());
    }
    let tape = Tape::open(&folder)?;
    let has_scenario = folder.join(Scenario::FILE).exists();
    let scenario = has_scenario.then(|| Scenario::read(&folder)).transpose()?;

    let story = story::tell(scenario.as_ref(), &tape)?;
    let mut settings = insta::Settings::clone_current();
    let snapshot = Path::new(SNAPSHOTS).join(name);
    settings.set_snapshot_path(snapshot.parent().expect("it is below the folder"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    if let Some(about) = scenario.as_ref().and_then(|scenario| scenario.about.as_ref()) {
        settings.set_description(about);
    }
    settings.bind(|| insta::assert_snapshot!(name.rsplit('/').next(), story));

    assert_eq!(story::tell(scenario.as_ref(), &byte_by_byte(&tape))?, story);
    scenario.map_or(Ok(()), |scenario| checks::scenario(&scenario, &tape))?;
    checks::recorded_requests(&tape)
}

fn every_snapshot_has_a_fixture() -> Result<(), Failed> {
    let fixtures = fixture_names();
    let snapshots = names_below(Path::new(SNAPSHOTS), Path::is_file);
    let snapshots = snapshots.iter().filter_map(|file| file.strip_suffix(".snap"));
    let orphans = Vec::from_iter(snapshots.filter(|name| !fixtures.contains(*name)));
    if orphans.is_empty() {
        return Ok(());
    }
    Err(format!("delete the snapshots of fixtures that are gone: {}", orphans.join(", ")).into())
}

fn byte_by_byte(tape: &Tape) -> Tape {
    let mut tape = tape.clone();
    for response in tape.exchanges.iter_mut().filter_map(|exchange| exchange.response.as_mut()) {
        let chunk = |end| Chunk { end, at: response.headers_at };
        response.chunks = (1..=response.body.bytes.len()).map(chunk).collect();
    }
    tape
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fixtures")
}

fn fixture_names() -> BTreeSet<String> {
    let is_fixture = |path: &Path| {
        // A recording that was killed stays beside its tape.
        let is_left_over =
            path.extension().is_some_and(|end| end.to_string_lossy().starts_with("recording"));
        path.is_dir() && !is_left_over && (Tape::exists(path) || path.join(Scenario::FILE).exists())
    };
    names_below(&fixtures(), is_fixture)
}

/// Relative paths, with `/` on every system.
fn names_below(root: &Path, wanted: impl Fn(&Path) -> bool) -> BTreeSet<String> {
    let paths = WalkDir::new(root).into_iter().map(|entry| entry.unwrap().into_path());
    let name =
        |path: PathBuf| path.strip_prefix(root).unwrap().to_string_lossy().replace('\\', "/");
    paths.filter(|path| wanted(path)).map(name).collect()
}
