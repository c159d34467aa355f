//! The crate, through its public API.

#[allow(dead_code)]
#[path = "../../../msgtape-tape/tests/tape/support.rs"]
mod support;

#[cfg(feature = "cassettes")]
mod cassette;
mod load;
