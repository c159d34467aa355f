//! Drives the real binary in scratch folders.

mod support;

mod chat;
mod check;
mod conform;
mod diff;
mod docs;
mod help;
mod hostile;
mod import;
mod pipes;
mod record;
mod replay;
mod rules;
mod show;
#[cfg(unix)]
mod sweep;
