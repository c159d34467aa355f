//! Checks of the HTTP response of a server or a gateway.

use msgtape_protocol::json::Document;
use msgtape_protocol::{ApiError, Ending};
use msgtape_rules::{self as rules, Asked, Finding, RequestContext, Severity};
use msgtape_tape::Response;

use super::upstream::body_of;
use super::{Miss, Trial, Verdict, require};
use crate::Mismatch;

impl<'a> Trial<'a> {
    pub(super) fn response(self) -> Result<&'a Response, Miss> {
        let none = || Mismatch::new("the call", "a response", self.describe_answer()).into();
        self.seen.response.as_ref().ok_or_else(none)
    }

    pub(super) fn has_status(self, status: u16) -> Verdict {
        let response = self.response()?;
        let observed = match response.status {
            200 => "200".into(),
            other => format!("{other} {}", text_of(response)),
        };
        require(response.status == status, "status", status.to_string(), observed)
    }

    pub(super) fn same_error(self) -> Verdict {
        let expected = error_in(self.served()?).map(|error| error.error_type).unwrap_or_default();
        let response = self.response()?;
        match error_in(response) {
            Some(error) => {
                require(error.error_type == expected, "error.type", expected, error.error_type)
            }
            None if response.status == 200 => require(false, "the error", expected, "no error"),
            None => require(false, "the error", "the API's envelope", text_of(response)),
        }
    }

    pub(super) fn same_header(self, name: &str) -> Verdict {
        let expected = self.served()?.headers.get(name).unwrap_or_default();
        let observed = self.response()?.headers.get(name).unwrap_or("nothing");
        require(expected == observed, format!("response header {name}"), expected, observed)
    }

    pub(super) fn has_header(self, name: &str) -> Verdict {
        let holds = self.response()?.headers.get(name).is_some();
        require(holds, format!("response header {name}"), "a value", "nothing")
    }

    pub(super) fn media_type(self) -> Verdict {
        let expected = if self.step.stream { "text/event-stream" } else { "application/json" };
        let observed = self.response()?.headers.get("content-type").unwrap_or("nothing");
        let holds = observed.to_ascii_lowercase().starts_with(expected);
        require(holds, "response header content-type", expected, observed)
    }

    pub(super) fn signals_failure(self) -> Verdict {
        let is_silent = self.seen.response.as_ref().is_some_and(|response| {
            (response.status, response.ending, error_in(response)) == (200, Ending::Complete, None)
        });
        let expected = "an error event or a broken connection";
        require(!is_silent, "the end of the response", expected, "a clean end")
    }

    pub(super) fn no_warnings(self) -> Verdict {
        self.no_finding(|finding| finding.severity == Severity::Warning)
    }

    pub(super) fn no_finding(self, counts: impl Fn(&Finding) -> bool) -> Verdict {
        let (request, response) = (&self.seen.asked, self.response()?);
        let context = RequestContext::live(request);
        let body = Document::from_bytes(body_of(request));
        let asked = body.map(|body| Asked::new(body.root(), &context)).unwrap_or_default();
        let findings = rules::check_response(response, &asked);
        let found: Vec<_> =
            findings.into_iter().filter(counts).map(|one| one.to_string()).collect();
        require(found.is_empty(), "the response", "no finding", found.join("; "))
    }

    pub(super) fn envelope(self) -> Verdict {
        let response = self.response()?;
        if response.status == 200 {
            return Err(Miss::Inconclusive("the server accepted the request".into()));
        }
        let expected = ApiError::type_for_status(response.status);
        let holds = error_in(response)
            .is_some_and(|error| error.error_type == expected && !error.message.is_empty());
        let expected = format!(r#"{{"type":"error","error":{{"type":"{expected}","message":…}}}}"#);
        require(holds, format!("the body of the {}", response.status), expected, text_of(response))
    }

    pub(super) fn keeps_alive(self) -> Verdict {
        let headers = &self.response()?.headers;
        let connection = headers.get("connection").unwrap_or_default().to_ascii_lowercase();
        let advertised = headers.get("keep-alive").is_some() || connection.contains("keep-alive");
        match self.seen.reusable {
            _ if !advertised || connection.contains("close") => Ok(()),
            None => Err(Miss::Inconclusive("a connection is reused only over plain HTTP".into())),
            Some(reusable) => require(
                reusable,
                "a connection advertised as keep-alive",
                "an answer to a second request",
                "it was closed",
            ),
        }
    }
}

/// The error of an `error` event, or of an error response that is in the API's envelope.
fn error_in(response: &Response) -> Option<ApiError> {
    if response.status == 200 {
        return response.reply().round.error;
    }
    let body = Document::from_bytes(&response.body.bytes).ok()?;
    ApiError::from_envelope(Some(body.root()).filter(|root| root.is_type("error"))?)
}

fn text_of(response: &Response) -> String {
    String::from_utf8_lossy(&response.body.bytes).trim().into()
}
