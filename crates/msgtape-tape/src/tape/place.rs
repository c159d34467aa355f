//! Puts a finished recording in its tape's place, without ever losing a file.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::journal::Lock;
use super::layout::{ATTRIBUTES, Listing};
use super::{Manifest, Tape, read, render, repeat};
use crate::error::{At, Error, ErrorKind};

/// Files that may wait in a folder for its first recording.
const COMPANIONS: [&str; 5] = ["scenario.toml", "script.yaml", ".gitkeep", ATTRIBUTES, ".DS_Store"];

/// Whether a tape that is already there may be replaced. Nothing else ever is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    /// It is an error of the kind [`ErrorKind::Exists`].
    Never,
    /// Its exchanges are replaced. Other files in its folder stay.
    Tape,
}

impl Overwrite {
    /// The meaning of a `--force` flag.
    pub fn forced(force: bool) -> Self {
        if force { Self::Tape } else { Self::Never }
    }
}

/// What is in the tape's place, if that may be taken.
pub fn occupant(target: &Path, overwrite: Overwrite) -> Result<Option<Listing>, Error> {
    let refuse = |what| Err(Error::invalid(target, format!("{what}, so it will not be replaced")));
    match target.symlink_metadata().at(target) {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error),
        Ok(found) if found.is_symlink() => return refuse("it is a symbolic link"),
        Ok(found) if !found.is_dir() => return refuse("it is a file and not a tape"),
        Ok(_) => {}
    }
    let listing = Listing::of(target)?;
    let is_companion = |path: &PathBuf| COMPANIONS.iter().any(|name| path.ends_with(name));
    if !listing.is_tape() && listing.foreign.iter().all(is_companion) {
        Ok(Some(listing))
    } else if !is_plainly_a_tape(&listing) {
        refuse("it is a folder that is not a tape")
    } else if overwrite == Overwrite::Never {
        Err(Error::new(target, ErrorKind::Exists, "a tape is already there; --force replaces it"))
    } else {
        Ok(Some(listing))
    }
}

/// A stray `001.request.json` or someone else's `tape.json` does not make a project a tape.
fn is_plainly_a_tape(listing: &Listing) -> bool {
    let manifest = listing.manifest.as_deref().and_then(|path| Manifest::read(path).ok());
    manifest.is_some_and(|manifest| manifest.origin.is_some())
        || (!listing.exchanges.is_empty() && !listing.foreign.iter().any(|path| path.is_dir()))
}

/// Makes an existing folder hold `new`, by changing only the files that differ.
pub fn replace(target: &Path, mut new: Tape, overwrite: Overwrite) -> Result<(), Error> {
    let lock = Lock::to_write(target)?;
    let listing = occupant(target, overwrite)?.unwrap_or_default();
    // A tape that cannot be read is replaced all the same.
    let old = read::tape(target, &listing).ok().filter(|_| listing.is_tape());
    let changes = match old {
        Some(old) if repeat::is_same_traffic(&old, &new) => {
            let mut fresh = old.clone();
            fresh.exchanges.iter_mut().for_each(|exchange| exchange.request.stale = false);
            render::revision(&listing, &old, &fresh)?
        }
        old => {
            old.inspect(|old| repeat::keep_times(old, &mut new));
            render::replacement(target, &listing, &new)?
        }
    };
    changes.apply(target, &lock)
}

/// The tape's folder without a final slash, which would make the checks look through a link.
pub fn target(given: &Path) -> Result<PathBuf, Error> {
    let target = given.file_name().map(|name| given.with_file_name(name));
    target.ok_or_else(|| Error::invalid(given, "a tape needs a folder with a name of its own"))
}

/// Makes a new folder beside `target`.
pub fn create_sibling(target: &Path, suffix: &str) -> Result<PathBuf, Error> {
    if let Some(parent) = target.parent() {
        fs::create_dir_all(parent).at(parent)?;
    }
    let create = |folder: PathBuf| match fs::create_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        outcome => Some(outcome.at(&folder).map(|()| folder)),
    };
    siblings(target, suffix).find_map(create).expect("the names never end")
}

fn siblings(target: &Path, suffix: &str) -> impl Iterator<Item = PathBuf> {
    (1u32..).map(move |count| {
        let mut name = target.as_os_str().to_owned();
        name.push(if count == 1 { suffix.into() } else { format!("{suffix}-{count}") });
        name.into()
    })
}
