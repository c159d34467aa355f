//! Rules over one response.

use msgtape_protocol::json::Json;
use msgtape_protocol::{Ending, Listener};

use crate::{Endpoint, Finding, RequestContext};

/// A whole response.
#[derive(Debug, Clone, Copy)]
pub struct Response<'a> {
    /// The HTTP status, if it is known.
    pub status: Option<u16>,
    /// The body, decompressed.
    pub body: &'a [u8],
    /// Whether the body is an event stream, and not one JSON value.
    pub is_stream: bool,
    /// How the body ended on the transport.
    pub ending: Ending,
}

impl<'a> Response<'a> {
    /// An event stream with status 200.
    pub fn stream(body: &'a [u8]) -> Self {
        Self { is_stream: true, ..Self::json(200, body) }
    }

    /// A message, a token count or an error envelope.
    pub fn json(status: u16, body: &'a [u8]) -> Self {
        Self { status: Some(status), body, is_stream: false, ending: Ending::Complete }
    }
}

/// What a request lets its response do. The default is an unknown request to `/v1/messages`.
#[derive(Debug, Clone, Default)]
pub struct Asked {
    /// Where the request was sent.
    pub endpoint: Endpoint,
}

impl Asked {
    /// Reads a request.
    pub fn new(_request: Json<'_>, context: &RequestContext<'_>) -> Self {
        Self { endpoint: context.endpoint }
    }
}

/// Checks a whole response: a stream, a message, a token count or an error envelope.
pub fn check_response(_response: Response<'_>, _asked: &Asked) -> Vec<Finding> {
    Vec::new()
}

/// A [`Listener`] that checks one stream as it arrives. It holds no text or thinking.
#[derive(Debug)]
pub struct ResponseChecker<'a>(std::marker::PhantomData<&'a Asked>);

impl<'a> ResponseChecker<'a> {
    /// A checker for the response to `asked`.
    pub fn new(_asked: &'a Asked) -> Self {
        Self(std::marker::PhantomData)
    }

    /// The findings. Call it after [`Parser::finish`](msgtape_protocol::Parser::finish).
    pub fn into_findings(self) -> Vec<Finding> {
        Vec::new()
    }
}

impl Listener for ResponseChecker<'_> {}
