//! Checks of the HTTP response of a server or a gateway.

use msgtape_protocol::Response;
use msgtape_protocol::json::Document;
use msgtape_protocol::sse::Decoder;
use msgtape_protocol::{ApiError, Ending};
use msgtape_rules::{self as rules, Finding, Permitted, RequestContext, Severity};

use super::upstream::body_of;
use super::{Judgement, Miss, Trial, require};
use crate::Mismatch;

impl<'a> Trial<'a> {
    pub(super) fn response(self) -> Result<&'a Response, Miss> {
        let none = || Mismatch::new("the call", "a response", self.seen.summary()).into();
        self.seen.response.as_ref().ok_or_else(none)
    }

    pub(super) fn has_status(self, least: u16, most: u16) -> Judgement {
        let response = self.response()?;
        let observed = match response.status {
            status if (least..=most).contains(&status) => return Ok(()),
            200 => "200".into(),
            other => format!("{other} {}", text_of(response)),
        };
        let expected = if least == most { least.to_string() } else { format!("{least} to {most}") };
        // One status stands for many faults, which the error's words tell apart.
        let words = observed.replace(|letter: char| letter.is_ascii_digit(), "");
        let symptom = format!("status {expected} is {} {words}", response.status);
        Err(Mismatch::new("status", expected, observed).with_symptom(symptom).into())
    }

    pub(super) fn in_envelope(self) -> Judgement {
        self.has_status(400, 599)?;
        let response = self.response()?;
        error_in(response).map(drop).ok_or_else(|| foreign_envelope(response, "…"))
    }

    pub(super) fn well_formed_error(self) -> Judgement {
        let (mut after_error, mut fault) = (false, None);
        let response = self.response()?;
        let _ = Decoder::default().feed(&response.body.bytes, |frame| {
            let data = String::from_utf8_lossy(frame.data.unwrap_or_default());
            let event = Document::parse(&data).ok();
            let text = |pointer| event.as_ref()?.root().pointer(pointer)?.as_str();
            if frame.name == Some(b"error") || text("/type").as_deref() == Some("error") {
                after_error = true;
                if frame.name != Some(b"error") || text("/error/type").is_none() {
                    fault = Some(format!("the error event is {data}"));
                }
            } else if let Some(reason) = text("/delta/stop_reason").filter(|_| after_error) {
                let error = fault.take().unwrap_or("there is an error event".into());
                fault = Some(format!("{error}, and stop reason {reason} follows it"));
            }
        });
        let expected =
            r#"a last event, named error, with {"type":"error","error":{"type":…,"message":…}}"#;
        require(fault.is_none(), "the stream's error", expected, fault.unwrap_or_default())
    }

    pub(super) fn same_error(self) -> Judgement {
        let expected = error_in(self.served()?).map(|error| error.error_type).unwrap_or_default();
        let response = self.response()?;
        match error_in(response) {
            Some(error) if error.error_type == expected => Ok(()),
            Some(error) => {
                // A type that follows from a wrong status is no second fault.
                let status = self.served()?.status;
                self.has_status(status, status)
                    .or_else(|miss| if status == 200 { Ok(()) } else { Err(miss) })?;
                require(false, "error.type", expected, error.error_type)
            }
            None if response.status == 200 => require(false, "the error", expected, "no error"),
            None => Err(foreign_envelope(response, &expected)),
        }
    }

    pub(super) fn same_header(self, name: &str) -> Judgement {
        let expected = self.served()?.headers.get(name).unwrap_or_default();
        let observed = self.response()?.headers.get(name).unwrap_or("nothing");
        require(expected == observed, format!("response header {name}"), expected, observed)
    }

    pub(super) fn has_header(self, name: &str) -> Judgement {
        let holds = self.response()?.headers.get(name).is_some();
        require(holds, format!("response header {name}"), "a value", "nothing")
    }

    pub(super) fn media_type(self) -> Judgement {
        let expected = if self.step.stream { "text/event-stream" } else { "application/json" };
        let observed = self.response()?.headers.get("content-type").unwrap_or("nothing");
        let holds = observed.to_ascii_lowercase().starts_with(expected);
        require(holds, "response header content-type", expected, observed)
    }

    pub(super) fn signals_failure(self) -> Judgement {
        let is_silent = self.seen.response.as_ref().is_some_and(|response| {
            (response.status, response.ending, error_in(response)) == (200, Ending::Complete, None)
        });
        let expected = "an error event or a broken connection";
        require(!is_silent, "the end of the response", expected, "a clean end")
    }

    pub(super) fn no_warnings(self) -> Judgement {
        self.no_finding(|finding| finding.severity == Severity::Warning)
    }

    pub(super) fn no_finding(self, counts: impl Fn(&Finding) -> bool) -> Judgement {
        let (request, response) = (&self.seen.asked, self.response()?);
        let context = RequestContext::live(request);
        let body = Document::from_bytes(body_of(request));
        let asked = body.map(|body| Permitted::new(body.root(), &context)).unwrap_or_default();
        let findings = rules::check_response(response, &asked);
        let found: Vec<_> = findings.into_iter().filter(counts).collect();
        let Some(first) = found.first() else { return Ok(()) };
        let all: Vec<_> = found.iter().map(Finding::to_string).collect();
        let symptom = all[0].replace(|letter: char| letter.is_ascii_digit(), "");
        let expected = format!("no break of the rule {}", first.rule.id);
        Err(Mismatch::new("the response", expected, all.join("; ")).with_symptom(symptom).into())
    }

    pub(super) fn envelope(self) -> Judgement {
        let response = self.response()?;
        if response.status == 200 {
            return Err(Miss::Inconclusive("the server accepted the request".into()));
        }
        let expected = ApiError::type_for_status(response.status);
        let error = error_in(response).filter(|error| !error.message.is_empty());
        // The status may be wrong too, so no type follows from it for an envelope that is missing.
        let given = error.ok_or_else(|| foreign_envelope(response, "…"))?.error_type;
        require(
            given == expected,
            format!("error.type of the {}", response.status),
            expected,
            given,
        )
    }

    pub(super) fn keeps_alive(self) -> Judgement {
        let headers = &self.response()?.headers;
        let connection = headers.get("connection").unwrap_or_default().to_ascii_lowercase();
        let promise = match headers.get("keep-alive") {
            _ if connection.contains("close") => return Ok(()),
            Some(terms) => format!("keep-alive: {terms}"),
            None if connection.contains("keep-alive") => format!("connection: {connection}"),
            None => return Ok(()),
        };
        let untried = || Miss::Inconclusive("a connection is reused only over plain HTTP".into());
        require(
            self.seen.reusable.ok_or_else(untried)?,
            "the same request twice on one connection, which is not on the tape",
            "two answers",
            format!("one answer, and then a closed connection, in spite of the header {promise}"),
        )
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

fn foreign_envelope(response: &Response, error_type: &str) -> Miss {
    let expected = format!(r#"{{"type":"error","error":{{"type":"{error_type}","message":…}}}}"#);
    let at = format!("the body of the {}", response.status);
    Mismatch::new(at, expected, text_of(response)).with_symptom("foreign envelope").into()
}

fn text_of(response: &Response) -> String {
    String::from_utf8_lossy(&response.body.bytes).trim().into()
}
