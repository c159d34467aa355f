//! Replay recorded Anthropic Messages API traffic in Rust tests.

pub mod driver;
pub mod scenario;
