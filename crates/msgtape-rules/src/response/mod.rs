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
use msgtape_protocol::{Listener, Response};

use crate::path::Path;
use crate::{Endpoint, Finding};
pub use asked::Permitted;
pub use checker::ResponseChecker;
pub(crate) use fields::ADVICE;
pub(crate) use report::{Cursor, Spot};

/// Checks a whole response: a stream, a message, a token count or an error envelope.
pub fn check_response(response: &Response, asked: &Permitted) -> Vec<Finding> {
    check_with(response, asked, &mut ())
}

/// Checks a response, and lets `listener` hear the same pass of the parser.
pub(crate) fn check_with(
    response: &Response,
    asked: &Permitted,
    listener: &mut impl Listener,
) -> Vec<Finding> {
    let mut findings = if is_failure(response) {
        // Each platform has errors and statuses of its own.
        if asked.platform.is_first_party() { envelope::check_error(response) } else { Vec::new() }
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
        && let Ok(document) = Document::from_bytes(&response.body.bytes)
    {
        for place in
            findings.iter_mut().flat_map(|it| [Some(&mut it.at), it.earlier.as_mut()]).flatten()
        {
            place.label = Path::to(&place.span, document.root()).plain();
        }
    }
    findings
}

pub(crate) fn is_failure(response: &Response) -> bool {
    response.status >= 300
}
