//! Runs the suites on subjects in this process: correct ones, and ones with a single flaw.

mod client;
mod gateway;
mod server;
mod support;
mod translator;
