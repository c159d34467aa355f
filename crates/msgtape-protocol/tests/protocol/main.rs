//! The parser, accumulator and JSON reader, through their public API.

mod accumulator;
mod canonical;
mod catalog;
mod defects;
mod endpoint;
mod events;
mod json;
mod outline;
#[cfg(feature = "platform-codec")]
mod platform;
mod properties;
mod script;
mod trace;
