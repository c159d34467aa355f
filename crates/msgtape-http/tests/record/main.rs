//! The transport and the recorder, against upstreams on loopback.

mod support;

mod compression;
mod endings;
mod intercept;
mod outcome;
mod platforms;
mod relaying;
mod replacing;
mod secrets;
mod tls;
