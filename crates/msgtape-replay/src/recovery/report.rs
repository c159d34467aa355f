//! How a client recovered from one fault.

use std::fmt;

use msgtape_protocol::Message;
use serde::Serialize;

/// One fault that fired, and what the client did next. `Display` gives it as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Recovery {
    /// The fault, as it was spelled.
    pub fault: String,
    /// The exchange that it harmed, such as `tapes/login/002`.
    pub exchange: String,
    /// What the client did not get.
    pub lost: Loss,
    /// What it got, such as `thinking, text (cut)`.
    pub served: String,
    /// What it did.
    pub reaction: Reaction,
    /// How its next request differed from the one that was harmed, with secrets overwritten.
    pub next: Option<String>,
}

/// What a fault kept from a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// The whole reply: it got an error status.
    Reply,
    /// Some or all of the blocks.
    Content,
    /// No block, but the stop reason and the token counts.
    StopReason,
    /// Nothing but `message_stop`, or what follows it.
    MessageStop,
    /// The advice, which became an error. The reply was whole.
    Advice,
}

/// What a client did about a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reaction {
    /// It sent nothing more in that conversation.
    None,
    /// It sent the same request again.
    Retried,
    /// It sent the same request again, without streaming.
    RetriedWithoutStreaming,
    /// It asked another model.
    FellBack,
    /// It sent the partial reply or a new message, and asked the model to go on.
    Resumed,
    /// It answered the broken call with an error.
    AnsweredWithError,
    /// It answered the calls that had arrived whole, which lets the model go on.
    AnsweredWholeCalls,
    /// It went on to the next step with the reply as it had arrived.
    WentOn,
    /// It sent a successful result for a call whose input never ended.
    RanBrokenCall,
    /// It came back before `retry-after` allowed.
    IgnoredRetryAfter,
    /// It sent a request that the API refuses.
    InvalidHistory,
    /// It went on legally, in a way that the tape cannot answer.
    OffTape,
}

impl Recovery {
    /// The reaction in words, such as `retried without streaming`.
    pub fn deed(&self) -> &'static str {
        match self.reaction {
            Reaction::None if matches!(self.lost, Loss::Advice | Loss::MessageStop) => {
                "took the reply, and asked nothing more"
            }
            Reaction::None => "never asked for that reply again",
            Reaction::Retried => "retried",
            Reaction::RetriedWithoutStreaming => "retried without streaming",
            Reaction::FellBack => "fell back to another model",
            Reaction::Resumed => "resumed: it asked the model to go on",
            Reaction::AnsweredWithError => "answered the broken call with an error",
            Reaction::AnsweredWholeCalls => "answered the calls that had arrived whole",
            Reaction::WentOn => "went on with the reply as it had arrived",
            Reaction::RanBrokenCall => "ran the broken call",
            Reaction::IgnoredRetryAfter => "came back too early",
            Reaction::InvalidHistory => "sent a request that the API refuses",
            Reaction::OffTape => "went on in a way that the tape cannot answer",
        }
    }
}

impl fmt::Display for Recovery {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "after {} in {}, the client {}", self.fault, self.exchange, self.deed())
    }
}

/// The types of the blocks that arrived.
pub(super) fn served(message: &Message) -> String {
    let name = |block: &msgtape_protocol::Block| {
        format!("{}{}", block.type_name(), if block.finished { "" } else { " (cut)" })
    };
    let names = Vec::from_iter(message.content.iter().map(name));
    if names.is_empty() {
        "no block".into()
    } else {
        msgtape_protocol::text::inert(&names.join(", ")).into()
    }
}
