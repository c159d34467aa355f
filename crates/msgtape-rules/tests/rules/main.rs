//! The rules, on synthetic input.

mod examples;
mod transcript;
