//! The rules, on synthetic input.

mod conversations;
mod corruption;
mod examples;
mod incremental;
mod requests;
mod sdk_flows;
mod streams;
mod transcript;
mod variants;
