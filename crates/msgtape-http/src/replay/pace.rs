//! When each part of a response is sent.

use std::str::FromStr;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use msgtape_protocol::Ending;

use super::fault::Plan;
use crate::server::{Body, Chunk, Response};

/// How fast a recording is played. It is parsed from `instant`, `recorded` or a speed factor.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pace {
    /// Without delay, and in as few writes as possible.
    #[default]
    Instant,
    /// In the recorded chunks, this many times faster than recorded.
    Speed(f64),
}

impl Pace {
    /// As recorded.
    pub const RECORDED: Self = Self::Speed(1.0);

    /// How long a recorded time lasts at this pace.
    pub(super) fn scale(self, recorded: Duration) -> Duration {
        let Self::Speed(speed) = self else { return Duration::ZERO };
        Duration::try_from_secs_f64(recorded.as_secs_f64() / speed).unwrap_or_default()
    }

    /// At instant pace, asks the client not to sleep before it retries an error.
    pub(super) fn hasten_retry(self, response: Response) -> Response {
        match self {
            Self::Instant if response.status.as_u16() >= 400 => {
                response.with_header("retry-after-ms", "1")
            }
            _ => response,
        }
    }

    /// The response that plays `plan`, once the wait for its headers is over.
    pub(super) fn play(self, plan: &Plan<'_>) -> Response {
        let recorded = &*plan.response;
        let mut response = Response::new(recorded.status, self.body(plan));
        for (name, value) in recorded.headers.iter() {
            if let (Ok(name), Ok(value)) = (HeaderName::from_str(name), value.parse()) {
                response.headers.insert(name, value);
            }
        }
        if let Ok(content_type) = HeaderValue::from_str(recorded.content_type()) {
            response.headers.insert(CONTENT_TYPE, content_type);
        }
        self.hasten_retry(response)
    }

    fn body(self, plan: &Plan<'_>) -> Body {
        let (body, ending) = (plan.response.body.bytes.clone(), plan.response.ending);
        let pauses = self.pauses(plan);
        let is_plain = pauses == [(0, Duration::ZERO)] && plan.chunk_bytes.is_none();
        if is_plain && !plan.response.is_stream && ending == Ending::Complete {
            return Body::whole(body);
        }
        let chunk_bytes = plan.chunk_bytes.unwrap_or(usize::MAX);
        let chunks = (0..pauses.len()).flat_map(move |nth| {
            let (start, delay) = pauses[nth];
            let end = pauses.get(nth + 1).map_or(body.len(), |(next, _)| *next);
            Chunk::after(delay, body.slice(start..end)).split(chunk_bytes)
        });
        Body::script(chunks, ending)
    }

    /// Where each piece of the body starts, and the silence before it.
    fn pauses(self, plan: &Plan<'_>) -> Vec<(usize, Duration)> {
        let mut pauses = vec![(0, Duration::ZERO)];
        if self != Self::Instant {
            let (mut start, mut now) = (0, plan.response.headers_at);
            for chunk in plan.response.delivery().iter() {
                pauses.push((start, self.scale(chunk.at.saturating_sub(now))));
                (start, now) = (chunk.end.min(plan.response.body.bytes.len()), now.max(chunk.at));
            }
        }
        pauses.extend(&plan.stalls);
        pauses.sort_by_key(|(start, _)| *start);
        pauses
    }
}

impl FromStr for Pace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.trim_end_matches('x').parse::<f64>()) {
            ("instant", _) => Ok(Self::Instant),
            ("recorded", _) => Ok(Self::RECORDED),
            (_, Ok(speed)) if speed.is_normal() && speed > 0.0 => Ok(Self::Speed(speed)),
            _ => Err(format!(
                "{text:?} is not a pace: use instant, recorded, or a speed above 0 such as 10"
            )),
        }
    }
}
