//! What the workspace's tests share: outside data and generated streams.

pub mod generate;
pub mod outside;
