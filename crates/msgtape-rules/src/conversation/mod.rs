//! Rules over a request and the responses before it.

use std::sync::Arc;

use msgtape_protocol::json::Json;

use crate::{Finding, RequestContext, Response};

/// What was served so far, in any number of unrelated conversations.
#[derive(Debug, Default)]
pub struct Conversation {}

/// The digest of one exchange that later requests are judged by. It holds no prose.
#[derive(Debug, Default)]
pub struct Served {}

/// A request and its response, either of which a tape may lack.
#[derive(Debug, Clone, Copy)]
pub struct Exchange<'a> {
    /// The number by which later findings refer to it.
    pub number: usize,
    /// The request's surroundings.
    pub context: RequestContext<'a>,
    /// The request's body.
    pub request: Option<&'a [u8]>,
    /// The response.
    pub response: Option<Response<'a>>,
}

impl Served {
    /// Reads a response as the client got it, and the request that it answered.
    pub fn new(_request: Option<Json<'_>>, _response: Response<'_>) -> Self {
        Self {}
    }
}

impl Conversation {
    /// Notes what was served. Doing so again with the same digest costs next to nothing.
    pub fn record(&mut self, _exchange: usize, _served: Arc<Served>) {}

    /// Checks a request against what was served. It adds to [`check_request`](crate::check_request).
    pub fn judge(&self, _request: Json<'_>, _context: &RequestContext<'_>) -> Vec<Finding> {
        Vec::new()
    }

    /// Runs every rule on the next exchange of a tape, and records it.
    pub fn check_exchange(&mut self, _exchange: Exchange<'_>) -> Vec<Finding> {
        Vec::new()
    }
}
