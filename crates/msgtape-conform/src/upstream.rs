//! The scripted server that clients and gateways call.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use msgtape_http::server::{Body, BodySender, Chunk, Request, Response, Server};
use msgtape_protocol::Ending;
use msgtape_protocol::json::Document;
use msgtape_tape::{self as tape, Endpoint, Exchange};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::StartError;
use crate::case::{Script, Step};
use crate::observation::{Held, Received, headers_of};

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
    caught_up: watch::Sender<bool>,
    held: watch::Sender<Held>,
}

impl ScriptedUpstream {
    /// Listens on `address`. It needs a tokio runtime.
    pub fn bind(address: SocketAddr) -> Result<Self, StartError> {
        let scene = Arc::new(Mutex::new(None::<Arc<Scene>>));
        let current = scene.clone();
        let server = Server::bind(address, move |request: Request| {
            let scene = locked(&current).clone().filter(|scene| scene.owns(&request));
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

    /// The requests so far, and how the hold ended.
    pub async fn finish(&self) -> (Vec<Received>, Held) {
        let mut held = self.held.subscribe();
        let held = held.wait_for(|held| *held != Held::Waiting).await.map(|held| *held);
        (locked(&self.received).clone(), held.expect("the scene keeps the sender"))
    }

    fn owns(&self, request: &Request) -> bool {
        Endpoint::of(request.uri.path()) == Endpoint::of(&self.step.path)
            && String::from_utf8_lossy(&request.body).contains(&self.nonce)
    }

    fn answer(self: Arc<Self>, request: &Request) -> Response {
        let mut received = locked(&self.received);
        let script = self.step.before.get(received.len()).unwrap_or(&self.step.reply);
        let response = script.response(wants_stream(request));
        if received.len() < MOST_CALLS_KEPT {
            let (number, response) = (received.len() + 1, Some(response.clone()));
            let exchange = Exchange { number, request: recorded(request), response };
            received.push(Received { exchange, at: Instant::now() });
        }
        let Some(head) = script.hold.and_then(|hold| hold.head_of(&response)) else {
            return served(&response, body_of(&response));
        };
        self.held.send_replace(Held::Waiting);
        let (sender, body) = Body::live();
        let rest = response.body.bytes.slice(head.body.bytes.len()..);
        tokio::spawn(self.clone().hold(sender, chunks_of(&head), rest));
        served(&response, body)
    }

    async fn hold(self: Arc<Self>, sender: BodySender, head: Vec<Chunk>, rest: Bytes) {
        // A failed send means a hang-up, which the waits below notice for themselves.
        for chunk in &head {
            let _ = sender.send(chunk.bytes.clone()).await;
        }
        let mut caught_up = self.caught_up.subscribe();
        let seen = timeout(self.patience, caught_up.wait_for(|seen| *seen)).await.is_ok();
        let held = match head.last() {
            _ if !seen => Held::Unseen,
            Some(last) if self.step.abort => {
                let trickle = async {
                    while sender.send(last.bytes.clone()).await.is_ok() {
                        sleep(TRICKLE).await;
                    }
                };
                timeout(self.patience, trickle).await.map_or(Held::Seen, |()| Held::HungUp)
            }
            _ => Held::Seen,
        };
        self.held.send_replace(held);
        let _ = sender.send(rest).await;
        sender.finish(Ending::Complete).await;
    }
}

fn healthy(request: &Request) -> Response {
    match Endpoint::of(request.uri.path()) {
        Endpoint::Messages => {
            let response = Script::default().response(wants_stream(request));
            served(&response, body_of(&response))
        }
        Endpoint::CountTokens => Response::json(200, r#"{"input_tokens":25}"#),
        _ => Response::json(200, r#"{"data":[],"has_more":false,"first_id":null,"last_id":null}"#),
    }
}

fn wants_stream(request: &Request) -> bool {
    let body = Document::from_bytes(&request.body);
    body.is_ok_and(|body| body.root().get("stream").and_then(|flag| flag.as_bool()) == Some(true))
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
