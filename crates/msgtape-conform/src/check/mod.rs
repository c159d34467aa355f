//! The checks that cases are made of.

mod answer;
mod chat_request;
mod compare;
mod model;
mod response;
mod translation;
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
    /// The same, or no value at all.
    SameIfGiven(String),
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
    /// It asks for the thinking that was asked for, or for adaptive thinking if the model takes it.
    AsksForThinking,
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

    /// The last is a chat-completions request of a shape that OpenAI accepts.
    ValidChatRequest,
    /// Its messages say what those asked for say.
    SameConversation,
    /// It has the fields of one of these objects.
    SendsOneOf(Vec<JsonObject>),
    /// The message has the chat completion's text and tool calls.
    SameMeaning,
    /// It has the chat completion's reasoning as thinking.
    SameReasoning,
    /// It has one of these stop reasons.
    StopsWith(Vec<String>),
    /// It counts this many tokens of prompt, cached or not, and of output.
    CountsTokens(u64, u64),
    /// The first of these holds, or else the second.
    Either(Box<Check>, Box<Check>),
    /// This holds. Otherwise the case is unsupported, since chat completions has no standard way.
    IfAble(Box<Check>),

    /// The response has a status within these bounds.
    StatusBetween(u16, u16),
    /// It has an error status, and a body in the API's envelope, whatever the type.
    InEnvelope,
    /// If its stream has an error event, that is in the API's envelope and no stop reason follows.
    WellFormedError,
    /// It has the upstream's status.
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
    /// Every check held, but the subject did something that it had better not.
    Unwise(Mismatch),
    Inconclusive(String),
    Unsupported(String),
}

pub(crate) type Judgement = Result<(), Miss>;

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
    pub fn judge(&self, trial: Trial<'_>) -> Judgement {
        match self {
            Self::Succeeds => trial.message().map(drop),
            Self::Intact => trial.intact(|_| true),
            Self::KnownBlocksIntact => trial.known_blocks_intact(),
            Self::IntactOrError if trial.seen.message().is_none() => Ok(()),
            Self::IntactOrError => trial.intact(|_| true),
            Self::NoSuccess => trial.no_success(),
            Self::NoInventedInput => trial.no_invented_input(),
            Self::Same(pointer) => trial.same(pointer),
            Self::SameIfGiven(pointer) => trial.same_if_given(pointer),
            Self::AsksForThinking => trial.asks_for_thinking(),
            Self::ValidChatRequest => trial.valid_chat_request(),
            Self::SameConversation => trial.same_conversation(),
            Self::SendsOneOf(spellings) => trial.sends_one_of(spellings),
            Self::SameMeaning => trial.same_meaning(),
            Self::SameReasoning => trial.same_reasoning(),
            Self::StopsWith(reasons) => trial.stops_with(reasons),
            Self::CountsTokens(prompt, output) => trial.counts_tokens(*prompt, *output),
            Self::Either(first, second) => {
                first.judge(trial).or_else(|miss| second.judge(trial).or(Err(miss)))
            }
            Self::IfAble(check) => check.judge(trial).map_err(Miss::excused),
            Self::StatusBetween(least, most) => trial.has_status(*least, *most),
            Self::InEnvelope => trial.in_envelope(),
            Self::WellFormedError => trial.well_formed_error(),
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
            Self::SameStatus => trial.has_status(trial.step.reply.status, trial.step.reply.status),
            Self::SameError => trial.same_error(),
            Self::SameHeader(name) => trial.same_header(name),
            Self::MediaType => trial.media_type(),
            Self::SignalsFailure => trial.signals_failure(),
            Self::ValidResponse => trial.no_finding(|finding| finding.is_error()),
            Self::NoWarnings => trial.no_warnings(),
            Self::Rules(ids) => trial.no_finding(|found| ids.iter().any(|id| id == found.rule.id)),
            Self::Rejects(status) => trial.has_status(*status, *status),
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

impl Miss {
    /// Turns a mismatch into a feature that the subject lacks.
    fn excused(self) -> Self {
        match self {
            Self::Wrong(_) => Self::Unsupported("not translated".into()),
            other => other,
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
) -> Judgement {
    if holds { Ok(()) } else { Err(Mismatch::new(at, expected, observed).into()) }
}
