//! Drives the real binary in scratch folders.

mod support;

mod diff;
mod help;
mod import;
mod record;
mod show;
mod testing;
