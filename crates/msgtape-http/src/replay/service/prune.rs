//! Finds the tapes that no run opened, and removes them when that is safe and wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use msgtape_import::load;
use msgtape_tape::{Error, Tape};

use super::suite::{Extent, Suite};
use super::{Owner, Shared};

/// What became of the tapes that no run opened.
#[derive(Debug, Clone, Default)]
pub(super) enum Unopened {
    /// They were not looked for, since only a part of the suite ran.
    #[default]
    Unknown,
    Named(Vec<PathBuf>),
    Removed(Vec<PathBuf>),
    /// Pruning was asked for and not done, for this reason.
    Spared(String),
    /// Pruning stopped at this error, after removing those tapes.
    Failed(Vec<PathBuf>, String),
}

/// A request outside any run opens the tape that answers it. Those tapes are `used`.
pub(super) fn unopened(
    shared: &Shared,
    suite: &Suite,
    used: &[PathBuf],
    has_passed: bool,
) -> Unopened {
    let prunes = shared.settings.prune;
    let tapes = match objection(shared, suite, used, has_passed) {
        Some(reason) => Err(reason),
        None => find(shared, suite, used).map_err(|error| error.to_string()),
    };
    match tapes {
        Ok(tapes) if prunes => remove(tapes),
        Ok(tapes) => Unopened::Named(tapes.into_iter().map(|(_, tape)| tape).collect()),
        Err(reason) if prunes => Unopened::Spared(reason),
        Err(_) => Unopened::Unknown,
    }
}

/// Why a tape that no run opened may still be needed.
fn objection(shared: &Shared, suite: &Suite, used: &[PathBuf], has_passed: bool) -> Option<String> {
    let reason = match &suite.extent {
        Extent::Partial(reason) => reason,
        _ if !has_passed => "the suite did not pass",
        _ if !suite.has_runs() && used.is_empty() => "no test opened a run",
        Extent::Whole => return None,
        Extent::Untold if suite.has_lanes() || shared.settings.owner != Owner::Command => {
            "the test runner did not say that it ran every test (in Node, add msgtape/reporter)"
        }
        Extent::Untold if suite.has_unfinished_test => "a test failed or was skipped",
        Extent::Untold => return None,
    };
    Some(reason.into())
}

/// Each such tape, after the folder of tapes that it is in.
fn find<'a>(
    shared: &'a Shared,
    suite: &Suite,
    used: &[PathBuf],
) -> Result<Vec<(&'a Path, PathBuf)>, Error> {
    let folders: Vec<_> = shared.library.folders().filter(|folder| folder.is_dir()).collect();
    // Real paths, since a link or another spelling of its case may have led a test to a tape.
    let paths = |name: &msgtape_tape::TapeName| {
        Vec::from_iter(folders.iter().filter_map(|it| it.join(name.as_str()).canonicalize().ok()))
    };
    let used = used.iter().filter_map(|tape| tape.canonicalize().ok());
    let needed: HashSet<_> = suite.needed.iter().flat_map(paths).chain(used).collect();
    // A test may name one response file of a tape.
    let holders: HashSet<_> =
        needed.iter().filter(|path| path.is_file()).filter_map(|path| path.parent()).collect();
    let mut tapes = Vec::new();
    for &folder in &folders {
        let Ok(root) = folder.canonicalize() else { continue };
        let is_spare = |real: PathBuf| {
            real != root
                && real.starts_with(&root)
                && !needed.contains(&real)
                && !holders.contains(&*real)
        };
        let items = load::scan(folder)?.items.into_iter();
        let spare = items.filter(|it| it.is_tape() && it.path().canonicalize().is_ok_and(is_spare));
        tapes.extend(spare.map(|item| (folder, item.path().to_owned())));
    }
    Ok(tapes)
}

fn remove(tapes: Vec<(&Path, PathBuf)>) -> Unopened {
    let mut removed = Vec::new();
    for (folder, tape) in tapes {
        // A tape with two names, through a link, is already gone at the second.
        if Tape::exists(&tape)
            && let Err(error) = Tape::remove(&tape)
        {
            return Unopened::Failed(removed, error.to_string());
        }
        // This fails, and so stops, at the first folder that still holds something.
        let mut above = tape.ancestors().take_while(|above| *above != folder);
        let _ = above.try_for_each(std::fs::remove_dir);
        removed.push(tape);
    }
    Unopened::Removed(removed)
}
