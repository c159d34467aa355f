//! The engine alone: requests go in and decisions come out, with no server and no real clock.

mod crossing;
mod misses;
mod modes;
mod properties;
mod same;
mod support;
mod updates;
mod varies;
mod verdicts;
