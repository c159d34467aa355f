//! The parser, accumulator and JSON reader, through their public API.

mod accumulator;
mod catalog;
mod defects;
mod events;
mod json;
mod outline;
mod properties;
mod trace;
