//! Faults: their syntax, and what they do to a response.

mod landmarks;
mod plan;
mod syntax;

use std::time::Duration;

use msgtape_protocol::Response;

pub(crate) use plan::{Plan, Trap, injected};
pub use syntax::FaultError;

/// Something to go wrong in a replay. It is parsed from, and displays as, text like `2:cut@text`.
///
/// ```
/// use msgtape_replay::Fault;
///
/// assert!("stall:2s@advisor-call".parse::<Fault>().is_ok());
/// assert!("cut@nowhere".parse::<Fault>().is_err());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    spelling: String,
    /// The only exchange that it may fire on.
    exchange: Option<usize>,
    effect: Effect,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Effect {
    Break(Break, Place),
    Stall(Duration, Place),
    /// With `wait`, the client is told to stay away that long, and is held to it.
    Status {
        status: u16,
        times: u32,
        wait: Option<Duration>,
    },
    AdvisorError(String),
    Chunk(usize),
}

/// A way to lose the rest of a response.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Break {
    Cut,
    Reset,
    /// An `error` event of this type.
    Error(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    Thinking,
    Text,
    ToolInput,
    AdvisorCall,
    /// After `message_start`.
    Start,
    /// Inside the block with this number, from 1.
    Block(usize),
    AfterBlock(usize),
    /// Before `message_stop`.
    MessageStop,
    /// Halfway through the bytes.
    Body,
    /// After this many events.
    Event(usize),
    /// After this many bytes.
    Byte(usize),
}

impl Fault {
    /// The same fault, for the exchange or step with this number alone.
    pub(crate) fn only_on(self, number: usize) -> Self {
        let unnumbered = self.spelling.split_once(':').filter(|_| self.exchange.is_some());
        let spelling = format!("{number}:{}", unnumbered.map_or(&*self.spelling, |(_, it)| it));
        Self { spelling, exchange: Some(number), ..self }
    }

    /// The response as this fault would leave it, or `None` if it lacks the place. A status, a stall
    /// and a chunk size belong to serving, and do not show in it.
    pub fn applied_to(&self, response: &Response) -> Option<Response> {
        let (mut plan, mut trap) = (Plan::new(response.clone().into()), [Trap::new(self.clone())]);
        plan.spring(&mut trap, self.exchange.unwrap_or(1));
        trap[0].shortfall().is_none().then(|| std::sync::Arc::unwrap_or_clone(plan.response))
    }

    pub(crate) fn needs_a_stream(&self) -> bool {
        matches!(self.effect, Effect::Break(_, place) | Effect::Stall(_, place)
            if !matches!(place, Place::Byte(_) | Place::Body))
    }

    pub(crate) fn has_place_in(&self, response: &Response) -> bool {
        matches!(self.effect, Effect::Status { .. }) || self.applied_to(response).is_some()
    }
}

impl serde::Serialize for Fault {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.spelling)
    }
}
