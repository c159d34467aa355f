//! A gateway that translates to chat completions, and is correct but for one flaw.

use std::net::SocketAddr;

use msgtape_http::server::{Body, BodySender, Request, Response};
use msgtape_http::transport::{self, Piece, Transport, Upstream};
use msgtape_protocol::sse::Decoder;
use msgtape_protocol::{ApiError, Ending, Reply};
use serde_json::{Value, json};

use super::reply::Translation;
use super::request::translated;
use crate::support::{edit, finds};

/// Two strings are a regular expression and its replacement.
#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    None,
    /// No flaw: it spells its requests in the other fair way.
    Respells,
    /// No flaw: it leaves out whatever OpenAI's own format lacks.
    OnlyStandard,
    /// Misreads the client's request.
    Asked(&'static str, &'static str),
    /// Miswrites its own.
    Sent(&'static str, &'static str),
    /// Answers 500 to a request that matches.
    Crashes(&'static str),
    Calls(&'static str),
    SendsTwice,
    /// Misreads each piece of the upstream's body on its own.
    Bytes(fn(&[u8]) -> Vec<u8>),
    /// Misreads each chunk's JSON.
    Chunk(&'static str, &'static str),
    /// Miswrites its events, or its error.
    Written(&'static str, &'static str),
    Status(u16, u16),
    NoHeader(&'static str),
    /// Takes a completion that fails with such an error for a whole one.
    Finishes(&'static str),
    /// Asks again after a broken stream, and goes on with the same message.
    JoinsAttempts,
    /// Takes a stream without `[DONE]` for a broken one.
    NeedsDone,
    Buffers,
    IgnoresHangUp,
}

pub async fn translate(flaw: Flaw, upstream: SocketAddr, request: Request) -> Response {
    let mut asked = String::from_utf8_lossy(&request.body).into_owned();
    match flaw {
        Flaw::Asked(pattern, with) => asked = edit(&asked, pattern, with),
        Flaw::OnlyStandard => {
            asked = edit(&asked, r#""(top_k|is_error|thinking)":([^"])"#, r#""x":$2"#)
        }
        Flaw::Crashes(pattern) if finds(pattern, &asked) => return Response::error(500, "crashed"),
        _ => {}
    }
    if request.uri.path().ends_with("count_tokens") {
        return match flaw {
            Flaw::OnlyStandard => Response::error(404, "no such path"),
            _ => Response::json(200, json!({"input_tokens": asked.len() / 4}).to_string()),
        };
    }
    let asked: Value = serde_json::from_str(&asked).unwrap();
    let mut sent = translated(&asked, matches!(flaw, Flaw::Respells)).to_string();
    if let Flaw::Sent(pattern, with) = flaw {
        sent = edit(&sent, pattern, with);
    }
    let path = if let Flaw::Calls(path) = flaw { path } else { "/v1/chat/completions" };
    let transport =
        Transport::new(Upstream::parse(&format!("http://{upstream}")).unwrap()).unwrap();
    let outgoing = transport::Request::post(path, sent);
    if let Flaw::SendsTwice = flaw {
        transport.send(outgoing.clone()).await.unwrap();
    }
    let mut live = transport.send(outgoing.clone()).await.unwrap();
    let wait = live.header("retry-after").map(String::from);
    let mut response = if live.status == 200 && asked["stream"] == true {
        let (sender, body) = Body::live();
        tokio::spawn(pump(flaw, live.body, sender, (transport, outgoing)));
        Response::event_stream(body)
    } else {
        let body = String::from_utf8_lossy(&live.body.collect().await.unwrap().0).into_owned();
        whole(flaw, live.status, &body)
    };
    if let Some(wait) = &wait {
        response = response.with_header("retry-after", wait);
    }
    if let Flaw::NoHeader(name) = flaw {
        response.headers.remove(name);
    }
    response
}

fn whole(flaw: Flaw, status: u16, body: &str) -> Response {
    let mut translation = Translation::new();
    let read = add(flaw, &mut translation, body);
    let (status, why) = match (status, conclude(flaw, &mut translation, read)) {
        (200, Ok(())) => {
            let events = written(flaw, &translation.events);
            return Response::json(200, Reply::from_stream(events.as_bytes()).message.to_json());
        }
        (200, Err(why)) => (502, why),
        (status, _) => (status, body.into()),
    };
    let status = match flaw {
        Flaw::Status(from, to) if from == status => to,
        _ => status,
    };
    Response::json(
        status,
        written(flaw, &ApiError::for_status(status, why).to_envelope().to_string()),
    )
}

async fn pump(
    flaw: Flaw,
    mut from: transport::Body,
    to: BodySender,
    again: (Transport, transport::Request),
) {
    let (mut translation, mut decoder, mut read) = (Translation::new(), Decoder::default(), Ok(()));
    let mut is_done = false;
    while read.is_ok() {
        let bytes = match (from.next().await.unwrap(), flaw) {
            (Piece::Chunk(bytes), Flaw::Bytes(misread)) => misread(&bytes),
            (Piece::Chunk(bytes), _) => bytes.into(),
            (Piece::End(Ending::Complete), _) if is_done || !matches!(flaw, Flaw::NeedsDone) => {
                break;
            }
            (Piece::End(_), Flaw::JoinsAttempts) => {
                from = again.0.send(again.1.clone()).await.unwrap().body;
                continue;
            }
            (Piece::End(_), _) => {
                read = Err("the connection broke".into());
                break;
            }
        };
        let fed = decoder.feed(&bytes, |frame| {
            is_done |= frame.data == Some(b"[DONE]");
            if let Some(data) = frame.data.filter(|data| read.is_ok() && *data != b"[DONE]") {
                read = add(flaw, &mut translation, &String::from_utf8_lossy(data));
            }
        });
        fed.unwrap();
        if !matches!(flaw, Flaw::Buffers) {
            let events = written(flaw, &std::mem::take(&mut translation.events));
            if to.send(events.into()).await.is_err() && !matches!(flaw, Flaw::IgnoresHangUp) {
                return;
            }
        }
    }
    if let Err(why) = conclude(flaw, &mut translation, read) {
        translation.emit("error", json!({"error": {"type": "api_error", "message": why}}));
    }
    let _ = to.send(written(flaw, &translation.events).into()).await;
    to.finish(Ending::Complete).await;
}

fn add(flaw: Flaw, translation: &mut Translation, data: &str) -> Result<(), String> {
    translation.add(&match flaw {
        Flaw::Chunk(pattern, with) => edit(data, pattern, with),
        Flaw::OnlyStandard => {
            edit(data, r#""(reasoning|reasoning_content|stop_reason|cached_tokens)":"#, r#""x":"#)
        }
        _ => data.into(),
    })
}

fn conclude(
    flaw: Flaw,
    translation: &mut Translation,
    read: Result<(), String>,
) -> Result<(), String> {
    match (read.and_then(|()| translation.finish()), flaw) {
        (Err(why), Flaw::Finishes(pattern)) if finds(pattern, &why) => {
            translation.add(r#"{"choices":[{"finish_reason":"stop"}]}"#)?;
            translation.finish()
        }
        (result, _) => result,
    }
}

fn written(flaw: Flaw, text: &str) -> String {
    if let Flaw::Written(pattern, with) = flaw { edit(text, pattern, with) } else { text.into() }
}
