//! The recording proxy.
//!
//! A [`Recorder`] relays each chunk as it arrives, and puts an exchange on the disk, redacted, before
//! the client gets its last event. It passes on the client's key, and holds none of its own.
//!
//! ```no_run
//! use msgtape_http::record::{RecorderOptions, Recorder};
//! use msgtape_http::server::{LOOPBACK, Server};
//! use msgtape_http::transport::{Transport, Upstream};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let transport = Transport::new(Upstream::parse("http://127.0.0.1:8080")?)?;
//! let recorder = Recorder::start("tapes/login", transport, RecorderOptions::default())?;
//! let server = Server::bind(LOOPBACK, recorder.clone())?;
//! // A client talks to `server.base_url()`.
//! server.stop().await;
//! println!("{}", recorder.finish(true).await);
//! # Ok(())
//! # }
//! ```

mod capture;
mod claim;
mod client;
mod forward;
mod options;
mod relay;
mod setbacks;
mod store;
mod summary;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use msgtape_protocol::Endpoint;
use tokio::sync::{oneshot, watch};

pub use capture::Capture;
pub use options::{RecorderOptions, Redaction, StartError};
pub use summary::{Recording, RecordingSummary, Shortfall};

use crate::edge::{self, BatchesUrl};
use crate::server::{Handler, REQUEST_ID, Request, Response, decline_control, is_signed};
use crate::transport::{Destination, TransportError, Upstreams};
use client::Client;
use forward::Via;
use relay::Relay;
use store::Store;

/// How long calls in flight get to end when the recording does.
const CLOSING_GRACE: Duration = Duration::from_secs(2);

const SIGNED: &str = "the request is signed for the recorder's address, so AWS would refuse it; \
    record with --intercept, which keeps a SigV4 signature valid";

/// Records one tape. It is a [`Handler`], and its clones are the same recorder.
#[derive(Clone)]
pub struct Recorder {
    upstreams: Upstreams,
    store: Arc<Store>,
    via: Arc<Via>,
    /// Each call in flight holds a receiver.
    closed: watch::Sender<bool>,
}

impl Recorder {
    /// Starts recording into a folder beside `tape`. It fails now if `tape` may not be replaced,
    /// or if another recorder has it.
    pub fn start(
        tape: impl AsRef<Path>,
        upstreams: impl Into<Upstreams>,
        options: RecorderOptions,
    ) -> Result<Self, StartError> {
        let upstreams = upstreams.into();
        let options = options.after(tape.as_ref())?;
        let store = Store::create(tape.as_ref(), upstreams.upstream(), options)?.into();
        Ok(Self { upstreams, store, via: Via::unique().into(), closed: watch::Sender::new(false) })
    }

    /// Ends the recording. With `success`, and if it is worth it, it takes the tape's place.
    pub async fn finish(&self, success: bool) -> RecordingSummary {
        let recording = self.close().await;
        blocking(move || recording.finish(success)).await
    }

    /// Ends the recording, and leaves it beside the tape to be looked at. Call it once.
    ///
    /// A call that is still in flight after two seconds is recorded as aborted by its client.
    pub async fn close(&self) -> Recording {
        let _ = tokio::time::timeout(CLOSING_GRACE, self.closed.closed()).await;
        self.closed.send_replace(true);
        self.closed.closed().await;
        let store = self.store.clone();
        blocking(move || Recording::of(store)).await
    }

    /// A text as it may be saved beside the tape: with the tape's placeholders for secrets and facts.
    pub fn redacted(&self, text: &str) -> String {
        let text = self.store.redactor.beside_tape(text);
        self.store.facts.hide(&text).unwrap_or(text)
    }

    /// Why the latest call did not reach the upstream, if it did not.
    pub fn unreachable(&self) -> Option<TransportError> {
        self.store.tally().unreachable.clone()
    }

    /// The upstream gets the client's own bytes, and the tape their first-party form.
    async fn relay(&self, request: Request) -> Response {
        let closed = self.closed.subscribe();
        let ended = || refusal(503, "the recording has ended");
        if *closed.borrow() {
            return ended();
        }
        let (decoded, Destination { transport, path }) = match self.route(&request) {
            Ok(routed) => routed,
            Err(cause) => {
                self.store.fail(&cause);
                return refusal(400, &cause);
            }
        };
        if let Some(objection) = self.objection(&decoded) {
            return objection;
        }
        self.store.learn_from_headers(&request.headers);
        self.store.learn_from_address(&format!("{}{}", transport.upstream(), request.target()));
        let exchange = self.store.admit(&decoded, transport.upstream());
        // The API cannot lead back here, so it is spared a header that its SDKs do not send.
        let via = (!transport.upstream().is_api()).then_some(&*self.via);
        // A gateway that --upstream names may serve several hosts, and needs its own name.
        let keeps_host = request.arrival.intercepted.is_some()
            && (is_signed(&request.headers) || transport.upstream().is_loopback());
        let (handler, answer) = oneshot::channel();
        let relay = Relay::new(self.store.clone(), Client::new(handler, closed), exchange);
        // A task of its own, since it must outlive a client that hangs up.
        tokio::spawn(relay.run(transport, forward::request(request, path, keeps_host, via)));
        answer.await.unwrap_or_else(|_| ended())
    }

    /// A request's first-party form and its destination, or why it has none.
    fn route(&self, request: &Request) -> Result<(Request, Destination), String> {
        let decoded = edge::decode(request).map_err(|error| error.to_string())?;
        let destination = self.upstreams.destination(request)?;
        if is_signed(&request.headers) && request.arrival.intercepted.is_none() {
            // A stand-in for AWS may not look at the signature, so it gets its chance.
            if destination.transport.upstream().is_platform() {
                return Err(SIGNED.into());
            }
            self.store.note_upstream_error(SIGNED);
        }
        Ok((decoded, destination))
    }

    /// Why a request is not relayed.
    fn objection(&self, request: &Request) -> Option<Response> {
        if self.via.is_in(&request.headers) {
            let upstream = self.upstreams.upstream();
            self.store.fail(&format!("the upstream {upstream} leads back to this recorder"));
        }
        if let Some(cause) = self.store.failure() {
            return Some(refusal(500, cause));
        }
        // The server has undone the encodings that it knows. Secrets would hide in any other.
        let is_opaque = request.header("content-encoding").is_some_and(|name| name != "identity");
        (is_opaque && self.store.wants(request))
            .then(|| refusal(415, "a request body must be plain, gzip or deflate to be recorded"))
    }
}

impl Handler for Recorder {
    async fn handle(&self, request: Request) -> Response {
        if let Some(declined) = decline_control(&request) {
            return declined;
        }
        let (platform, batches) = (edge::platform_of(&request), BatchesUrl::of(&request));
        let mut response = self.relay(request).await;
        if response.headers.get("request-id").is_some_and(|id| id == REQUEST_ID) {
            // An error of our own, which unlike the upstream's is not yet in the platform's shape.
            return edge::encode(platform, Endpoint::Other, response).await;
        }
        if let Some(batches) = batches {
            batches.put_into(&mut response).await;
        }
        response
    }
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Recorder").field(&self.store.writer.target()).finish()
    }
}

fn refusal(status: u16, cause: &str) -> Response {
    Response::error(status, format!("msgtape cannot record: {cause}")).without_retry()
}

/// Keeps redaction and the disk off the threads that relay chunks.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}
