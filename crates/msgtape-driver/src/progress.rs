//! What an observer is told.

use msgtape_client::{
    BuildError, CommandError, Failure, NoAdvisor, Notice, Request, ToolCall, ToolOutput,
};
use msgtape_protocol::{Event, Reply};

/// One thing that happened, in order.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// A decision of the client's.
    Notice(&'a Notice),
    /// A request is about to be sent.
    Request(&'a Request),
    /// Its response began.
    Status(u16),
    /// An event of the parser's.
    Event(Event<'a>),
    /// The response, after its `round` event.
    Reply(&'a Reply),
    /// A call was given its canned result.
    ToolResult(ToolCall<'a>, &'a ToolOutput),
    /// `/help` was asked for.
    Help,
    /// The turn failed.
    Failed(&'a TurnError),
}

/// Why a turn failed. The conversation can go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TurnError {
    /// The attempt loop ended without an answer.
    #[error(transparent)]
    Attempt(#[from] Failure),
    /// A slash command was mistyped.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// `/think` asked for what the model would refuse.
    #[error(transparent)]
    Thinking(#[from] BuildError),
    /// `/advisor` named a model that cannot be used.
    #[error("cannot use that advisor: {0}")]
    Advisor(NoAdvisor),
    /// `/compact` came before the second turn.
    #[error("there are no older turns to compact")]
    NothingToCompact,
    /// Canned results never change, so a model that goes on calling is taken to be stuck.
    #[error("the model is still calling tools after {0} rounds")]
    StillCalling(usize),
}
