//! The transport and the recorder, against upstreams on loopback.

mod support;

mod compression;
mod endings;
mod intercept;
mod outcome;
mod platforms;
mod relaying;
mod secrets;
mod tls;
