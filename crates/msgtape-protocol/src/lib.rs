//! The Anthropic Messages API's streaming protocol, without I/O, clock or environment.
//!
//! Bytes go into a [`Parser`] in chunks that may end anywhere. [`Event`]s come out at content-block
//! boundaries. A [`ReplyReader`] also accumulates the [`Message`].
//!
//! ```
//! use msgtape_protocol::{Ending, Event, ReplyReader, StreamWriter};
//!
//! let body = StreamWriter::new("claude-sonnet-4-6").text(&["Hel", "lo"]).finish("end_turn");
//!
//! let mut reader = ReplyReader::new();
//! let mut shown = String::new();
//! for chunk in body.as_bytes().chunks(7) {
//!     reader.feed(chunk, |event| {
//!         if let Event::Text { text, .. } = event {
//!             shown.push_str(text);
//!         }
//!     });
//! }
//! let reply = reader.finish(Ending::Complete, |_| {});
//!
//! assert!(reply.round.complete);
//! assert_eq!(shown, "Hello");
//! assert_eq!(reply.message.text(), "Hello");
//! ```

mod accumulator;
pub mod align;
mod api_error;
mod block;
pub mod canonical;
mod catalog;
mod defect;
mod delta;
mod endpoint;
mod event;
mod exchange;
#[cfg(feature = "proptest")]
pub mod generate;
mod headers;
pub mod json;
pub mod limits;
mod message;
pub mod multipart;
pub mod outline;
mod parser;
pub mod platform;
mod reply;
mod round;
pub mod script;
pub mod sse;
pub mod text;
mod writer;
#[cfg(feature = "yaml")]
pub mod yaml;

pub use accumulator::Accumulator;
pub use api_error::ApiError;
pub use block::{AdvisorOutcome, Block, BlockKind};
pub use catalog::{
    AdvisorPairError, Catalog, CatalogError, Model, ModelFeature, PrefixCheck, ThinkingMode,
};
pub use defect::{Defect, DefectKind, Place};
pub use delta::Delta;
pub use endpoint::Endpoint;
pub use event::Event;
pub use exchange::{Body, Chunk, Content, Exchange, Request, RequestBody, Response};
pub use headers::Headers;
pub use message::Message;
pub use parser::{BlockEnd, BlockRef, Listener, OnEvent, Parser};
pub use platform::Platform;
pub use reply::{Reply, ReplyReader};
pub use round::{AdvisorTokens, Ending, Round, Tokens};
pub use script::Script;
pub use writer::StreamWriter;

/// The `anthropic-version` values that the API accepts, oldest first.
pub const API_VERSIONS: [&str; 2] = ["2023-06-01", "2026-10-21"];

/// The `anthropic-beta` name that the advisor tool needs.
pub const ADVISOR_BETA: &str = "advisor-tool-2026-03-01";

/// The `type` of the advisor's tool definition.
pub const ADVISOR_TOOL_TYPE: &str = "advisor_20260301";

/// The smallest `thinking.budget_tokens` that the API accepts.
pub const MIN_THINKING_BUDGET: u32 = 1024;
