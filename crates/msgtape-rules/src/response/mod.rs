//! Rules over one response.

mod asked;
pub(crate) mod blocks;
mod checker;
pub(crate) mod envelope;
pub(crate) mod fields;
pub(crate) mod framing;
pub(crate) mod grammar;
pub(crate) mod outcome;
mod report;

use msgtape_protocol::json::Document;
use msgtape_protocol::{Ending, Listener, Parser, Round};

use crate::path::Path;
use crate::{Endpoint, Finding};
pub use asked::Asked;
pub use checker::ResponseChecker;
pub(crate) use fields::ADVICE;
pub(crate) use report::{Cursor, Spot};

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

/// Checks a whole response: a stream, a message, a token count or an error envelope.
pub fn check_response(response: Response<'_>, asked: &Asked) -> Vec<Finding> {
    check_with(response, asked, &mut ())
}

/// Checks a response, and lets `listener` hear the same pass of the parser.
pub(crate) fn check_with(
    response: Response<'_>,
    asked: &Asked,
    listener: &mut impl Listener,
) -> Vec<Finding> {
    let mut findings = if response.is_failure() {
        envelope::check_error(response)
    } else if asked.endpoint == Endpoint::Messages {
        let mut checker = ResponseChecker::new(asked);
        let round = response.parse(&mut (&mut checker, listener));
        let mut findings = checker.into_findings();
        findings.extend(envelope::check_form(response, asked, &round));
        findings
    } else if asked.endpoint == Endpoint::CountTokens {
        envelope::check_count(response)
    } else {
        Vec::new()
    };
    if !response.is_stream
        && !findings.is_empty()
        && let Ok(document) = Document::from_bytes(response.body)
    {
        for place in
            findings.iter_mut().flat_map(|it| [Some(&mut it.at), it.earlier.as_mut()]).flatten()
        {
            place.label = Path::to(&place.span, document.root()).plain();
        }
    }
    findings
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

    pub(crate) fn is_failure(&self) -> bool {
        self.status.is_some_and(|status| status >= 300)
    }

    pub(crate) fn parse(&self, listener: &mut impl Listener) -> Round {
        let mut parser = Parser::new();
        if self.is_stream {
            parser.feed(self.body, listener);
        } else {
            parser.feed_message(self.body, listener);
        }
        parser.finish(self.ending, listener)
    }
}
