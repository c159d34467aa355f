//! The names of a tape's files and of its sibling folders.

use std::collections::BTreeMap;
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
/// Ends the name of the old tape, for the moment in which the new one takes its place.
pub const REPLACED: &str = ".replaced";

/// One of an exchange's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Status, headers, chunks and ending.
    Meta,
    /// A whole request body.
    Request,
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
    pub request: Option<PathBuf>,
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
        for entry in fs::read_dir(readable).at(folder)? {
            let path = folder.join(entry.at(folder)?.file_name());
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
            Part::Request => self.request.replace(path.into()),
            _ => self.response.replace((path.into(), part)).map(|(earlier, _)| earlier),
        };
        if let Some(earlier) = earlier {
            self.clash = Some((earlier, path.into()));
        }
    }
}

/// Whether a file is named like a tape's manifest.
pub fn is_manifest(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
}

/// Whether a folder is named like one that a writer leaves beside a tape.
pub fn is_left_over(folder: &Path) -> bool {
    let Some(name) = folder.file_name().map(|name| name.to_string_lossy()) else { return false };
    let numbered = name.rsplit_once('-').filter(|(_, count)| count.parse::<u32>().is_ok());
    let name = numbered.map_or(&*name, |(name, _)| name);
    name.ends_with(RECORDING) || name.ends_with(REPLACED)
}
