//! The replay engine. A request goes in and a decision comes out, with no I/O, lock or clock.
//!
//! [`Replay::decide`] holds the order in which a request is matched. Whoever sends a [`Playback`]
//! reports with [`Replay::settle`] whether it arrived, and asks for the [`Verdict`] at the end.
//!
//! ```
//! use msgtape_protocol::{Exchange, Request, Response};
//! use msgtape_replay::{Options, Replay, Surroundings};
//! use msgtape_tape::Tape;
//!
//! let request = Request::messages(r#"{"model": "m", "messages": []}"#);
//! let response = Some(Response::json(200, "{}"));
//! let exchange = Exchange { number: 1, request: request.clone(), response };
//! let tape = Tape { exchanges: vec![exchange], ..Tape::default() };
//!
//! let mut replay = Replay::new(vec![tape], Options::default(), &Surroundings::default())?;
//! let playback = replay.decide(&request, jiff::Timestamp::UNIX_EPOCH, false).unwrap();
//! assert_eq!(playback.response.status, 200);
//! assert!(replay.verdict().is_ok());
//! # Ok::<_, msgtape_tape::Error>(())
//! ```

mod call;
mod convert;
mod fault;
mod ladder;
mod ledger;
mod matching;
mod miss;
mod options;
mod pace;
mod recovery;
mod refusal;
mod remedy;
mod replay;
mod script;
mod serve;
mod shelf;
pub mod sweep;
mod unused;
mod update;
mod varies;
mod verdict;

pub use call::is_probe;
pub use fault::{Fault, FaultError};
pub use options::{Match, Options, Surroundings};
pub use pace::Pace;
pub use recovery::{Loss, Reaction, Recovery};
pub use remedy::Remedy;
pub use replay::Replay;
pub use serve::{Claim, Playback};
pub use update::Update;
pub use verdict::{Mode, Problem, ProblemKind, Verdict};
