//! The replay server.
//!
//! A [`Run`] answers requests from tapes and keeps a [`Verdict`]. With the `record` feature,
//! a `Service` serves a folder of tapes to a whole test suite, with one run for each test. Both are server
//! [`Handler`](crate::server::Handler)s.

mod play;
mod run;
#[cfg(feature = "record")]
mod service;
mod upkeep;

pub use msgtape_replay::{
    Fault, FaultError, Loss, Match, Mode, Options, Pace, Playback, Problem, ProblemKind, Reaction,
    Recovery, Remedy, Verdict, sweep,
};
pub use play::play;
pub use run::Run;
#[cfg(feature = "record")]
pub use service::{
    Owner, Recording, Runner, Service, SoloRecording, SuiteSettings, Summary, TestId, Tone,
};
pub use upkeep::{Upkeep, WhichTapes};

use msgtape_tape::lock;
