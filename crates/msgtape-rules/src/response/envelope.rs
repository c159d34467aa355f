//! Responses as a whole: errors, token counts, and the form that was asked for.

use msgtape_protocol::json::Document;
use msgtape_protocol::{ApiError, Place, Response, Round};

use super::report::{Report, Spot};
use super::{Permitted, fields, framing};
use crate::rule::rules;
use crate::shape::Shape::{self, Integer, Only, Text};
use crate::shape::{Mismatch, object};
use crate::{Finding, Severity};

rules! {
    "Errors and envelopes";

    MALFORMED_ERROR: Error "malformed-error-envelope" {
        summary: "An error response is not in the API's envelope.",
        cause: "A compatible server answers in its own or OpenAI's form. A body that is not JSON is a \
                warning, and so is a 413: a proxy in front of the API writes those.",
        cure: "Send `type: \"error\"`, and an `error` with `type` and `message`.",
        evidence: [Docs("api/errors"), Observed],
        example: ERROR, "'type': 'error', " => "",
    }
    ERROR_TYPE_MISMATCH: Warning "error-type-mismatch" {
        summary: "An error's type does not go with its status.",
        cause: "A gateway changed one of the two. Clients decide by the status whether to retry.",
        cure: "Pass on both unchanged.",
        evidence: [Docs("api/errors"), Sdk],
        example: ERROR, "529" => "500",
    }
    ERROR_AS_SUCCESS: Error "error-with-success-status" {
        summary: "An error envelope is the whole body of a 200.",
        cause: "A gateway sent its status before it had the upstream's. The SDKs take the body for a message.",
        cure: "Pass on the upstream's status.",
        evidence: [Docs("api/errors"), Sdk],
        example: ERROR, "529" => "200",
    }
    WRONG_FORM: Warning "response-form-mismatch" {
        summary: "A stream was asked for and a message came, or the other way round.",
        cause: "The server goes by the `accept` header. Only `stream` in the body selects the form.",
        cure: "Stream exactly when `stream` is true.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: MESSAGE [
            "< 200" => "> POST /v1/messages\n{'model': 'claude-sonnet-5', 'max_tokens': 64, 'messages': [{'role': 'user', 'content': 'Hi'}]}\n< 200"
        ], "64," => "64, 'stream': true,",
    }
    ID_REUSED: Warning "message-id-reused" {
        summary: "Two different responses in a row have the same id.",
        cause: "A gateway gives every message one id. Some clients then merge the turns.",
        cure: "Give each response an id of its own.",
        evidence: [Issue("Accio-Lab/Dressage/issues/39")],
        example: THREAD ["> POST /v1/messages\n{\n  'model': 'claude-sonnet-5', 'max_tokens': 4096,\n  'thread': {'type': 'continue', 'previous_message_id': 'msg_2'},\n  'messages': [{'role': 'user', 'content': 'And tomorrow?'}]\n}\n" => ""],
            "msg_2" => "msg_1",
    }
}

const ENVELOPE: Shape = object! {
    { type: Only(&["error"]), error: object!({ type: Text, message: Text }) }
};

const TOKEN_COUNT: Shape = object! { { input_tokens: Integer } };

/// The first line of a body that has no better place.
const OPENING: Spot = Spot(Place { event: 0, start: 0, end: 0 });

pub(super) fn check_error(response: &Response) -> Vec<Finding> {
    let (mut report, status) = (Report::default(), response.status);
    let Ok(document) = Document::from_bytes(&response.body.bytes) else {
        let text = format_args!("the body of the {status} is not JSON");
        report.add_as(Severity::Warning, &MALFORMED_ERROR, OPENING, None, text);
        return report.findings;
    };
    let severity = if status == 413 { Severity::Warning } else { Severity::Error };
    ENVELOPE.check(document.root(), &mut |mismatch, at| {
        if report.findings.is_empty() && !matches!(mismatch, Mismatch::UnknownField) {
            let text = format!("this is not the API's error envelope: {}", mismatch.describe(at));
            report.add_as(severity, &MALFORMED_ERROR, report.cursor.spot(at), None, text);
        }
    });
    if let Some(at) = document.root().pointer("/error/type").filter(|_| report.findings.is_empty())
        && let Some(name) = at.as_str().filter(|name| !goes_with(name, status))
    {
        let expected = ApiError::type_for_status(status);
        let text = format_args!("status {status} goes with `{expected}`, not `{name}`");
        report.add(&ERROR_TYPE_MISMATCH, report.cursor.spot(at), None, text);
    }
    report.findings
}

/// Where the status has no documented type, any type that is not another status's will do.
fn goes_with(error_type: &str, status: u16) -> bool {
    let expected = ApiError::type_for_status(status);
    let is_documented = ApiError::status_for_type(expected) == Some(status);
    error_type == expected
        || status >= 500 && error_type == "timeout_error"
        || !is_documented
            && ApiError::status_for_type(error_type).is_none_or(|own| own / 100 == status / 100)
}

pub(super) fn check_count(response: &Response) -> Vec<Finding> {
    let mut report = Report::default();
    match Document::from_bytes(&response.body.bytes) {
        Ok(document) => fields::check(&TOKEN_COUNT, document.root(), &mut report),
        Err(error) => {
            let text = format_args!("the body is not valid JSON: {error}");
            report.add(&framing::INVALID_JSON, OPENING, None, text);
        }
    }
    report.findings
}

/// For a response whose status is no failure.
pub(super) fn check_form(response: &Response, asked: &Permitted, round: &Round) -> Vec<Finding> {
    let mut report = Report::default();
    if let Some(error) = round.error.as_ref().filter(|_| !response.is_stream) {
        let status = response.status;
        let text =
            format_args!("the body is an `{}`, but the status is {status}", error.error_type);
        report.add(&ERROR_AS_SUCCESS, OPENING, None, text);
    } else if round.complete && asked.stream == Some(!response.is_stream) {
        let text = match response.is_stream {
            true => "the response is a stream, but the request did not ask for one",
            false => "the request asked for a stream, but the response is one message",
        };
        report.add(&WRONG_FORM, OPENING, None, text);
    }
    report.findings
}
