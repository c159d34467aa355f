//! What was seen of one step, on every side.

use std::time::Instant;

use msgtape_protocol::{DefectKind, Message};
use msgtape_protocol::{Endpoint, Exchange, Request, Response};

use crate::Answer;
use crate::case::types_of;

#[derive(Debug, Clone)]
pub(crate) struct Observation {
    /// What the subject was asked to send.
    pub asked: Request,
    /// What it gave back, or why it gave nothing that can be judged.
    pub answer: Result<Answer, String>,
    /// What a server or a gateway sent.
    pub response: Option<Response>,
    /// What the upstream got from a client or a gateway.
    pub received: Vec<Received>,
    /// The path of a call to an API that the upstream cannot play.
    pub unplayed: Option<String>,
    pub held: Held,
    /// Whether a connection took a second request, where that was tried.
    pub reusable: Option<bool>,
}

#[derive(Debug, Clone)]
pub(crate) struct Received {
    pub exchange: Exchange,
    pub at: Instant,
}

/// What became of a response that the upstream held back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    Never,
    Waiting,
    /// The client did not get the first part in time.
    Unseen,
    /// The client got the first part, and the connection stayed open.
    Seen,
    /// The client got the first part, and then the connection was closed.
    HungUp,
}

impl Observation {
    pub fn new(asked: Request, answer: Result<Answer, String>) -> Self {
        let (received, held) = (Vec::new(), Held::Never);
        Self { asked, answer, response: None, received, unplayed: None, held, reusable: None }
    }

    /// Whether it is what a server or gateway leaves when it dies: no whole message or refusal,
    /// or a connection that is of no more use.
    pub fn broke_off(&self) -> bool {
        let is_refusal = self.response.as_ref().is_some_and(|response| response.status != 200);
        (self.message().is_none() && !is_refusal) || self.reusable == Some(false)
    }

    /// What the subject answered, in a line.
    pub fn summary(&self) -> String {
        let of = |message: &Message| {
            let stop = message.envelope.text("stop_reason").unwrap_or("null");
            format!("with blocks {} and stop reason {stop}", types_of(&message.content))
        };
        let is_count = Endpoint::of(&self.asked.path) == Endpoint::CountTokens;
        if let Some(count) = self.response.as_ref().filter(|it| is_count && it.status == 200) {
            return format!(
                "a success, with {}",
                String::from_utf8_lossy(&count.body.bytes).trim()
            );
        }
        match &self.answer {
            Ok(Answer::Message(message)) => format!("a success, {}", of(message)),
            Ok(Answer::Incomplete(message)) => {
                format!("a reply marked incomplete, {}", of(message))
            }
            Ok(Answer::Recovered(message, why)) => {
                format!("a reply {}, after the error: {why}", of(message))
            }
            Ok(Answer::Error(why)) => format!("a failure: {why}"),
            Ok(Answer::Unsupported(why)) | Err(why) => why.clone(),
        }
    }

    /// What the subject calls itself, in its `user-agent` or else its `server` header.
    pub fn software(&self) -> Option<&str> {
        let sent = self.received.first().and_then(|call| call.exchange.request.headers.as_ref());
        let agent = sent.and_then(|headers| headers.get("user-agent"));
        let agent = agent.filter(|agent| !agent.starts_with("msgtape"));
        agent.or_else(|| self.response.as_ref()?.headers.get("server"))
    }

    pub fn message(&self) -> Option<&Message> {
        match &self.answer {
            Ok(Answer::Message(message)) => Some(message),
            _ => None,
        }
    }
}

/// What a lenient client makes of a response: whatever ends properly, with no error, is a message.
pub(crate) fn answer_in(response: &Response) -> Answer {
    if response.status != 200 {
        let body = String::from_utf8_lossy(&response.body.bytes);
        return Answer::Error(format!("HTTP {}: {}", response.status, body.trim()));
    }
    let reply = response.reply();
    let is_cut = |kind: &&DefectKind| {
        !response.is_stream || matches!(kind, DefectKind::Truncated | DefectKind::UnterminatedEvent)
    };
    match (&reply.round.error, reply.defects.iter().map(|defect| &defect.kind).find(is_cut)) {
        (Some(error), _) => Answer::Error(error.to_string()),
        (None, Some(cut)) => Answer::Error(cut.to_string()),
        (None, None) => Answer::Message(reply.message),
    }
}
