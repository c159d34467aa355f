//! Sends a response at a pace.

use std::str::FromStr;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use msgtape_protocol::Ending;
use msgtape_replay::{Pace, Playback};

use crate::server::{Body, Chunk, Response};

/// The response that sends a playback, once the wait for its headers is over.
pub fn play(playback: &Playback, pace: Pace) -> Response {
    let recorded = &*playback.response;
    let mut response = Response::new(recorded.status, body(playback, pace));
    for (name, value) in recorded.headers.iter() {
        if let (Ok(name), Ok(value)) = (HeaderName::from_str(name), value.parse()) {
            response.headers.insert(name, value);
        }
    }
    if let Ok(content_type) = HeaderValue::from_str(recorded.content_type()) {
        response.headers.insert(CONTENT_TYPE, content_type);
    }
    response
}

fn body(playback: &Playback, pace: Pace) -> Body {
    let (body, ending) = (playback.response.body.bytes.clone(), playback.response.ending);
    let pauses = pauses(playback, pace);
    let is_plain = pauses == [(0, Duration::ZERO)] && playback.chunk_bytes.is_none();
    if is_plain && !playback.response.is_stream && ending == Ending::Complete {
        return Body::whole(body);
    }
    let chunk_bytes = playback.chunk_bytes.unwrap_or(usize::MAX);
    let chunks = (0..pauses.len()).flat_map(move |nth| {
        let (start, delay) = pauses[nth];
        let end = pauses.get(nth + 1).map_or(body.len(), |(next, _)| *next);
        Chunk::after(delay, body.slice(start..end)).split(chunk_bytes)
    });
    Body::script(chunks, ending)
}

/// Where each piece of the body starts, and the silence before it.
fn pauses(playback: &Playback, pace: Pace) -> Vec<(usize, Duration)> {
    let mut pauses = vec![(0, Duration::ZERO)];
    if pace != Pace::Instant {
        let (mut start, mut now) = (0, playback.response.headers_at);
        for chunk in playback.response.delivery().iter() {
            pauses.push((start, pace.scale(chunk.at.saturating_sub(now))));
            (start, now) = (chunk.end.min(playback.response.body.bytes.len()), now.max(chunk.at));
        }
    }
    pauses.extend(&playback.stalls);
    pauses.sort_by_key(|(start, _)| *start);
    pauses
}
