//! One call, from the client to the upstream and back.

use std::sync::Arc;
use std::time::Instant;

use hyper::Method;
use hyper::header::HOST;
use msgtape_protocol::Ending;
use msgtape_protocol::platform::decode_response;
use msgtape_tape::{Endpoint, Exchange};

use super::capture::{Capture, Step};
use super::client::Client;
use super::store::{Store, Version};
use super::{forward, refusal};
use crate::server::{HungUp, Response, is_signed};
use crate::transport::{Body, Piece, Request, Transport, TransportError};

pub(super) struct Relay {
    store: Arc<Store>,
    client: Client,
    /// The exchange without its response, if the call is stored.
    exchange: Option<Exchange>,
    capture: Option<Capture>,
    /// The length of the body that is on the tape, once the exchange is.
    committed: Option<usize>,
}

/// Why a call did not reach the end of its response.
enum Interruption {
    HungUp,
    /// The request may have reached the upstream, or may not.
    Upstream(TransportError),
    /// The exchange cannot be put on the tape.
    Unrecordable(String),
}

impl Relay {
    pub fn new(store: Arc<Store>, client: Client, exchange: Option<Exchange>) -> Self {
        Self { store, client, exchange, capture: None, committed: None }
    }

    pub async fn run(mut self, transport: Transport, request: Request) {
        self.store.tally().unreachable = None;
        let is_oauth = Endpoint::of(&request.path) == Endpoint::OAuth;
        if is_oauth {
            self.store.learn_from_oauth(&request.body);
        }
        let ending = match self.relay(&transport, request, is_oauth).await {
            Ok(ending) => ending,
            Err(Interruption::HungUp) if self.has_last_event() => Ending::Complete,
            Err(Interruption::HungUp) => Ending::ClientAbort,
            Err(Interruption::Upstream(error)) => return self.fail_upstream(error).await,
            Err(Interruption::Unrecordable(cause)) => return self.fail(cause),
        };
        if let Some(capture) = self.capture.take_if(|_| is_oauth) {
            self.store.learn_from_oauth(&capture.finish(ending).body.bytes);
        }
        match self.commit_ending(ending).await {
            Ok(()) if ending == Ending::ClientAbort => {}
            Ok(()) => self.client.finish(ending).await,
            Err(cause) => self.fail(cause),
        }
    }

    async fn relay(
        &mut self,
        transport: &Transport,
        request: Request,
        is_oauth: bool,
    ) -> Result<Ending, Interruption> {
        let (started, is_head) = (Instant::now(), request.method == Method::HEAD);
        let has_broken_signature =
            is_signed(&request.headers) && !request.headers.contains_key(HOST);
        let response = self.client.while_waiting(transport.send(request)).await??;
        if has_broken_signature && matches!(response.status, 401 | 403) {
            return Err(Interruption::Unrecordable(super::SIGNED.into()));
        }
        self.store.learn_from_headers(&response.headers);
        // A token has to be known before the client can use it.
        self.capture = (self.exchange.is_some() || is_oauth)
            .then(|| Capture::new(&response, started, is_oauth || is_head));
        self.client.queue_head(response.status, forward::end_to_end(response.headers));
        if self.capture.as_ref().is_none_or(|capture| capture.step_for_head() == Step::Relay) {
            self.client.flush().await?;
        }
        self.relay_body(response.body).await
    }

    async fn relay_body(&mut self, mut body: Body) -> Result<Ending, Interruption> {
        loop {
            let chunk = match self.client.while_waiting(body.next()).await?? {
                Piece::Chunk(chunk) => chunk,
                Piece::End(ending) => return Ok(ending),
            };
            let step = self.capture.as_mut().map_or(Ok(Step::Relay), |seen| seen.push(&chunk));
            let step = step.map_err(Interruption::Unrecordable)?;
            self.client.queue(chunk);
            if step == Step::Commit {
                let response = self.capture.as_ref().map(Capture::snapshot);
                self.commit(response).await.map_err(Interruption::Unrecordable)?;
            }
            if step != Step::Hold {
                self.client.flush().await?;
            }
        }
    }

    fn has_last_event(&self) -> bool {
        self.capture.as_ref().is_some_and(Capture::has_last_event)
    }

    /// Usually the exchange was committed at its last event, and nothing has followed that.
    async fn commit_ending(&mut self, ending: Ending) -> Result<(), String> {
        let length = self.capture.as_ref().map(Capture::length);
        if self.committed.is_some() && self.committed == length && ending == Ending::Complete {
            return Ok(());
        }
        let response = self.capture.take().map(|capture| capture.finish(ending));
        self.commit(response).await
    }

    async fn commit(&mut self, response: Option<msgtape_tape::Response>) -> Result<(), String> {
        let Some(exchange) = self.exchange.clone() else { return Ok(()) };
        let length = response.as_ref().map_or(0, |response| response.body.bytes.len());
        let version = self.committed.replace(length).map_or(Version::First, |_| Version::Amended);
        let store = self.store.clone();
        let (platform, endpoint) = (exchange.request.platform, exchange.request.endpoint());
        super::blocking(move || {
            let decoded = response.map(|response| decode_response(platform, endpoint, response));
            let response = decoded.transpose().map_err(|error| error.to_string())?;
            store.commit(Exchange { response, ..exchange }, version)
        })
        .await
    }

    /// The 502 is ours and not the upstream's, so it is never recorded.
    async fn fail_upstream(mut self, error: TransportError) {
        let cause = error.to_string();
        let stored = match error {
            TransportError::Unreachable { .. } => {
                self.store.tally().unreachable = Some(error);
                self.exchange.take().into_iter().for_each(|lost| self.store.note_lost(lost));
                Ok(())
            }
            TransportError::NoResponse { .. } => self.commit(None).await,
            _ => Err(cause.clone()),
        };
        if let Err(cause) = stored {
            return self.fail(cause);
        }
        self.store.note_upstream_error(&cause);
        self.client.refuse(Response::error(502, format!("msgtape: {cause}")));
    }

    fn fail(self, cause: String) {
        match self.exchange {
            Some(_) => self.store.fail(&cause),
            None => self.store.note_upstream_error(&cause),
        }
        self.client.refuse(refusal(500, &cause));
    }
}

impl From<HungUp> for Interruption {
    fn from(HungUp: HungUp) -> Self {
        Self::HungUp
    }
}

impl From<TransportError> for Interruption {
    fn from(error: TransportError) -> Self {
        Self::Upstream(error)
    }
}
