//! A reference client for the Anthropic Messages API, without I/O, clock, randomness or environment.
//!
//! A [`Conversation`] holds the [`Settings`] and the [`Transcript`]. Each question starts a
//! [`Turn`], the attempt loop: it says what to send, and is told what came back.
//!
//! ```
//! use std::time::SystemTime;
//!
//! use msgtape_client::{Conversation, Gate, Settings, Step};
//! use msgtape_protocol::{Catalog, Ending, StreamWriter};
//!
//! let settings = Settings::new("claude-sonnet-4-6");
//! let mut conversation = Conversation::new(settings, Gate::default(), Catalog::builtin().clone())?;
//!
//! let mut turn = conversation.ask("When is high tide?");
//! while let Some(step) = turn.poll_step() {
//!     match step {
//!         Step::Send(request) => {
//!             assert!(request.body().contains("When is high tide?"));
//!             let body = StreamWriter::new(request.model()).text(&["At noon."]).finish("end_turn");
//!             turn.handle_head(200, [("content-type", "text/event-stream")]);
//!             turn.handle_chunk(body.as_bytes(), |_event| {});
//!             turn.handle_end(Ending::Complete, SystemTime::now(), |_event| {});
//!         }
//!         Step::Done(outcome) => assert_eq!(outcome?.message.text(), "At noon."),
//!         _ => {}
//!     }
//! }
//! assert_eq!(conversation.transcript().entries().len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advisor;
mod command;
mod compaction;
mod conversation;
mod notice;
mod request;
mod settings;
mod transcript;
mod turn;
mod view;

pub use advisor::{Gate, GateClosed, NoAdvisor, Provider, Surface, can_advise};
pub use command::{Command, CommandError};
pub use conversation::Conversation;
pub use notice::Notice;
pub use request::{Attempt, Budget, BudgetError, BuildError, Request, ThinkingConfig};
pub use settings::{Sampling, Settings, Thinking, ToolChoice};
pub use transcript::{Entry, Question, Received, ToolCall, ToolOutput, Transcript};
pub use turn::{Failure, Step, Turn};
pub use view::{AdvisorHistory, PLACEHOLDER};
