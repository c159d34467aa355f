//! Drives the real binary in scratch folders.

mod support;

mod chat;
mod diff;
mod help;
mod import;
mod record;
mod replay;
mod show;
mod testing;
