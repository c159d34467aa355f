//! Tapes on disk.

mod journal;
pub(crate) mod layout;
mod manifest;
mod meta;
mod name;
mod place;
mod read;
mod render;
mod repeat;
mod requests;
mod restore;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

pub use manifest::{FORMAT_VERSION, Fingerprint, Manifest, Origin, RedactRules, Var};
pub use name::{NameError, TapeName};
pub use place::Overwrite;
pub use requests::{Located, Locator, RequestPool};
pub(crate) use restore::sha256;
pub use writer::TapeWriter;

use msgtape_protocol::Script;

use crate::error::At;
use crate::redact::Keys;
use crate::{Error, Exchange};
use journal::Lock;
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
    /// How many of those were to Bedrock's Converse API, which is not the Messages API.
    pub skipped_converse: usize,
    /// The keys and cloud accounts that the cassette's calls used, which redaction looks for too.
    pub skipped_keys: Keys,
    /// The steps, if it is a script. It then has no exchanges, and can only be replayed.
    pub script: Option<Script>,
}

impl From<Script> for Tape {
    fn from(script: Script) -> Self {
        Self { script: Some(script), ..Self::default() }
    }
}

impl Tape {
    /// Reads a tape's folder. An exchange that a crash left half committed is not part of it.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let _lock = Lock::to_read(folder);
        read::tape(folder, &listing_of_tape(folder)?)
    }

    /// Reads one exchange of a tape's folder, committed or not.
    pub fn open_exchange(folder: &Path, number: usize) -> Result<Exchange, Error> {
        let _lock = Lock::to_read(folder);
        read::exchange(&Listing::of(folder)?, number)
    }

    /// Reads a tape's folder, lets `edit` change the tape, and writes the files that then differ.
    /// Says whether there were any. Redact what `edit` puts in.
    ///
    /// A crash leaves the old tape or the new one. `edit` must not open the folder, which is locked.
    pub fn rewrite(folder: impl AsRef<Path>, edit: impl FnOnce(&mut Self)) -> Result<bool, Error> {
        let folder = folder.as_ref();
        let lock = Lock::to_write(folder)?;
        let listing = listing_of_tape(folder)?;
        let old = read::tape(folder, &listing)?;
        let mut new = old.clone();
        edit(&mut new);
        let changes = render::revision(&listing, &old, &new)?;
        changes.apply(folder, &lock).map(|()| !changes.is_empty())
    }

    /// Whether a folder holds a tape.
    pub fn exists(folder: impl AsRef<Path>) -> bool {
        Listing::of(folder.as_ref()).is_ok_and(|listing| listing.is_tape())
    }

    /// Removes a tape's files. Its folder stays, with any other files that are in it.
    pub fn remove(folder: impl AsRef<Path>) -> Result<(), Error> {
        let _lock = Lock::to_write(folder.as_ref())?;
        let Listing { own, foreign, .. } = Listing::of(folder.as_ref())?;
        let attributes =
            foreign.iter().filter(|path| foreign.len() == 1 && path.ends_with(layout::ATTRIBUTES));
        own.iter().chain(attributes).try_for_each(|path| fs::remove_file(path).at(path))
    }

    /// Writes the tape as it is, all or nothing. Redact it first.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: Overwrite) -> Result<(), Error> {
        let target = place::target(folder.as_ref())?;
        if place::occupant(&target, overwrite)?.is_some() {
            return place::replace(&target, self.clone(), overwrite);
        }
        let mut files = render::files(&target, self)?;
        files.push((layout::ATTRIBUTES.into(), render::ATTRIBUTES_TEXT.into()));
        let folder = place::create_sibling(&target, layout::RECORDING)?;
        let write = |(name, bytes): &render::NamedFile| {
            fs::write(folder.join(name), bytes).at(&target.join(name))
        };
        let written = files.iter().try_for_each(write);
        let saved = written.and_then(|()| fs::rename(&folder, &target).at(&target));
        saved.inspect_err(|_| drop(fs::remove_dir_all(&folder)))
    }
}

fn listing_of_tape(folder: &Path) -> Result<Listing, Error> {
    let listing = Listing::of(folder)?;
    if !listing.is_tape() && !layout::is_left_over(folder) {
        let cause = "not a tape: it has no tape.json and no file such as 001.response.sse";
        return Err(Error::invalid(folder, cause));
    }
    Ok(listing)
}
