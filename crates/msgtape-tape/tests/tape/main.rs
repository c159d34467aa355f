//! The crate, through its public API.

mod support;

mod detect;
mod diff;
mod read;
mod redact;
mod requests;
mod rewrite;
mod write;
