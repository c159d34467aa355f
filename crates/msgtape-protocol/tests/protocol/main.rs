//! The parser, accumulator and JSON reader, through their public API.

mod accumulator;
mod catalog;
mod events;
mod faults;
mod json;
mod outline;
mod properties;
mod trace;
