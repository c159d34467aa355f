//! What the attempt loop gives out.

use std::sync::Arc;
use std::time::Duration;

use msgtape_protocol::{ApiError, Reply};

use crate::{BuildError, Notice, Request};

/// The next thing to do or to report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Tell the user.
    Notice(Notice),
    /// Let this much time pass before the next step.
    Wait(Duration),
    /// Send this, and hand in the response.
    Send(Arc<Request>),
    /// A response with status 200 has ended, complete or not.
    Reply(Arc<Reply>),
    /// Run the client tools, and hand in their output.
    RunTools,
    /// The turn is over. Its last reply is complete, though it may be a refusal or hit a limit.
    Done(Result<Arc<Reply>, Failure>),
}

/// Why a turn has no answer. The conversation can go on after any of these.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The request could not be built.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// No response came.
    #[error("{0}")]
    Unreachable(String),
    /// An error response.
    #[error("HTTP {status}, {error}")]
    Rejected {
        /// Its status.
        status: u16,
        /// Its error, or the start of its body if that is no error envelope.
        error: ApiError,
    },
    /// The response was cut or malformed, or held an `error` event. The reply is what came of it.
    #[error("the response is incomplete: {}", cause_of(.0))]
    Incomplete(Arc<Reply>),
    /// The user gave up.
    #[error("aborted")]
    Aborted,
    /// The server paused this many times in a row.
    #[error("the turn is still paused after {0} resumptions")]
    StillPaused(u32),
    /// Compaction got a summary that was empty, refused or cut short.
    #[error("the model gave no whole summary, so the history is unchanged")]
    NoSummary,
}

fn cause_of(reply: &Reply) -> String {
    let defect = reply.defects.iter().find(|defect| defect.kind.breaks_message());
    match &reply.round.error {
        Some(error) => error.to_string(),
        None => defect.map(|defect| defect.kind.to_string()).unwrap_or_default(),
    }
}
