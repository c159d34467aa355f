//! The transport and the recorder, against upstreams on loopback.

mod support;

mod compression;
mod endings;
mod outcome;
mod relaying;
mod secrets;
mod tls;
