//! Applies faults to a response, without I/O or clock.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use msgtape_protocol::json::Object;
use msgtape_protocol::{ApiError, Chunk, Ending, Response, StreamWriter};

use super::landmarks::Landmarks;
use super::{Break, Effect, Fault, Place};

/// A fault of one run, and how often it has fired there.
#[derive(Debug)]
pub struct Trap {
    pub fault: Fault,
    fired: u32,
}

/// A response as it will be served.
#[derive(Debug)]
pub struct Plan {
    pub response: Arc<Response>,
    /// Silences, each before a byte.
    pub stalls: Vec<(usize, Duration)>,
    pub chunk_bytes: Option<usize>,
    /// Where a fault broke the response off.
    pub lost_from: Option<usize>,
    /// The worst fault that fired: one that broke it off, or else changed its advice, or else stalled it.
    pub harm: Option<String>,
    has_replaced_advice: bool,
}

impl Trap {
    pub fn new(fault: Fault) -> Self {
        Self { fault, fired: 0 }
    }

    /// How it fell short, if it did.
    pub fn shortfall(&self) -> Option<String> {
        match (self.fired, &self.fault.effect) {
            (0, _) => Some("never fired".into()),
            (fired, Effect::Status { times, .. }) if fired < *times => {
                Some(format!("fired only {fired} of {times} times"))
            }
            _ => None,
        }
    }

    /// Fires a status fault, if this is one that is due on exchange `number`.
    pub fn fire_status(&mut self, number: usize) -> Option<(u16, Option<Duration>)> {
        let Effect::Status { status, wait, .. } = self.fault.effect else { return None };
        self.is_armed(number).then(|| {
            self.fired += 1;
            (status, wait)
        })
    }

    /// Whether it has done something that a client may give up over.
    pub fn has_harmed(&self) -> bool {
        self.fired > 0 && !matches!(self.fault.effect, Effect::Chunk(_))
    }

    fn is_armed(&self, number: usize) -> bool {
        self.fault.exchange.is_none_or(|only| only == number)
            && match self.fault.effect {
                Effect::Chunk(_) => true,
                Effect::Status { times, .. } => self.fired < times,
                _ => self.fired == 0,
            }
    }
}

impl Plan {
    /// The response as recorded.
    pub fn new(response: Arc<Response>) -> Self {
        Self {
            response,
            stalls: Vec::new(),
            chunk_bytes: None,
            lost_from: None,
            harm: None,
            has_replaced_advice: false,
        }
    }

    /// Fires the traps that find their place in exchange `number`. Only one can break it; the next
    /// waits for the retry.
    pub fn spring(&mut self, traps: &mut [Trap], number: usize) {
        let mut armed: Vec<_> = traps.iter_mut().filter(|trap| trap.is_armed(number)).collect();
        // Each of these moves or removes the places of those after it.
        armed.sort_by_key(|trap| match trap.fault.effect {
            Effect::AdvisorError(_) => 0,
            Effect::Break(..) => 1,
            _ => 2,
        });
        let mut landmarks = None;
        for trap in armed {
            let fired = match &trap.fault.effect {
                Effect::Status { .. } => false,
                Effect::Chunk(bytes) => self.chunk_bytes.get_or_insert(*bytes) == bytes,
                Effect::AdvisorError(code) => self.replace_advice(code),
                Effect::Break(how, place) => {
                    self.break_off(how, *place, landmarks.get_or_insert_with(|| self.landmarks()))
                }
                Effect::Stall(time, place) => {
                    self.stall(*time, *place, landmarks.get_or_insert_with(|| self.landmarks()))
                }
            };
            trap.fired = trap.fired.saturating_add(fired.into());
            let is_worst = matches!(trap.fault.effect, Effect::Break(..)) || self.harm.is_none();
            if fired && is_worst && trap.has_harmed() {
                self.harm = Some(trap.fault.to_string());
            }
        }
    }

    /// Whether a client that waits gets the reply as it was recorded.
    pub fn is_only_stalled(&self) -> bool {
        self.lost_from.is_none() && !self.has_replaced_advice
    }

    /// What a client has got when the response breaks off, or first stalls.
    pub fn before_harm(&self) -> Response {
        let stall =
            self.stalls.iter().map(|(offset, _)| *offset).min().filter(|_| self.is_only_stalled());
        let mut seen = Response::clone(&self.response);
        seen.body.bytes.truncate(self.lost_from.or(stall).unwrap_or(usize::MAX));
        seen
    }

    /// Swaps in an edited body. Its chunks become its events, each at the time of the one it was.
    fn replace_body(&mut self, body: Bytes) {
        let recorded = self.response.delivery().into_owned();
        let time_of = |end: usize| {
            let chunk = recorded.get(recorded.partition_point(|chunk| chunk.end < end));
            chunk.or(recorded.last()).map(|chunk| chunk.at).unwrap_or_default()
        };
        let response = Arc::make_mut(&mut self.response);
        response.chunks.clear();
        let old_events = response.delivery().into_owned();
        response.body.bytes = body;
        let mut chunks = response.delivery().into_owned();
        for (nth, chunk) in chunks.iter_mut().enumerate() {
            chunk.at = time_of(old_events.get(nth).map_or(usize::MAX, |old| old.end));
        }
        response.chunks = chunks;
    }

    fn landmarks(&self) -> Landmarks {
        Landmarks::of(&self.response.body.bytes, self.response.is_stream)
    }

    fn replace_advice(&mut self, code: &str) -> bool {
        let advice = self.landmarks().advice.filter(|_| !self.has_replaced_advice);
        let Some(advice) = advice else { return false };
        let error = Object::default().with("type", "advisor_tool_result_error");
        let error = error.with("error_code", code).to_string();
        let body = self.response.body.bytes.clone();
        let (before, after) = (&body[..advice.content.start], &body[advice.content.end..]);
        self.replace_body([before, error.as_bytes(), after].concat().into());
        self.has_replaced_advice = true;
        true
    }

    fn break_off(&mut self, how: &Break, place: Place, landmarks: &Landmarks) -> bool {
        let offset = landmarks.offset(place).and_then(|offset| match how {
            Break::Cut => (offset < self.response.body.bytes.len()).then_some(offset),
            Break::Reset => Some(offset),
            Break::Error(_) => landmarks.event_boundary(offset),
        });
        let Some(offset) = offset.filter(|_| self.lost_from.is_none()) else { return false };
        let mut chunks = self.response.delivery().into_owned();
        chunks.truncate(chunks.partition_point(|chunk| chunk.end < offset) + 1);
        chunks.iter_mut().for_each(|chunk| chunk.end = chunk.end.min(offset));
        let mut body = self.response.body.bytes.slice(..offset);
        if let Break::Error(error_type) = how {
            let event = StreamWriter::default().error(&injected(error_type));
            body = [&body, event.as_bytes()].concat().into();
            chunks.extend(chunks.last().map(|last| Chunk { end: body.len(), ..*last }));
        }
        let response = Arc::make_mut(&mut self.response);
        response.ending = if *how == Break::Reset { Ending::Reset } else { Ending::Complete };
        (response.body.bytes, response.chunks) = (body, chunks);
        self.lost_from = Some(offset);
        true
    }

    fn stall(&mut self, time: Duration, place: Place, landmarks: &Landmarks) -> bool {
        let is_reached = |offset: &usize| self.lost_from.is_none_or(|lost| *offset <= lost);
        let offset = landmarks.offset(place).filter(is_reached);
        self.stalls.extend(offset.map(|offset| (offset, time)));
        offset.is_some()
    }
}

/// The error that a fault makes up. Clients look for the API's one word for an overload.
pub fn injected(error_type: &str) -> ApiError {
    let is_overload = error_type == "overloaded_error";
    ApiError::new(error_type, if is_overload { "Overloaded" } else { "msgtape: injected fault" })
}
