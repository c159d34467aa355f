//! Lint rules for Anthropic Messages API streams, requests and conversations, without I/O.
//!
//! | To check | Use |
//! |---|---|
//! | a request | [`check_request`], or [`check_request_body`] for bytes |
//! | a whole response | [`check_response`] |
//! | a stream as it arrives | [`ResponseChecker`], a listener of the parser |
//! | a live request, alone and against what was served | [`Conversation::judge`] |
//! | all of these, for each exchange of a tape | [`Conversation::check_exchange`] |
//!
//! ```
//! use msgtape_rules::{RequestContext, check_request_body};
//!
//! let body = br#"{"model":"claude-sonnet-4-6","max_tokens":64,"messages":[]}"#;
//! let findings = check_request_body(body, &RequestContext::default());
//!
//! assert_eq!(findings[0].rule.id, "no-messages");
//! let refusal = findings[0].refusal.as_ref().unwrap();
//! assert_eq!(refusal.status, 400);
//! assert_eq!(refusal.error.message, "messages: at least one message is required");
//! ```

mod context;
mod conversation;
mod example;
mod finding;
mod path;
mod reference;
mod request;
mod response;
mod rule;
mod shape;

pub use context::RequestContext;
pub use conversation::Conversation;
pub use example::Example;
pub use finding::{Body, Finding, Location, Refusal, Severity, first_refusal};
pub use msgtape_protocol::Endpoint;
pub use reference::reference_page;
pub use request::{check_request, check_request_body};
pub use response::{Permitted, ResponseChecker, check_response};
pub use rule::{Evidence, GROUPS, Group, Rule};
