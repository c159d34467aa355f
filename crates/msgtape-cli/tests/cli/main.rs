//! Drives the real binary in scratch folders.

mod support;

mod help;
mod show;
