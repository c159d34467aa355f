//! The server core and replay, over loopback.

mod support;

mod control;
mod faults;
mod pacing;
mod platforms;
mod recording;
mod refusals;
mod runs;
mod scripts;
mod server;
mod suites;
mod vars;
