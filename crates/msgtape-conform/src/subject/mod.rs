//! The ways to reach a subject.

mod adapter;
mod front;
mod group;
mod keep_alive;
mod reference;

use std::pin::Pin;

use msgtape_protocol::Message;
use msgtape_protocol::json::Object;
use serde::Serialize;

pub use adapter::{ADAPTERS, Adapter, AdapterSource};
pub use front::Front;
pub use group::ProcessGroup;
pub use reference::ReferenceClient;

/// A client under test.
pub trait Client {
    /// Makes one call to the API at `base_url`, which is the same for a whole run.
    ///
    /// The future is dropped at the time-out. The next call then begins a new conversation.
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a>;
}

/// A call in progress. Its error says why the client gave no answer at all, as after a crash.
pub type Calling<'a> = Pin<Box<dyn Future<Output = Result<Answer, String>> + 'a>>;

/// One call that a client is asked to make. As JSON, it is a line of an adapter's input.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// Whether to forget the conversation so far.
    pub new: bool,
    /// Whether to ask for a stream.
    pub stream: bool,
    /// The request's fields, but for `messages` and `stream`.
    pub params: Object,
    /// The names for `anthropic-beta`.
    pub betas: Vec<String>,
    /// What to add to the conversation: one user message, or none to resume a paused turn.
    pub messages: Vec<Object>,
}

/// What came of a call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// It succeeded.
    Message(Message),
    /// The client gives this much, and tells its user that the reply is not whole.
    Incomplete(Message),
    /// The client told its user of this error, and went on to finish the reply.
    Recovered(Message, String),
    /// It failed, for this reason.
    Error(String),
    /// The client cannot make such a call, for this reason.
    Unsupported(String),
}
