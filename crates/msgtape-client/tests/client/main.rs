//! The client, driven by scripted responses.

mod support;

mod advisor;
mod budget;
mod commands;
mod compaction;
mod recovery;
mod request;
mod strip_properties;
mod strips;
mod view;
