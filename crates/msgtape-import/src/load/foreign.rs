//! The files that take the `cassettes` feature to read.

use std::path::Path;

use msgtape_tape::{Error, Tape};

/// Another tool's cassette.
#[cfg(feature = "cassettes")]
pub fn cassette(path: &Path, bytes: &[u8]) -> Result<Tape, Error> {
    crate::cassette::read(path, bytes)
}

/// A compressed file's content.
#[cfg(feature = "cassettes")]
pub fn gunzip(path: &Path, bytes: &[u8]) -> Result<Vec<u8>, Error> {
    crate::cassette::gunzip(bytes).map_err(|cause| Error::invalid(path, cause))
}

#[cfg(not(feature = "cassettes"))]
pub fn cassette(path: &Path, _: &[u8]) -> Result<Tape, Error> {
    Err(Error::invalid(path, "another tool's cassette; `msgtape import` makes a tape of it"))
}

#[cfg(not(feature = "cassettes"))]
pub fn gunzip(path: &Path, _: &[u8]) -> Result<Vec<u8>, Error> {
    Err(Error::invalid(path, "a compressed file; `msgtape import` makes a tape of it"))
}
