//! The folder of `--save`.

use std::fs;
use std::path::Path;

use anyhow::Context;
use atomic_write_file::AtomicWriteFile;
use msgtape_conform::{CaseResult, Side, Status};
use msgtape_tape::{Overwrite, Tape};

/// Makes the folder, and finds out before the run whether it takes files.
pub fn try_folder(folder: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| AtomicWriteFile::open(folder.join("trial"))?.discard())
        .with_context(|| format!("cannot keep tapes in {}", folder.display()))
}

/// Keeps the case's tapes, and removes those of an earlier run that it has now disproved.
pub fn update(result: &CaseResult, folder: &Path) -> anyhow::Result<()> {
    for side in [Side::Upstream, Side::Front] {
        let place = folder.join(&result.id).join(side.name());
        match result.evidence.iter().find(|evidence| evidence.side == side) {
            Some(evidence) => evidence.tape.save(&place, Overwrite::Tape)?,
            None if result.status == Status::Inconclusive => {}
            None => remove(&place, &side.source(&result.id), folder)
                .with_context(|| format!("cannot remove the old tape {}", place.display()))?,
        }
    }
    Ok(())
}

/// Removes a tape that has this source, and the folders below `top` that this leaves empty.
fn remove(place: &Path, source: &str, top: &Path) -> anyhow::Result<()> {
    if !Tape::open(place).is_ok_and(|tape| tape.manifest.source.as_deref() == Some(source)) {
        return Ok(());
    }
    Tape::remove(place)?;
    let _ = place.ancestors().take_while(|folder| *folder != top).try_for_each(fs::remove_dir);
    Ok(())
}
