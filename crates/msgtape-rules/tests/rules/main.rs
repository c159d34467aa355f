//! The rules, on synthetic input.

mod conversations;
mod corruption;
mod examples;
mod incremental;
mod requests;
mod streams;
mod transcript;
