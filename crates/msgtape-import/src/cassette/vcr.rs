//! The VCR family: VCR.py, Ruby VCR and go-vcr, whose layouts differ in little but names.

use std::borrow::Cow;

use msgtape_protocol::json::{Json, Kind, compact};
use msgtape_protocol::yaml::BINARY;

use super::compression::base64;
use super::{Call, Payload};
use msgtape_tape::Headers;

pub fn interactions(root: Json<'_>) -> Result<Json<'_>, String> {
    let list = first_of(root, &["interactions", "http_interactions"]).unwrap_or(root);
    if list.kind() == Kind::Array {
        Ok(list)
    } else {
        Err("not a cassette: it has no list of interactions".into())
    }
}

pub fn call(interaction: Json<'_>) -> Result<Call, String> {
    let request = interaction.get("request").ok_or("it has no request")?;
    let text = |keys| first_of(request, keys).and_then(Json::as_str).map(Cow::into_owned);
    let response = interaction.non_null("response").map(|response| {
        Ok::<_, String>((status(response).ok_or("its response has no status")?, payload(response)))
    });
    Ok(Call {
        // Ruby may write the method as a symbol.
        method: text(&["method"])
            .ok_or("its request has no method")?
            .trim_start_matches(':')
            .into(),
        url: text(&["uri", "url"]).ok_or("its request has no uri")?,
        request: payload(request),
        response: response.transpose()?.filter(|(status, _)| (200..1000).contains(status)),
    })
}

fn status(response: Json<'_>) -> Option<u16> {
    let code = response
        .pointer("/status/code")
        .or(first_of(response, &["code", "status_code", "status"]))?;
    scalar(code).split_whitespace().next()?.parse().ok()
}

fn payload(message: Json<'_>) -> Payload {
    let mut headers = Headers::default();
    for (name, values) in message.get("headers").into_iter().flat_map(Json::fields) {
        let single = (values.kind() != Kind::Array).then_some(values);
        values.items().chain(single).for_each(|value| headers.append(&name, &scalar(value)));
    }
    let body = match message.non_null("parsed_body") {
        Some(parsed) if parsed.kind() != Kind::String => Ok(compact(parsed).into_bytes()),
        text => text.or(first_of(message, &["body", "content"])).map_or(Ok(Vec::new()), bytes),
    };
    Payload { headers, body }
}

fn bytes(body: Json<'_>) -> Result<Vec<u8>, String> {
    if let Some(encoded) = first_of(body, &[BINARY, "base64_string"]).and_then(Json::as_str) {
        return base64(&encoded);
    }
    match (body.kind(), body.get("string")) {
        (_, Some(inner)) => bytes(inner),
        (Kind::Null, _) => Ok(Vec::new()),
        (Kind::String, _) => Ok(body.as_str().unwrap_or_default().into_owned().into_bytes()),
        // How Python pickles a `bytearray`.
        (Kind::Array, _) if body.items().nth(1).is_some_and(|it| it.is_str("latin-1")) => {
            let text = body.items().next().and_then(Json::as_str).unwrap_or_default();
            Ok(text.chars().map(|character| character as u8).collect())
        }
        // The chunks of a body that was sent from an iterator.
        (Kind::Array, _) => Ok(body.items().map(bytes).collect::<Result<Vec<_>, _>>()?.concat()),
        (Kind::Object, _) if body.fields().all(|(key, _)| key == "encoding") => Ok(Vec::new()),
        (Kind::Object, _) if body.fields().all(|(key, _)| key == "args" || key == "state") => {
            python_object(body)
        }
        // With aiohttp, VCR.py keeps the object that was passed as `json=`.
        _ => Ok(compact(body).into_bytes()),
    }
}

/// VCR.py stores a body that was a file or an iterator as that object. A `BytesIO` or `StringIO`
/// has its content first in its state, and an iterator has its list as its first argument.
fn python_object(object: Json<'_>) -> Result<Vec<u8>, String> {
    let content = object.pointer("/state/0").or(object.pointer("/args/0"));
    bytes(content.ok_or("a body is a Python object that does not hold its content")?)
}

fn scalar(value: Json<'_>) -> Cow<'_, str> {
    let other = || String::from_utf8_lossy(&bytes(value).unwrap_or_default()).into_owned().into();
    value.as_str().unwrap_or_else(other)
}

fn first_of<'a>(object: Json<'a>, keys: &[&str]) -> Option<Json<'a>> {
    keys.iter().find_map(|key| object.non_null(key))
}
