//! A gateway that is correct but for one flaw.

use std::net::SocketAddr;

use msgtape_http::server::{Body, BodySender, Request, Response};
use msgtape_http::transport::{self, Piece, Transport, Upstream};
use msgtape_protocol::{Ending, Reply};
use serde_json::{Value, json};

use crate::support::{edit, finds};

/// Two strings are a regular expression and its replacement.
#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    None,
    /// No flaw: it checks the upstream's health, writes JSON anew, renames, pings and re-chunks.
    Busy,
    Request(&'static str, &'static str),
    /// Edits the value of a header, in either direction.
    Header(&'static str, &'static str, &'static str),
    /// Leaves `anthropic-beta` out of requests for this path.
    NoBetasAt(&'static str),
    /// Edits whole events.
    Response(&'static str, &'static str),
    /// Misreads each chunk on its own.
    Chunk(fn(&[u8]) -> Vec<u8>),
    Status(u16, u16),
    /// Asks again, after a look at the first response, if its status and body match.
    Retries(&'static str),
    /// Holds back events that match, until one does not.
    Buffers(&'static str),
    /// Sends nothing until it has 2 kB, much as nginx does by default.
    FillsBuffer,
    IgnoresHangUp,
    /// Ends the body properly whatever happened, with this text if the message has not stopped.
    Finishes(&'static str),
}

pub async fn relay(flaw: Flaw, upstream: SocketAddr, request: Request) -> Response {
    let transport =
        Transport::new(Upstream::parse(&format!("http://{upstream}")).unwrap()).unwrap();
    let mut body = String::from_utf8_lossy(&request.body).into_owned();
    let mut outgoing = transport::Request::post(request.target(), "");
    outgoing.headers = passed_on(flaw, request.headers);
    match flaw {
        Flaw::Request(pattern, with) => body = edit(&body, pattern, with),
        Flaw::NoBetasAt(path) if path == outgoing.path => {
            outgoing.headers.remove("anthropic-beta");
        }
        Flaw::Busy => {
            let health =
                r#"{"model":"m","max_tokens":1,"messages":[{"role":"user","content":"hi"}]}"#;
            transport.send(transport::Request::post("/v1/messages", health)).await.unwrap();
            body = written_anew(&body, json!({"model": "routed"}));
            if !body.contains("user_id") {
                body = written_anew(&body, json!({"metadata": {"user_id": "team"}}));
            }
        }
        _ => {}
    }
    outgoing.body = body.into();
    let mut live = transport.send(outgoing.clone()).await.unwrap();
    if let Flaw::Retries(pattern) = flaw {
        let (body, _) = live.body.collect().await.unwrap();
        if !finds(pattern, &format!("{} {}", live.status, String::from_utf8_lossy(&body))) {
            return Response {
                headers: passed_on(flaw, live.headers),
                ..Response::json(live.status, body)
            };
        }
        live = transport.send(outgoing).await.unwrap();
    }
    let status = match flaw {
        Flaw::Status(from, to) if from == live.status => to,
        _ => live.status,
    };
    let (sender, body) = Body::live();
    tokio::spawn(pump(flaw, live.body, sender));
    Response { headers: passed_on(flaw, live.headers), ..Response::new(status, body) }
}

fn passed_on(flaw: Flaw, mut headers: transport::HeaderMap) -> transport::HeaderMap {
    for name in ["host", "content-length", "transfer-encoding"] {
        headers.remove(name);
    }
    if let Flaw::Header(name, pattern, with) = flaw
        && let Some(value) = headers.remove(name)
    {
        let value = edit(value.to_str().unwrap(), pattern, with);
        if !value.is_empty() {
            headers.insert(name, value.parse().unwrap());
        }
    }
    headers
}

async fn pump(flaw: Flaw, mut from: transport::Body, to: BodySender) {
    let (mut pending, mut all) = (Vec::new(), Vec::new());
    let ending = loop {
        match from.next().await.unwrap() {
            Piece::End(ending) => break ending,
            Piece::Chunk(chunk) => {
                all.extend(&chunk);
                pending.extend(if let Flaw::Chunk(misread) = flaw {
                    misread(&chunk)
                } else {
                    chunk.into()
                });
            }
        }
        let text = String::from_utf8_lossy(&pending);
        let last_event = text.trim_end().rsplit("\n\n").next().unwrap();
        let is_held = matches!(flaw, Flaw::Buffers(pattern) if finds(pattern, last_event))
            || (matches!(flaw, Flaw::FillsBuffer) && pending.len() < 2048);
        if pending.ends_with(b"\n\n") && !is_held {
            let is_heard = send(flaw, &to, std::mem::take(&mut pending)).await;
            if !is_heard && !matches!(flaw, Flaw::IgnoresHangUp) {
                return;
            }
        }
    };
    match flaw {
        Flaw::Finishes(rest) if !Reply::from_stream(&all).round.complete => {
            send(flaw, &to, [&pending, rest.as_bytes()].concat()).await;
            to.finish(Ending::Complete).await;
        }
        _ => {
            send(flaw, &to, pending).await;
            to.finish(ending).await;
        }
    }
}

async fn send(flaw: Flaw, to: &BodySender, bytes: Vec<u8>) -> bool {
    let text = String::from_utf8_lossy(&bytes);
    let (text, size) = match flaw {
        Flaw::Response(pattern, with) => (edit(&text, pattern, with), usize::MAX),
        Flaw::Busy => (text.split_inclusive('\n').map(line_anew).collect(), 1 + text.len() / 3),
        _ => (text.into_owned(), usize::MAX),
    };
    for piece in text.as_bytes().chunks(size) {
        if to.send(piece.to_vec().into()).await.is_err() {
            return false;
        }
    }
    true
}

fn line_anew(line: &str) -> String {
    let renamed =
        line.replace("msg_01Synthetic", "msg_gateway").replace("claude-sonnet-4-6", "alias");
    match renamed.strip_prefix("data: ") {
        Some(data) => format!("data:{}\n", written_anew(data, json!({"cost": null}))),
        None if line.starts_with("event: content_block_start") => {
            format!("event: ping\ndata: {{\"type\":\"ping\"}}\n\n{line}")
        }
        None => written_anew(&renamed, json!({"container": null})),
    }
}

fn written_anew(text: &str, more: Value) -> String {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(text) else { return text.into() };
    fields.extend(more.as_object().unwrap().clone());
    Value::Object(fields).to_string()
}
