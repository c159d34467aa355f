//! Streams a reply, or does not, as its request asks.

use msgtape_protocol::{ApiError, BlockKind, Ending, Reply, Response, StreamWriter};

/// Characters in each delta of a reply that was not recorded as a stream.
const DELTA_CHARS: usize = 24;

/// The same reply in the other form, or `None` if it is no message or has that form already.
pub(crate) fn converted(response: &Response, as_stream: bool) -> Option<Response> {
    if response.is_stream == as_stream || response.status != 200 {
        return None;
    }
    let Reply { message, round, .. } = response.reply();
    if let Some(error) = round.error.as_ref().filter(|_| !as_stream) {
        return Some(Response::error(
            ApiError::status_for_type(&error.error_type).unwrap_or(500),
            error,
        ));
    }
    if as_stream && !round.complete {
        return None;
    }
    let mut converted = with_message(response, &message, as_stream);
    if round.stop_reason.is_none() && !as_stream {
        // Only a broken connection can tell this client that the message is not whole.
        converted.body.bytes.truncate(converted.body.bytes.len() - 1);
        converted.ending =
            if round.ending == Ending::Complete { Ending::ClosedEarly } else { round.ending };
    }
    Some(converted)
}

/// The response with another message as its body.
pub(crate) fn with_message(
    response: &Response,
    message: &msgtape_protocol::Message,
    as_stream: bool,
) -> Response {
    let body = match as_stream {
        true => StreamWriter::default().stream_of(message, delta_chars(message)),
        false => message.to_json(),
    };
    let mut headers = response.headers.clone();
    headers.remove("content-type");
    Response {
        headers,
        body: body.into(),
        is_stream: as_stream,
        headers_at: response.headers_at,
        ..Response::default()
    }
}

/// A short text still comes in two deltas, so that a fault can fall inside it.
fn delta_chars(message: &msgtape_protocol::Message) -> usize {
    let first = message.blocks(BlockKind::Text).find_map(|block| block.prose());
    first.map_or(DELTA_CHARS, |text| text.chars().count().div_ceil(2).clamp(1, DELTA_CHARS))
}
