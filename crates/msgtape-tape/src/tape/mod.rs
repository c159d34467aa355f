//! Tapes on disk.

pub(crate) mod layout;
mod manifest;
mod meta;
mod name;
mod place;
mod read;
mod restore;
mod writer;

use std::path::{Path, PathBuf};

pub use manifest::{FORMAT_VERSION, Fingerprint, Manifest, Origin, RedactRules, Var};
pub use name::{NameError, TapeName};
pub use place::Overwrite;
pub(crate) use restore::sha256;
pub use writer::TapeWriter;

use crate::redact::Keys;
use crate::{Error, Exchange};
use layout::Listing;

/// A recording, in memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tape {
    /// The folder or file that it was read from.
    pub path: PathBuf,
    /// Its `tape.json`, or the defaults.
    pub manifest: Manifest,
    /// The exchanges, in order of arrival.
    pub exchanges: Vec<Exchange>,
    /// How many calls to other APIs were left out, if it was read from a foreign cassette.
    pub skipped: usize,
    /// The keys that those calls used, which redaction looks for too.
    pub skipped_keys: Keys,
}

impl Tape {
    /// Reads a tape's folder. An exchange that a crash left half committed is not part of it.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let listing = Listing::of(folder)?;
        if !listing.is_tape() && !layout::is_left_over(folder) {
            let cause = "not a tape: it has no tape.json and no file such as 001.response.sse";
            return Err(Error::invalid(folder, cause));
        }
        let manifest = listing.manifest.as_deref().map(Manifest::read).transpose()?;
        let committed = listing.exchanges.iter().filter(|(_, files)| !files.uncommitted);
        let exchanges = committed.map(|(&number, files)| read::exchange(number, files));
        Ok(Self {
            path: folder.into(),
            manifest: manifest.unwrap_or_default(),
            exchanges: exchanges.collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Reads one exchange of a tape's folder, committed or not.
    pub fn open_exchange(folder: &Path, number: usize) -> Result<Exchange, Error> {
        read::exchange(number, &Listing::of(folder)?.exchanges.remove(&number).unwrap_or_default())
    }

    /// Whether a folder holds a tape.
    pub fn exists(folder: impl AsRef<Path>) -> bool {
        Listing::of(folder.as_ref()).is_ok_and(|listing| listing.is_tape())
    }

    /// Removes a tape's files. Its folder stays, with any other files that are in it.
    pub fn remove(folder: impl AsRef<Path>) -> Result<(), Error> {
        use crate::error::At;
        let Listing { own, foreign, .. } = Listing::of(folder.as_ref())?;
        let attributes =
            foreign.iter().filter(|path| foreign.len() == 1 && path.ends_with(layout::ATTRIBUTES));
        own.iter().chain(attributes).try_for_each(|path| std::fs::remove_file(path).at(path))
    }

    /// Writes the tape as it is, all or nothing. Redact it first.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: Overwrite) -> Result<(), Error> {
        let writer = TapeWriter::create(folder, &self.manifest, overwrite)?;
        let written = self.exchanges.iter().try_for_each(|exchange| writer.commit(exchange));
        written.and_then(|()| writer.finish()).inspect_err(|_| writer.discard())
    }
}
