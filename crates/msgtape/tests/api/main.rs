//! The crate, through its public API.

mod support;

#[cfg(feature = "record")]
mod record;
mod replay;
