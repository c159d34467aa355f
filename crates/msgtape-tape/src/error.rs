//! Why a file or a tape could not be read or written.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// A failure, with the file that it concerns.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What a caller may want to tell apart.
    pub kind: ErrorKind,
    /// What went wrong, and where in the file.
    pub cause: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Nothing is at the path.
    NotFound,
    /// A tape is at the path, and overwriting was not asked for.
    Exists,
    /// The content is broken, or not what was expected.
    Invalid,
    /// The system refused a read or a write.
    Io,
}

impl Error {
    /// A failure of any kind.
    pub fn new(path: &Path, kind: ErrorKind, cause: impl Display) -> Self {
        Self { path: path.into(), kind, cause: cause.to_string() }
    }

    /// A file whose content is broken, or not what was expected.
    pub fn invalid(path: &Path, cause: impl Display) -> Self {
        Self::new(path, ErrorKind::Invalid, cause)
    }
}

/// Names the file in an I/O error.
pub trait At<T> {
    /// The result, with an error that names `path`.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Error::new(path, ErrorKind::NotFound, "no such file or folder")
            }
            _ => Error::new(path, ErrorKind::Io, error),
        })
    }
}
