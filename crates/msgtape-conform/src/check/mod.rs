//! The checks that cases are made of.

mod answer;
mod compare;
mod model;
mod response;
mod upstream;

use msgtape_driver::scenario::JsonObject;
use serde::Deserialize;

use crate::Mismatch;
use crate::case::{Step, Talk};
use crate::observation::Observation;
pub(crate) use model::stop_word;

/// One thing that must hold after a step. A pointer is an RFC 6901 JSON pointer.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Check {
    /// The subject gives a message.
    Succeeds,
    /// It gives the scripted blocks and stop reason.
    Intact,
    /// The same, but blocks of unknown types may be left out.
    KnownBlocksIntact,
    /// It gives the scripted message or a failure, and nothing in between.
    IntactOrError,
    /// It reports a failure.
    NoSuccess,
    /// It gives no tool call whose input is an object.
    NoInventedInput,
    /// Its message has the scripted value at this pointer.
    Same(String),
    /// Its response or its error has this text.
    Carries(String),

    /// The upstream gets this many requests.
    Calls(usize),
    /// The second is the same as the first.
    SameRetry,
    /// The second comes at least this many milliseconds after the first.
    WaitsMs(u64),
    /// The rules find no error in the last.
    ValidRequest,
    /// It has what was asked for at this pointer.
    Forwards(String),
    /// It has each value of this header that was asked for.
    ForwardsHeader(String),
    /// It has no field that was not asked for and that changes the answer.
    NothingAdded,
    /// It has the earlier replies as its assistant content.
    Echoes,
    /// It has this text.
    Sends(String),
    /// It lacks this text.
    Omits(String),
    /// The first part of a held response reaches the client.
    Unbuffered,
    /// The client's hang-up reaches the upstream.
    AbortArrives,

    /// The response has the upstream's status.
    SameStatus,
    /// It has the upstream's error type, in the API's envelope.
    SameError,
    /// It has the upstream's value of this header.
    SameHeader(String),
    /// Its `content-type` suits the request.
    MediaType,
    /// It has an error status or event, or its connection breaks.
    SignalsFailure,
    /// The rules find no error in it.
    ValidResponse,
    /// The rules find no warning in it.
    NoWarnings,
    /// These rules find nothing in it, whatever their severity.
    Rules(Vec<String>),
    /// It has this error status.
    Rejects(u16),
    /// If it is an error, it is in the API's envelope, with the type for its status.
    Envelope,
    /// It has this header.
    Header(String),
    /// If it advertises keep-alive, its connection takes another request.
    KeepsAlive,

    /// The model wrote a whole block of this type. Otherwise the case is inconclusive.
    Needs(String),
    /// It finished short of any limit. Otherwise the case is inconclusive.
    NeedsRoom,
    /// It signed its thinking. Otherwise the case is inconclusive.
    NeedsSignature,
    /// The prompt's tokens, cached or not, are more than none.
    CountsPrompt,
    /// The message has these fields.
    Message(JsonObject),
    /// One of its blocks has these fields.
    Block(JsonObject),
    /// None of its blocks has this type.
    NoBlock(String),
    /// Each of its blocks of a type has a text that is not empty in a field.
    Filled(String, String),
    /// Its text has no U+FFFD, but at the end of a block, where a limit may cut a character.
    NothingReplaced,
    /// It has a whole number within these bounds at this pointer.
    Between(String, u64, u64),
    /// It has a larger number at this pointer than the step before.
    Grows(String),
    /// The model wrote a word that can serve as `$stop_word`. Otherwise the case is inconclusive.
    NeedsStopWord,
    /// It stops at `$stop_word`, and says so.
    StopsAtWord,
    /// It stops at `max_tokens`, and says so.
    StopsAtLimit,
}

/// Why a step did not pass.
#[derive(Debug)]
pub(crate) enum Miss {
    Wrong(Mismatch),
    Inconclusive(String),
    Unsupported(String),
}

pub(crate) type Verdict = Result<(), Miss>;

/// All that a check may look at.
#[derive(Clone, Copy)]
pub(crate) struct Trial<'a> {
    pub step: &'a Step,
    pub talk: &'a Talk,
    pub seen: &'a Observation,
    /// The step before.
    pub earlier: Option<&'a Observation>,
}

impl Check {
    pub fn judge(&self, trial: Trial<'_>) -> Verdict {
        match self {
            Self::Succeeds => trial.message().map(drop),
            Self::Intact => trial.intact(|_| true),
            Self::KnownBlocksIntact => trial.known_blocks_intact(),
            Self::IntactOrError if trial.seen.message().is_none() => Ok(()),
            Self::IntactOrError => trial.intact(|_| true),
            Self::NoSuccess => trial.no_success(),
            Self::NoInventedInput => trial.no_invented_input(),
            Self::Same(pointer) => trial.same(pointer),
            Self::Carries(text) => trial.carries(text),
            Self::Calls(count) => trial.calls(*count),
            Self::SameRetry => trial.same_retry(),
            Self::WaitsMs(least) => trial.waits(*least),
            Self::ValidRequest => trial.valid_request(),
            Self::Forwards(pointer) => trial.forwards(pointer),
            Self::ForwardsHeader(name) => trial.forwards_header(name),
            Self::NothingAdded => trial.nothing_added(),
            Self::Echoes => trial.echoes(),
            Self::Sends(text) => trial.sends(text, true),
            Self::Omits(text) => trial.sends(text, false),
            Self::Unbuffered => trial.unbuffered(),
            Self::AbortArrives => trial.abort_arrives(),
            Self::SameStatus => trial.has_status(trial.step.reply.status),
            Self::SameError => trial.same_error(),
            Self::SameHeader(name) => trial.same_header(name),
            Self::MediaType => trial.media_type(),
            Self::SignalsFailure => trial.signals_failure(),
            Self::ValidResponse => trial.no_finding(|finding| finding.is_error()),
            Self::NoWarnings => trial.no_warnings(),
            Self::Rules(ids) => trial.no_finding(|found| ids.iter().any(|id| id == found.rule.id)),
            Self::Rejects(status) => trial.has_status(*status),
            Self::Envelope => trial.envelope(),
            Self::Header(name) => trial.has_header(name),
            Self::KeepsAlive => trial.keeps_alive(),
            Self::Needs(block_type) => trial.needs(block_type),
            Self::NeedsRoom => trial.needs_room(),
            Self::NeedsSignature => trial.needs_signature(),
            Self::CountsPrompt => trial.counts_prompt(),
            Self::Message(fields) => trial.has_fields(&fields.0),
            Self::Block(fields) => trial.has_block(&fields.0),
            Self::NoBlock(block_type) => trial.lacks_block(block_type),
            Self::Filled(block_type, field) => trial.filled(block_type, field),
            Self::NothingReplaced => trial.nothing_replaced(),
            Self::Between(pointer, least, most) => trial.between(pointer, *least..=*most),
            Self::Grows(pointer) => trial.grows(pointer),
            Self::NeedsStopWord => trial.needs_stop_word(),
            Self::StopsAtWord => trial.stops_at_word(),
            Self::StopsAtLimit => trial.stops_at_limit(),
        }
    }
}

impl From<Mismatch> for Miss {
    fn from(mismatch: Mismatch) -> Self {
        Self::Wrong(mismatch)
    }
}

/// Passes if `holds`, and is this mismatch otherwise.
fn require(
    holds: bool,
    at: impl Into<String>,
    expected: impl Into<String>,
    observed: impl Into<String>,
) -> Verdict {
    if holds { Ok(()) } else { Err(Mismatch::new(at, expected, observed).into()) }
}
