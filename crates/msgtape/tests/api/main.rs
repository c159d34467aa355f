//! The crate, through its public API.

mod support;
mod sweep;

#[cfg(feature = "record")]
mod record;
mod replay;
