//! A scripted server that is correct but for one flaw.

use msgtape_http::server::{Body, Chunk, Request, Response};
use msgtape_protocol::json::Document;
use msgtape_protocol::{Ending, Message, StreamWriter};
use msgtape_rules::{Endpoint, RequestContext, check_request_body};
use serde_json::{Value, json};

use crate::support::{edit, finds};

const SIGNATURE: &str = "c2lnbmVkIGJ5IHRoZSB0ZXN0";
const TEXT: &str = "Blue light scatters most in clear air, as by the sea 🌊 at noon.";

/// Two strings are a regular expression and its replacement.
#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    None,
    /// Misreads the request.
    Request(&'static str, &'static str),
    /// Answers a request that it should refuse with such a text.
    Waives(&'static str),
    /// Refuses a request whose path, headers and body match.
    Refuses(&'static str),
    Response(&'static str, &'static str),
    /// Sets a response header. An empty value takes it out.
    Header(&'static str, &'static str),
    /// Is behind a proxy that closes the connection after a stream.
    Closes,
}

pub fn answer(flaw: Flaw, request: &Request) -> Response {
    let mut body = String::from_utf8_lossy(&request.body).into_owned();
    if let Flaw::Request(pattern, with) = flaw {
        body = edit(&body, pattern, with);
    }
    let asked: Value = serde_json::from_str(&body).unwrap_or_default();
    let is_waived = |why: &str| matches!(flaw, Flaw::Waives(pattern) if finds(pattern, why));
    let whole = format!("{} {:?} {body}", request.target(), request.headers);
    let refusal = match flaw {
        Flaw::Refuses(pattern) if finds(pattern, &whole) => Some((400, "not supported".into())),
        _ => refusal(request, &body, &asked).filter(|(_, why)| !is_waived(why)),
    };
    let (status, mut text) = match refusal {
        Some((status, why)) => {
            (status, msgtape_protocol::ApiError::for_status(status, why).to_envelope().to_string())
        }
        None => (200, success(request, &asked)),
    };
    let is_stream = text.starts_with("event:");
    if let Flaw::Response(pattern, with) = flaw {
        text = edit(&text, pattern, with);
    }
    let response = match is_stream {
        true => Response::event_stream(Body::script([Chunk::now(text)], Ending::Complete)),
        false => Response::json(status, text),
    };
    let mut response =
        response.with_header("request-id", "req_01").with_header("keep-alive", "timeout=5");
    match flaw {
        Flaw::Header(name, "") => drop(response.headers.remove(name)),
        Flaw::Header(name, value) => response = response.with_header(name, value),
        _ => {}
    }
    response
}

fn refusal(request: &Request, body: &str, asked: &Value) -> Option<(u16, String)> {
    let key = request.header("x-api-key").or(request.header("authorization"));
    let endpoint = Endpoint::of(request.uri.path());
    let pairs =
        request.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
    let (path, headers) = (request.uri.path().into(), Some(pairs.collect()));
    let head = msgtape_protocol::Request { path, headers, ..Default::default() };
    let context = RequestContext::live(&head);
    let findings = check_request_body(body.as_bytes(), &context);
    let own = [
        (endpoint == Endpoint::Other, 404, "no such path"),
        (!key.is_some_and(|key| key.ends_with("sk-dummy-key")), 401, "invalid x-api-key"),
        (asked["model"] == "no-such-model", 404, "model: no-such-model"),
        (
            body.contains("\"signature\"") && !body.contains(&format!("\"{SIGNATURE}\"")),
            400,
            "Invalid `signature`",
        ),
    ];
    let own =
        own.into_iter().find(|(applies, ..)| *applies).map(|(_, status, why)| (status, why.into()));
    let refusal = findings.into_iter().find_map(|finding| finding.refusal);
    own.or(refusal.map(|refusal| (refusal.status, refusal.error.message)))
}

fn success(request: &Request, asked: &Value) -> String {
    let prompt = ["system", "tools", "messages"].map(|key| asked[key].to_string().len());
    let input_tokens = prompt.iter().sum::<usize>() / 4;
    if request.uri.path().ends_with("count_tokens") {
        return json!({"input_tokens": input_tokens}).to_string();
    }
    let message = message(asked, input_tokens).to_string();
    match asked["stream"] == true {
        true => {
            let message = Message::from(Document::parse(&message).unwrap().root());
            StreamWriter::default().stream_of(&message, 16)
        }
        false => message,
    }
}

/// A word is a token.
fn message(asked: &Value, input_tokens: usize) -> Value {
    let limit = asked["max_tokens"].as_u64().unwrap_or(100) as usize;
    let stops = asked["stop_sequences"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let stop = stops.filter_map(|stop| Some((TEXT.find(stop)?, stop))).min();
    let words: Vec<_> = TEXT[..stop.map_or(TEXT.len(), |(at, _)| at)].split(' ').collect();
    let output_tokens = words.len().min(limit);
    let tool = asked["tools"][0]["name"]
        .as_str()
        .filter(|_| asked["tool_choice"]["type"] != "none" && asked["messages"][1].is_null());
    let mut usage = json!({"input_tokens": input_tokens, "output_tokens": output_tokens});
    let mut content = Vec::new();
    if asked["thinking"]["type"] == "enabled" {
        content.push(
            json!({"type": "thinking", "thinking": "Rayleigh, then.", "signature": SIGNATURE}),
        );
    }
    if tool == Some("advisor") {
        content.push(
            json!({"type": "server_tool_use", "id": "srvtoolu_01", "name": "advisor", "input": {}}),
        );
        let advice = json!({"type": "advisor_result", "text": "Multiply."});
        content.push(
            json!({"type": "advisor_tool_result", "tool_use_id": "srvtoolu_01", "content": advice}),
        );
        usage["iterations"] = json!([
            {"type": "message", "input_tokens": input_tokens, "output_tokens": output_tokens},
            {"type": "advisor_message", "model": asked["tools"][0]["model"], "input_tokens": 90, "output_tokens": 7},
        ]);
    }
    content.push(json!({"type": "text", "text": words[..output_tokens].join(" ")}));
    let call = tool.filter(|name| *name != "advisor");
    content.extend(call.map(|name| json!({"type": "tool_use", "id": "toolu_01", "name": name, "input": {"city": "Paris"}})));
    let (stop_reason, stop_sequence) = match stop {
        _ if call.is_some() => ("tool_use", None),
        _ if words.len() > limit => ("max_tokens", None),
        Some((_, stop)) => ("stop_sequence", Some(stop)),
        None => ("end_turn", None),
    };
    json!({
        "id": "msg_01", "type": "message", "role": "assistant", "model": "scripted", "content": content,
        "stop_reason": stop_reason, "stop_sequence": stop_sequence, "usage": usage,
    })
}
