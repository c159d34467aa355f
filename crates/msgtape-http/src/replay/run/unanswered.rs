//! Replays a call that the recorder saw get no response, as when its client timed out.

use std::time::Duration;

use msgtape_protocol::ApiError;
use msgtape_tape::{Origin, Response, Tape};

/// Gives each such call a response that stands for the silence. In any other tape than a recording,
/// a request without a response is just incomplete.
pub(super) fn fill_in(tape: &mut Tape) {
    if tape.manifest.origin != Some(Origin::Recorded) {
        return;
    }
    for exchange in tape.exchanges.iter_mut().filter(|exchange| exchange.response.is_none()) {
        let error = ApiError::for_status(502, "msgtape: this call got no response when recorded");
        let response = Response::json(502, error.to_envelope().to_string());
        exchange.response = Some(Response { headers_at: Duration::MAX, ..response });
    }
}

/// Whether the response is one of those, and so is due only if the client does not give up.
pub(super) fn is_silence(response: &Response) -> bool {
    response.headers_at == Duration::MAX
}
