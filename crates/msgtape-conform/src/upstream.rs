//! The scripted server that clients and gateways call.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use msgtape_http::server::{Body, BodySender, Chunk, Request, Response, Server};
use msgtape_protocol::json::{Document, Json};
use msgtape_protocol::{self as tape, Ending, Endpoint, Exchange};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::StartError;
use crate::case::{Form, StagedReply, Step};
use crate::observation::{Held, Observation, Received, headers_of};

/// A subject that retries without end must not fill the memory.
const MOST_CALLS_KEPT: usize = 20;

/// Some gateways notice that their client has gone only when they next write to it.
const TRICKLE: Duration = Duration::from_millis(20);

/// Answers the current step's requests as scripted, and any other as a healthy API would.
pub struct ScriptedUpstream {
    server: Server,
    scene: Arc<Mutex<Option<Arc<Scene>>>>,
}

/// The upstream's side of one step.
pub(crate) struct Scene {
    step: Step,
    nonce: String,
    patience: Duration,
    received: Mutex<Vec<Received>>,
    unplayed: Mutex<Option<String>>,
    caught_up: watch::Sender<bool>,
    held: watch::Sender<Held>,
}

impl ScriptedUpstream {
    /// Listens on `address`. It needs a tokio runtime.
    pub fn bind(address: SocketAddr) -> Result<Self, StartError> {
        let scene = Arc::new(Mutex::new(None::<Arc<Scene>>));
        let current = scene.clone();
        let server = Server::bind(address, move |request: Request| {
            let scene = locked(&current)
                .clone()
                .filter(|scene| String::from_utf8_lossy(&request.body).contains(&scene.nonce));
            std::future::ready(match scene {
                Some(scene) => scene.answer(&request),
                None => healthy(&request),
            })
        });
        let failed = |cause| StartError(format!("cannot listen on {address}: {cause}"));
        Ok(Self { server: server.map_err(failed)?, scene })
    }

    /// The address that was bound, with its port.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    pub(crate) fn base_url(&self) -> String {
        self.server.base_url()
    }

    /// From now on, requests that hold `nonce` are the step's. A hold lasts `patience` at most.
    pub(crate) fn stage(&self, step: &Step, nonce: &str, patience: Duration) -> Arc<Scene> {
        let scene = Arc::new(Scene {
            step: step.clone(),
            nonce: nonce.into(),
            patience,
            received: Mutex::default(),
            unplayed: Mutex::default(),
            caught_up: watch::Sender::new(false),
            held: watch::Sender::new(Held::Never),
        });
        *locked(&self.scene) = Some(scene.clone());
        scene
    }
}

impl Scene {
    /// The client has seen the block that is held.
    pub fn catch_up(&self) {
        self.caught_up.send_replace(true);
    }

    /// Waits for the end of a hold, and adds the upstream's side to what was seen.
    pub async fn finish(&self, seen: Observation) -> Observation {
        let mut held = self.held.subscribe();
        let held = held.wait_for(|held| *held != Held::Waiting).await.map(|held| *held);
        let (received, unplayed) = (locked(&self.received).clone(), locked(&self.unplayed).clone());
        Observation { received, unplayed, held: held.expect("the scene keeps the sender"), ..seen }
    }

    fn answer(self: Arc<Self>, request: &Request) -> Response {
        let path = request.uri.path();
        let endpoint = if is_chat(path) { Endpoint::Messages } else { Endpoint::of(path) };
        if endpoint == Endpoint::Other {
            *locked(&self.unplayed) = Some(path.into());
        }
        if endpoint != Endpoint::of(&self.step.path) {
            return healthy(request);
        }
        let mut received = locked(&self.received);
        let reply = self.step.before.get(received.len()).unwrap_or(&self.step.reply);
        let form = form_of(request);
        let response = reply.response(form);
        if received.len() < MOST_CALLS_KEPT {
            let (number, response) = (received.len() + 1, Some(response.clone()));
            let exchange = Exchange { number, request: recorded(request), response };
            received.push(Received { exchange, at: Instant::now() });
        }
        let Some(head) = reply.hold.and_then(|hold| hold.head_of(&response, form)) else {
            return served(&response, body_of(&response));
        };
        self.held.send_replace(Held::Waiting);
        let (sender, body) = Body::live();
        let rest = response.body.bytes.slice(head.body.bytes.len()..);
        tokio::spawn(self.clone().hold(sender, chunks_of(&head), rest));
        served(&response, body)
    }

    async fn hold(self: Arc<Self>, sender: BodySender, head: Vec<Chunk>, rest: Bytes) {
        // The evidence shows what was really sent, and when.
        let (start, mut sent, mut chunks) = (Instant::now(), Vec::new(), Vec::new());
        let mut send = async |bytes: &Bytes| {
            let is_heard = sender.send(bytes.clone()).await.is_ok();
            sent.extend_from_slice(bytes);
            chunks.push(tape::Chunk { end: sent.len(), at: start.elapsed() });
            is_heard
        };
        for chunk in &head {
            send(&chunk.bytes).await;
        }
        let mut caught_up = self.caught_up.subscribe();
        let seen = timeout(self.patience, caught_up.wait_for(|seen| *seen)).await.is_ok();
        let mut held = if seen { Held::Seen } else { Held::Unseen };
        if let Some(last) = head.last().filter(|_| seen && self.step.abort) {
            let deadline = Instant::now() + self.patience;
            while held == Held::Seen && Instant::now() < deadline {
                sleep(TRICKLE).await;
                let sending = timeout(self.patience, send(&last.bytes)).await;
                held = if sending == Ok(false) { Held::HungUp } else { held };
            }
        }
        let _ = timeout(self.patience, send(&rest)).await;
        if let Some(response) =
            locked(&self.received).last_mut().and_then(|call| call.exchange.response.as_mut())
        {
            (response.body, response.chunks) = (sent.into(), chunks);
        }
        self.held.send_replace(held);
        sender.finish(Ending::Complete).await;
    }
}

/// Whether the path is that of OpenAI's chat completions, under any prefix.
pub(crate) fn is_chat(path: &str) -> bool {
    path.split('?').next().unwrap_or_default().trim_end_matches('/').ends_with("/chat/completions")
}

fn healthy(request: &Request) -> Response {
    let path = request.uri.path();
    if is_chat(path) || Endpoint::of(path) == Endpoint::Messages {
        let response = StagedReply::default().response(form_of(request));
        return served(&response, body_of(&response));
    }
    match Endpoint::of(path) {
        Endpoint::CountTokens => Response::json(200, r#"{"input_tokens":25}"#),
        // A gateway that tries another API first falls back on chat completions after a 404.
        Endpoint::Other if request.method == "POST" => Response::error(404, "Not found"),
        _ => Response::json(
            200,
            r#"{"object":"list","data":[],"has_more":false,"first_id":null,"last_id":null}"#,
        ),
    }
}

fn form_of(request: &Request) -> Form {
    let body = Document::from_bytes(&request.body).ok();
    let is_set = |pointer| {
        body.as_ref().and_then(|body| body.root().pointer(pointer)).and_then(Json::as_bool)
            == Some(true)
    };
    let stream = is_set("/stream");
    match is_chat(request.uri.path()) {
        true => Form::Chat { stream, include_usage: is_set("/stream_options/include_usage") },
        false => Form::Messages { stream },
    }
}

fn recorded(request: &Request) -> tape::Request {
    tape::Request {
        method: request.method.to_string(),
        path: request.target().into(),
        headers: Some(headers_of(&request.headers)),
        body: Some(request.body.clone().into()),
        platform: msgtape_protocol::Platform::Anthropic,
        stale: false,
    }
}

fn served(response: &tape::Response, body: Body) -> Response {
    let plain = Response::new(response.status, body);
    let headers = [("content-type", response.content_type())].into_iter();
    let headers = headers.chain(response.headers.iter());
    headers.fold(plain, |served, (name, value)| served.with_header(name, value))
}

fn body_of(response: &tape::Response) -> Body {
    match response.is_stream || response.ending != Ending::Complete {
        true => Body::script(chunks_of(response), response.ending),
        false => Body::whole(response.body.bytes.clone()),
    }
}

fn chunks_of(response: &tape::Response) -> Vec<Chunk> {
    let mut previous = tape::Chunk { end: 0, at: Duration::ZERO };
    let next = |&chunk: &tape::Chunk| {
        let previous = std::mem::replace(&mut previous, chunk);
        Chunk::after(chunk.at - previous.at, response.body.bytes.slice(previous.end..chunk.end))
    };
    response.delivery().iter().map(next).collect()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
