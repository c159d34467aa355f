//! The crate, through its public API.

mod support;

mod diff;
#[cfg(feature = "import")]
mod import;
mod load;
mod matching;
mod read;
mod redact;
mod rewrite;
mod write;
