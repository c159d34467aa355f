//! HTTP Archives, as browsers, proxies and Polly.js write them.

use msgtape_protocol::json::{Document, Json, Kind};

use super::compression::base64;
use super::{Call, Payload};

pub fn call(entry: Json<'_>) -> Result<Call, String> {
    let request = entry.get("request").ok_or("it has no request")?;
    // A browser gives the status 0 to a request that got no answer.
    let response = entry.get("response").and_then(|response| {
        let status = u16::try_from(response.get("status")?.as_u64()?).ok()?;
        (200..1000).contains(&status).then(|| {
            let mut payload = payload(response, "content");
            if payload.body.as_ref().is_ok_and(Vec::is_empty) {
                payload.body = Ok(events(entry).or_else(|| events(response)).unwrap_or_default());
            }
            (status, payload)
        })
    });
    Ok(Call {
        method: request.text("method").ok_or("its request has no method")?.into(),
        url: request.text("url").ok_or("its request has no url")?.into(),
        request: payload(request, "postData"),
        response,
    })
}

/// Chrome keeps a stream as its events, and may leave the body out.
fn events(holder: Json<'_>) -> Option<Vec<u8>> {
    let mut stream = String::new();
    for event in holder.get("_eventSourceMessages")?.items() {
        // `message` is what a browser calls an event that had no name.
        if let Some(name) =
            event.text("eventName").filter(|name| !matches!(&**name, "" | "message"))
        {
            stream.extend(["event: ", &name, "\n"]);
        }
        let data = event.text("data").unwrap_or_default();
        stream.extend(data.split('\n').flat_map(|line| ["data: ", line, "\n"]).chain(["\n"]));
    }
    Some(stream.into_bytes())
}

fn payload(message: Json<'_>, body_key: &str) -> Payload {
    let headers = message.list("headers").filter_map(|header| {
        // Polly.js keeps a repeated header as a list.
        let value = header.get("value")?;
        Some((header.text("name")?, value.items().next().unwrap_or(value).as_str()?))
    });
    Payload { headers: headers.collect(), body: message.get(body_key).map_or(Ok(Vec::new()), body) }
}

fn body(content: Json<'_>) -> Result<Vec<u8>, String> {
    let text = content.text("text").unwrap_or_default();
    let decode = if content.text("encoding").is_some_and(|encoding| encoding == "base64") {
        base64
    } else if content.get("_isBinary").and_then(Json::as_bool) == Some(true) {
        hex
    } else {
        return Ok(text.into_owned().into_bytes());
    };
    // Polly.js writes a compressed body as a JSON list of its chunks.
    match Document::parse(&text).ok().filter(|list| list.root().kind() == Kind::Array) {
        Some(list) => {
            let chunks =
                list.root().items().map(|chunk| decode(&chunk.as_str().unwrap_or_default()));
            Ok(chunks.collect::<Result<Vec<_>, _>>()?.concat())
        }
        None => decode(&text),
    }
}

fn hex(text: &str) -> Result<Vec<u8>, String> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len())
        .step_by(2)
        .map(byte)
        .collect::<Option<_>>()
        .ok_or("a body is not valid hexadecimal".into())
}
