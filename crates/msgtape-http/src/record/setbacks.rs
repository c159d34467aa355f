//! The calls that failed through no fault of the client: an outage, a limit, a key or a bill.
//! A recording that has them must not pass for a good one.

use std::collections::BTreeMap;
use std::fmt;

use msgtape_protocol::outline::{Id, Messages, Outliner};
use msgtape_protocol::{Content, Ending, Endpoint, Exchange, Request};
use msgtape_tape::Tape;

/// The API says with a 400 that an account is out of credit, over its limit or disabled.
const BILLING_WORDS: [&str; 4] = ["credit balance", "usage limit", "billing", "been disabled"];

#[derive(Debug, Clone, PartialEq, Eq)]
enum Setback {
    Status(u16),
    ErrorEvent,
    BrokenOff,
    NoResponse,
}

/// The setbacks of one recording's calls to `/v1/messages`.
#[derive(Default)]
pub(super) struct Setbacks {
    by_number: BTreeMap<usize, Call>,
    has_reply: bool,
}

struct Call {
    setback: Setback,
    messages: Id,
    is_on_tape: bool,
    /// Whether a later request with the same messages, or with more, got a reply.
    was_retried: bool,
}

impl Setbacks {
    /// Notes how a call ended. Its request must be outlined.
    pub fn note(&mut self, exchange: &Exchange, is_on_tape: bool) {
        let messages = messages(&exchange.request);
        if let Some(setback) = Setback::of(exchange) {
            let call = Call { setback, messages: messages.id(), is_on_tape, was_retried: false };
            self.by_number.insert(exchange.number, call);
        } else if is_reply(exchange) {
            self.has_reply = true;
            let earlier = self.by_number.range_mut(..exchange.number).map(|(_, call)| call);
            for call in earlier.filter(|call| !call.was_retried) {
                let (start, _) = messages.split(|start| start.id() == call.messages);
                call.was_retried = start.id() == call.messages;
            }
        }
    }

    /// Why the recording is worse than the tape that `open` gives. A tape that has the same
    /// failure itself was made to show it.
    pub fn worse_than(&self, open: impl FnOnce() -> Option<Tape>) -> Option<String> {
        let mut lasting = self.lasting().peekable();
        if self.has_reply && lasting.peek().is_none() {
            return None;
        }
        let (mut old, mut outliner) = (Self::default(), Outliner::default());
        for mut exchange in open()?.exchanges {
            outline(&mut exchange.request, &mut outliner);
            old.note(&exchange, true);
        }
        if !old.has_reply {
            return None;
        }
        match lasting.find(|(_, call)| old.lasting().all(|(_, it)| it.setback != call.setback)) {
            Some((number, call)) => Some(format!("request {number} got {}", call.setback)),
            None => (!self.has_reply).then(|| "no request got a reply".into()),
        }
    }

    /// A line for each setback that replay will repeat.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.by_number.iter().filter(|(_, call)| call.is_on_tape).map(|(number, call)| {
            let retry = if call.was_retried { ", which the client retried" } else { "" };
            format!("request {number} got {}{retry}; replay will repeat that", call.setback)
        })
    }

    fn lasting(&self) -> impl Iterator<Item = (&usize, &Call)> {
        self.by_number.iter().filter(|(_, call)| !call.was_retried)
    }
}

/// Holds a request's body in parts, if it has messages.
pub(super) fn outline(request: &mut Request, outliner: &mut Outliner) {
    if let Some(body) = &mut request.body
        && let Some(outline) = body.outline(outliner)
    {
        body.content = Content::Outlined(outline);
    }
}

impl Setback {
    fn of(Exchange { request, response, .. }: &Exchange) -> Option<Self> {
        if request.endpoint() != Endpoint::Messages {
            return None;
        }
        let Some(response) = response else { return Some(Self::NoResponse) };
        match response.status {
            status @ (401..=403 | 408 | 429 | 500..) => Some(Self::Status(status)),
            400 => {
                let text = String::from_utf8_lossy(&response.body.bytes).to_lowercase();
                BILLING_WORDS.iter().any(|words| text.contains(words)).then_some(Self::Status(400))
            }
            200 if response.ending == Ending::ClientAbort => None,
            200 => {
                let round = response.parse(&mut ());
                let is_cut = response.is_stream || response.ending != Ending::Complete;
                match round.error {
                    Some(_) => Some(Self::ErrorEvent),
                    None => (is_cut && round.stop_reason.is_none()).then_some(Self::BrokenOff),
                }
            }
            _ => None,
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(formatter, "a {status}"),
            Self::ErrorEvent => formatter.write_str("an error event"),
            Self::BrokenOff => formatter.write_str("a reply that broke off"),
            Self::NoResponse => formatter.write_str("no response"),
        }
    }
}

fn is_reply(exchange: &Exchange) -> bool {
    let is_ok = exchange.response.as_ref().is_some_and(|response| response.status == 200);
    is_ok && exchange.request.endpoint() == Endpoint::Messages
}

fn messages(request: &Request) -> Messages {
    match request.body.as_ref().map(|body| &body.content) {
        Some(Content::Outlined(outline)) => outline.messages.clone(),
        _ => Messages::default(),
    }
}
