//! The body as JSON, and the shape of its fields.

use msgtape_protocol::json::{Document, Json, Kind};
use msgtape_protocol::limits;
use msgtape_protocol::platform::Platform;

use super::{Report, Role, View, schema};
use crate::rule::rules;
use crate::shape::Mismatch;
use crate::{Body, Endpoint, Finding, Location, Rule};

rules! {
    "Request fields";

    REQUEST_TOO_LARGE: Error "request-too-large" {
        summary: "The body is over the API's limit of 128 MB.",
        cause: "Images and documents are sent inline, and again with every turn.",
        cure: "Upload them as files, or drop old ones from the history.",
        evidence: [Docs("api/errors")],
        refusal: 413 "Request exceeds the maximum size",
        example: CHAT, "When is high tide?" => "<128 MB>",
    }
    REQUEST_NOT_JSON: Error "request-not-json" {
        summary: "The body is not valid JSON.",
        cause: "It was put together from strings, or cut off in transit.",
        cure: "Write it with a JSON library.",
        evidence: [Observed],
        refusal: 400 "The request body is not valid JSON: {cause}",
        example: CHAT, "tide?'}" => "tide?'},",
    }
    LONE_SURROGATE: Error "lone-surrogate" {
        summary: "A string holds half of a surrogate pair.",
        cause: "Text was cut by UTF-16 length, in the middle of an emoji.",
        cure: "Cut text at character boundaries.",
        evidence: [Issue("anthropics/claude-code/issues/9911")],
        refusal: 400 "The request body is not valid JSON: no low surrogate in string",
        example: CHAT ["tide?" => r"tide? \ud83c\udf0a"], r"\udf0a" => "",
    }
    MISSING_FIELD: Error "missing-field" {
        summary: "A required field is absent.",
        cause: "A layer that converts between providers left out what it has no place for.",
        cure: "Send the field that the finding names.",
        evidence: [Sdk, Observed],
        refusal: 400 "{object}.{field}: Field required",
        example: CHAT, "  'max_tokens': 4096,\n" => "",
    }
    WRONG_TYPE: Error "wrong-type" {
        summary: "A field has the wrong JSON type.",
        cause: "Common ones are tool input sent as a string, an integer written as `16.0`, and null \
                for `system` or `tools`.",
        cure: "Send the type that the finding names, and leave out a field that has no value.",
        evidence: [Sdk, Observed],
        refusal: 400 "{path}: Input should be a valid {type}",
        example: TOOL_LOOP, "'input': {}" => "'input': '{}'",
    }
    MALFORMED_MESSAGE: Error "malformed-message" {
        summary: "An item of `messages` is not an object.",
        cause: "A bare string or a nested list was appended to the history.",
        cure: "Wrap it in an object with `role` and `content`.",
        evidence: [Observed],
        refusal: 400 "{message}: Input does not match the expected shape.",
        example: CHAT, "{'role': 'user', 'content': 'When is high tide?'}" => "'When is high tide?'",
    }
    INVALID_VALUE: Error "invalid-value" {
        summary: "A field has a value outside a closed set.",
        cause: "It is usually a role, a block type or a tool type from OpenAI's API, a stream's \
                delta that was kept as a block, or a media type that is not taken.",
        cure: "Convert it to this API's form.",
        evidence: [Sdk, Observed],
        refusal: 400 "{path}: Input should be {values}",
        example: CHAT, "'user'" => "'tool'",
    }
    FORBIDDEN_FIELD: Error "forbidden-field" {
        summary: "A field is sent where the API is known to reject it.",
        cause: "A whole response went into the history, with its `id` and `usage`. Other cases are \
                `cache_control` on thinking, `max_tokens` when counting tokens, and OpenAI's parameters.",
        cure: "Remove the field. Of a response, send back only `role` and `content`.",
        evidence: [Observed],
        refusal: 400 "{path}: Extra inputs are not permitted",
        example: TOOL_LOOP, "{'role': 'assistant'" => "{'id': 'msg_1', 'role': 'assistant'",
    }
    UNKNOWN_FIELD: Warning "unknown-field" {
        summary: "A field is not one that this version knows.",
        cause: "It is misspelt, private to the client, or newer than msgtape. The API rejects every \
                field that it does not know.",
        cure: "Correct or remove it. If it is a new feature, allow this rule.",
        evidence: [Observed],
        refusal: 400 "{path}: Extra inputs are not permitted",
        example: CHAT ["4096," => "4096, 'temperature': 1,"], "temperature" => "temprature",
    }
    UNKNOWN_VALUE: Warning "unknown-value" {
        summary: "A type or an option is not one that this version knows.",
        cause: "It is misspelt, from another provider, or newer than msgtape.",
        cure: "Correct it. If it is a new feature, allow this rule.",
        evidence: [Sdk, Observed],
        refusal: 400 "{path}: Input tag {value} found using 'type' does not match any of the expected tags",
        example: TOOL_LOOP, "'auto'" => "'automatic'",
    }
    WRONG_LENGTH: Error "string-length-out-of-range" {
        summary: "A name is empty or too long.",
        cause: "A model wrote a call with no name, or with its arguments in the name, and the call \
                was kept in the history. A name there may have 200 characters.",
        cure: "Replace the name, or leave out the call and its result.",
        evidence: [Observed, Issue("earendil-works/pi/pull/1643")],
        refusal: 400 "{path}: String should have at least 1 character",
        example: TOOL_LOOP, "'name': 'get_tide'" => "'name': ''",
    }
}

pub(super) fn parse(body: &[u8]) -> Result<Document<'_>, Box<Finding>> {
    let finding = |rule: &'static Rule, at: usize, text: String| {
        let place = Location::new(Body::Request, at..at, "");
        Box::new(Finding::new(rule, rule.severity, place, text).refused())
    };
    if body.len() > limits::REQUEST_BYTES {
        let text = format!("the body has {} bytes, over the limit of 128 MB", body.len());
        return Err(finding(&REQUEST_TOO_LARGE, 0, text));
    }
    Document::from_bytes(body).map_err(|error| {
        let text = format!("the body is not valid JSON: {}", error.cause);
        let mut finding = finding(&REQUEST_NOT_JSON, error.offset, text);
        finding.fill("{cause}", error);
        finding
    })
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    if let Some(string) = request.root.walk().find(|value| value.has_unpaired_surrogate()) {
        report.add(&LONE_SURROGATE, string, "the string holds half of a surrogate pair");
    }
    let shape = match request.context.endpoint {
        // Bedrock counts the tokens of a whole request.
        Endpoint::CountTokens
            if request.root.get("max_tokens").is_some()
                && request.context.platform() == Platform::Bedrock =>
        {
            schema::MESSAGES
        }
        Endpoint::CountTokens => schema::COUNT_TOKENS,
        _ => schema::MESSAGES,
    };
    shape.check(request.root, &mut |mismatch, value| add(mismatch, value, report));
    for message in &request.messages {
        let foreign_role = message
            .json
            .get("role")
            .filter(|role| !role.is_str("user") && !role.is_str("assistant"));
        let shape = match (message.json.kind(), message.role) {
            (Kind::Object, Role::System) => schema::SYSTEM_MESSAGE,
            (Kind::Object, _) => {
                // Another API's message has other fields too, which are no further faults.
                if let Some(role) = foreign_role {
                    schema::ROLE.check(role, &mut |mismatch, value| add(mismatch, value, report));
                    continue;
                }
                schema::MESSAGE
            }
            (kind, _) => {
                let text =
                    format_args!("expected an object with `role` and `content`, found {kind}");
                report.add(&MALFORMED_MESSAGE, message.json, text);
                continue;
            }
        };
        shape.check(message.json, &mut |mismatch, value| add(mismatch, value, report));
    }
}

#[cold]
fn add(mismatch: Mismatch, value: Json<'_>, report: &mut Report<'_>) {
    let text = match mismatch {
        Mismatch::Missing("signature") => "the thinking block has no `signature`".into(),
        _ => mismatch.describe(value),
    };
    let quoted = format!("'{}'", value.as_str().unwrap_or_default());
    match mismatch {
        Mismatch::Missing("signature") => {
            report.add(&super::thinking_blocks::SIGNATURE_MISSING, value, text)
        }
        Mismatch::Missing(field) => report.add(&MISSING_FIELD, value, text).fill("{field}", field),
        Mismatch::WrongType("object") => {
            report.add(&WRONG_TYPE, value, text).api_text("{path}: Input should be an object")
        }
        Mismatch::WrongType(name) => report.add(&WRONG_TYPE, value, text).fill("{type}", name),
        Mismatch::WrongLength(_) if value.is_str("") => report.add(&WRONG_LENGTH, value, text),
        Mismatch::WrongLength(most) => report
            .add(&WRONG_LENGTH, value, text)
            .api_text("{path}: String should have at most {most} characters")
            .fill("{most}", most),
        Mismatch::UnknownField => report.add(&UNKNOWN_FIELD, value, text),
        Mismatch::ForbiddenField => report.add(&FORBIDDEN_FIELD, value, text),
        Mismatch::UnknownValue => report.add(&UNKNOWN_VALUE, value, text).fill("{value}", quoted),
        Mismatch::InvalidValue([]) => report
            .add(&INVALID_VALUE, value, text)
            .api_text(UNKNOWN_VALUE.refusal.map_or("", |(_, text)| text))
            .fill("{value}", quoted),
        Mismatch::InvalidValue(names) => report
            .add(&INVALID_VALUE, value, text)
            .fill("{values}", format_args!("'{}'", names.join("' or '"))),
    };
}
