//! Changes several files of a tape at once, so that a crash leaves all the changes or none.
//!
//! New files are written to the subfolder [`STAGED`]. Renaming that to [`COMMITTED`] is the change:
//! from then on, readers take its files in place of the tape's own. They are then moved into place
//! one by one. The tape never leaves its name, and no other file in its folder is touched.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;

use super::layout::{self, COMMITTED, REMOVED, STAGED};
use crate::error::{At, Error};

/// The files to write and to remove, by name.
#[derive(Debug, Default)]
pub struct Changes {
    pub written: Vec<(String, Bytes)>,
    pub removed: Vec<String>,
}

/// Keeps a reader from meeting files as they move, and two writers from mixing their changes.
pub struct Lock(#[expect(dead_code, reason = "it is held until it is dropped")] Option<File>);

impl Lock {
    /// Where a folder cannot be locked, as on Windows, reading and writing go on without.
    fn take(folder: &Path, lock: fn(&File) -> io::Result<()>) -> Self {
        Self(File::open(folder).ok().filter(|folder| lock(folder).is_ok()))
    }

    pub fn to_read(folder: &Path) -> Self {
        Self::take(folder, File::lock_shared)
    }

    /// Also completes a change that a crash interrupted.
    pub fn to_write(folder: &Path) -> Result<Self, Error> {
        let lock = Self::take(folder, File::lock);
        settle(folder)?;
        absent_is_fine(fs::remove_dir_all(folder.join(STAGED))).at(&folder.join(STAGED))?;
        Ok(lock)
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.removed.is_empty()
    }

    pub fn apply(&self, folder: &Path, _: &Lock) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        let staged = folder.join(STAGED);
        let committed = self
            .stage(folder, &staged)
            .and_then(|()| fs::rename(&staged, folder.join(COMMITTED)).at(folder));
        committed.inspect_err(|_| drop(fs::remove_dir_all(&staged)))?;
        settle(folder)
    }

    fn stage(&self, folder: &Path, staged: &Path) -> Result<(), Error> {
        fs::create_dir(staged).at(folder)?;
        for (name, bytes) in &self.written {
            // The old file is about to go, so the new one has to outlast a power cut.
            let write = |mut file: File| file.write_all(bytes).and_then(|()| file.sync_all());
            File::create(staged.join(name)).and_then(write).at(&folder.join(name))?;
        }
        self.removed.iter().try_for_each(|name| {
            fs::write(staged.join(format!("{name}{REMOVED}")), "").at(&folder.join(name))
        })
    }
}

fn settle(folder: &Path) -> Result<(), Error> {
    let Some(pending) = layout::pending(folder)? else { return Ok(()) };
    let committed = folder.join(COMMITTED);
    // Removals come first, since a new name may differ from an old one only in case.
    for name in &pending.removed {
        absent_is_fine(fs::remove_file(folder.join(name))).at(&folder.join(name))?;
        fs::remove_file(committed.join(format!("{name}{REMOVED}"))).at(&committed)?;
    }
    for name in &pending.written {
        fs::rename(committed.join(name), folder.join(name)).at(&folder.join(name))?;
    }
    fs::remove_dir_all(&committed).at(&committed)
}

fn absent_is_fine(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
