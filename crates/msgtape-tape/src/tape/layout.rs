//! The names of a tape's files and of its sibling folders.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{At, Error};

pub const MANIFEST: &str = "tape.json";
/// Tells Git to leave line endings alone.
pub const ATTRIBUTES: &str = ".gitattributes";
/// Ends the name of a file that is being written. While an exchange has one, it is not committed.
pub const PARTIAL: &str = ".partial";
/// Ends the name of a file that is about to replace a committed one. Readers pay it no heed.
pub const AMENDED: &str = ".amended";
/// Ends the name of the folder that is recorded into.
pub const RECORDING: &str = ".recording";
/// Ends the name of an old tape that a crash of an earlier release left beside the new one.
const REPLACED: &str = ".replaced";
/// The subfolder in which a change to a tape is prepared. Readers pay it no heed.
pub const STAGED: &str = ".msgtape-staged";
/// The subfolder whose files count in place of the tape's own, until they have been moved there.
pub const COMMITTED: &str = ".msgtape-committed";
/// Ends the name of an empty file in [`COMMITTED`] that stands for a removal.
pub const REMOVED: &str = ".removed";

/// One of an exchange's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Status, headers, chunks and ending.
    Meta,
    /// A whole request body.
    Request,
    /// A request in the form that stores only what is new.
    RequestText,
    /// A response that is a stream.
    Stream,
    /// A response that is no stream.
    Json,
    /// A response whose name does not say whether it is a stream.
    Text,
    /// Any of these while it is being written.
    Uncommitted,
}

/// What a folder holds.
#[derive(Debug, Default)]
pub struct Listing {
    pub manifest: Option<PathBuf>,
    pub exchanges: BTreeMap<usize, Files>,
    /// Every entry that is part of a tape.
    pub own: Vec<PathBuf>,
    /// Every other entry.
    pub foreign: Vec<PathBuf>,
}

/// The files of one exchange.
#[derive(Debug, Default)]
pub struct Files {
    pub meta: Option<PathBuf>,
    pub request: Option<(PathBuf, Part)>,
    pub response: Option<(PathBuf, Part)>,
    pub uncommitted: bool,
    /// Two files that claim to be the same part.
    pub clash: Option<(PathBuf, PathBuf)>,
}

impl Part {
    /// The exchange number and part that a file's name stands for.
    pub fn of(path: &Path) -> Option<(usize, Self)> {
        let (number, rest) = path.file_name()?.to_str()?.split_once('.')?;
        let number =
            number.bytes().all(|byte| byte.is_ascii_digit()).then(|| number.parse().ok())??;
        let rest = rest.to_ascii_lowercase();
        let whole = rest.strip_suffix(PARTIAL);
        let name = whole.unwrap_or(&rest);
        let part = match name.strip_suffix(".txt").unwrap_or(name) {
            _ if name == "request.txt" => Self::RequestText,
            "meta.json" => Self::Meta,
            "request.json" | "request" => Self::Request,
            "response.sse" => Self::Stream,
            "response.json" => Self::Json,
            "response" => Self::Text,
            _ => return None,
        };
        Some((number, whole.map_or(part, |_| Self::Uncommitted)))
    }

    /// The part that holds a response.
    pub fn of_response(is_stream: bool) -> Self {
        if is_stream { Self::Stream } else { Self::Json }
    }

    /// The name under which this part of an exchange is written.
    pub fn file_name(self, number: usize) -> String {
        let ending = match self {
            Self::Meta => ".meta.json",
            Self::Request => ".request.json",
            Self::RequestText => ".request.txt",
            Self::Stream => ".response.sse",
            Self::Json => ".response.json",
            Self::Text => ".response.txt",
            Self::Uncommitted => PARTIAL,
        };
        format!("{number:03}{ending}")
    }
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self, Error> {
        let mut listing = Self::default();
        let readable = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let mut paths = BTreeMap::new();
        for entry in fs::read_dir(readable).at(folder)? {
            let name = entry.at(folder)?.file_name();
            paths.insert(name.clone(), folder.join(name));
        }
        paths.remove(OsStr::new(STAGED));
        if paths.remove(OsStr::new(COMMITTED)).is_some()
            && let Some(Pending { written, removed }) = pending(folder)?
        {
            removed.iter().for_each(|name| drop(paths.remove(OsStr::new(name))));
            let committed = folder.join(COMMITTED);
            paths.extend(written.iter().map(|name| (name.into(), committed.join(name))));
        }
        for path in paths.into_values().filter(|path| !is_apple_double(path)) {
            if let Some((number, part)) = Part::of(&path) {
                listing.exchanges.entry(number).or_default().add(part, &path);
            } else if is_manifest(&path) {
                listing.manifest = Some(path.clone());
            } else {
                listing.foreign.push(path);
                continue;
            }
            listing.own.push(path);
        }
        Ok(listing)
    }

    pub fn is_tape(&self) -> bool {
        !self.own.is_empty()
    }
}

impl Files {
    fn add(&mut self, part: Part, path: &Path) {
        let earlier = match part {
            Part::Uncommitted => return self.uncommitted = true,
            Part::Meta => self.meta.replace(path.into()),
            Part::Request | Part::RequestText => {
                self.request.replace((path.into(), part)).map(|(earlier, _)| earlier)
            }
            _ => self.response.replace((path.into(), part)).map(|(earlier, _)| earlier),
        };
        if let Some(earlier) = earlier {
            self.clash = Some((earlier, path.into()));
        }
    }
}

/// The names of the files that a committed change has still to move into place or to remove.
#[derive(Debug, Default)]
pub struct Pending {
    pub written: Vec<String>,
    pub removed: Vec<String>,
}

/// Only a tape's own files count, so that a folder from elsewhere can replace nothing else.
pub fn pending(folder: &Path) -> Result<Option<Pending>, Error> {
    let committed = folder.join(COMMITTED);
    if !committed.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(None);
    }
    let is_own = |name: &str| Part::of(name.as_ref()).is_some() || is_manifest(name.as_ref());
    let mut pending = Pending::default();
    for entry in fs::read_dir(&committed).at(&committed)? {
        let name = entry.at(&committed)?.file_name().to_string_lossy().into_owned();
        match name.strip_suffix(REMOVED) {
            Some(name) if is_own(name) => pending.removed.push(name.into()),
            None if is_own(&name) || name == ATTRIBUTES => pending.written.push(name),
            _ => {}
        }
    }
    Ok(Some(pending))
}

/// Whether a file is named like a tape's manifest.
pub fn is_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
}

/// Whether this is the `._` file in which macOS keeps another file's attributes on some disks.
pub fn is_apple_double(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

/// Whether a folder is named like one that a writer leaves beside a tape.
pub fn is_left_over(folder: &Path) -> bool {
    let Some(name) = folder.file_name().map(|name| name.to_string_lossy()) else { return false };
    let numbered = name.rsplit_once('-').filter(|(_, count)| count.parse::<u32>().is_ok());
    let name = numbered.map_or(&*name, |(name, _)| name);
    name.ends_with(RECORDING) || name.ends_with(REPLACED)
}
