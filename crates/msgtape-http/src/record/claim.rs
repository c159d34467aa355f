//! Lets only one recorder at a time, in any process, record a tape.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::StartError;

/// A lock on a hidden file beside the tape. The system releases it if the process dies.
#[derive(Debug)]
pub(super) struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    pub fn of(tape: &Path) -> Result<Self, StartError> {
        let name: OsString = [".".as_ref(), tape.file_name().unwrap_or_default(), ".lock".as_ref()]
            .into_iter()
            .collect();
        let path = tape.with_file_name(name);
        let failed = |cause| StartError::Lock { file: path.clone(), cause };
        loop {
            let file = File::create(&path).map_err(failed)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Err(StartError::Busy(tape.into())),
                // Its last holder removed it after we opened it, so nobody else would see our lock.
                Ok(()) if is_removed(&file) => {}
                // A file system that has no locks must not stop all recording.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(Self { path, _locked: file }),
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A file that stays is not locked, and so stops nobody.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(unix)]
fn is_removed(file: &File) -> bool {
    file.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) == 0)
}

#[cfg(not(unix))]
fn is_removed(_: &File) -> bool {
    false
}
