//! The scripted server that clients and gateways call.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use msgtape_http::record::Capture;
use msgtape_http::replay::{Pace, Playback, play};
use msgtape_http::server::{Body, BodySender, Request, Response, Server};
use msgtape_protocol::json::{Document, Json};
use msgtape_protocol::{self as tape, Ending, Endpoint, Exchange};
use msgtape_tape::lock;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::StartError;
use crate::case::{Form, StagedReply, Step};
use crate::observation::{Held, Observation, Received};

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
            let scene = lock(&current)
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
        *lock(&self.scene) = Some(scene.clone());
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
        let (received, unplayed) = (lock(&self.received).clone(), lock(&self.unplayed).clone());
        Observation { received, unplayed, held: held.expect("the scene keeps the sender"), ..seen }
    }

    fn answer(self: Arc<Self>, request: &Request) -> Response {
        let path = request.uri.path();
        let endpoint = if is_chat(path) { Endpoint::Messages } else { Endpoint::of(path) };
        if endpoint == Endpoint::Other {
            *lock(&self.unplayed) = Some(path.into());
        }
        if endpoint != Endpoint::of(&self.step.path) {
            return healthy(request);
        }
        let mut received = lock(&self.received);
        let reply = self.step.before.get(received.len()).unwrap_or(&self.step.reply);
        let form = form_of(request);
        let response = reply.response(form);
        if received.len() < MOST_CALLS_KEPT {
            let (number, response) = (received.len() + 1, Some(response.clone()));
            let exchange = Exchange { number, request: request.clone().into(), response };
            received.push(Received { exchange, at: Instant::now() });
        }
        let Some(head) = reply.hold.and_then(|hold| hold.head_of(&response, form)) else {
            return played(response);
        };
        self.held.send_replace(Held::Waiting);
        let (sender, body) = Body::live();
        let rest = response.body.bytes.slice(head.body.bytes.len()..);
        tokio::spawn(self.clone().hold(sender, head, rest));
        Response { body, ..played(response) }
    }

    async fn hold(self: Arc<Self>, sender: BodySender, head: tape::Response, rest: Bytes) {
        // The evidence shows what was really sent, and when.
        let mut capture = Capture::after(head.clone(), Instant::now());
        let mut send = async |bytes: &Bytes| {
            let is_heard = sender.send(bytes.clone()).await.is_ok();
            capture.push(bytes).expect("a scripted event is within the limits");
            is_heard
        };
        let (mut start, mut last) = (0, Bytes::new());
        for chunk in head.delivery().iter() {
            (start, last) = (chunk.end, head.body.bytes.slice(start..chunk.end));
            send(&last).await;
        }
        let mut caught_up = self.caught_up.subscribe();
        let seen = timeout(self.patience, caught_up.wait_for(|seen| *seen)).await.is_ok();
        let mut held = if seen { Held::Seen } else { Held::Unseen };
        if seen && self.step.abort {
            let deadline = Instant::now() + self.patience;
            while held == Held::Seen && Instant::now() < deadline {
                sleep(TRICKLE).await;
                let sending = timeout(self.patience, send(&last)).await;
                held = if sending == Ok(false) { Held::HungUp } else { held };
            }
        }
        let _ = timeout(self.patience, send(&rest)).await;
        if let Some(call) = lock(&self.received).last_mut() {
            call.exchange.response = Some(capture.finish(Ending::Complete));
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
        return played(StagedReply::default().response(form_of(request)));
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

/// A stream keeps its chunks, and any other whole body gets a `content-length`.
fn played(response: tape::Response) -> Response {
    let is_chunked = response.is_stream || response.ending != Ending::Complete;
    play(&Playback::of(response), if is_chunked { Pace::RECORDED } else { Pace::Instant })
}
