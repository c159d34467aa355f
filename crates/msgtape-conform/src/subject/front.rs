//! A server or a gateway, called over HTTP.

use std::ops::ControlFlow;
use std::time::Duration;

use msgtape_http::transport::{self, Piece, Transport, TransportError, Upstream};
use msgtape_protocol::{Ending, Event, OnEvent, Parser};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Chunk, RedactRules, Request, Response};
use tokio::time::{Instant, timeout_at};

use super::{Answer, keep_alive};
use crate::observation::{Observation, answer_in, headers_of};

const DUMMY_KEY: &str = "sk-dummy-key";
const KEY_HEADERS: [&str; 2] = ["x-api-key", "authorization"];

/// The address of a server or a gateway, and the headers that go with every request to it.
pub struct Front {
    transport: Transport,
    headers: Vec<(String, String)>,
    secrets: Vec<String>,
}

impl Front {
    /// The key goes in both `x-api-key` and `authorization`. Without one a dummy does, unless
    /// `extra` has one of these headers. No value of `key` or `extra` reaches an outcome.
    pub fn new(
        upstream: Upstream,
        key: Option<&str>,
        extra: &[(String, String)],
    ) -> Result<Self, TransportError> {
        let extra = extra.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
        let extra: Vec<_> = extra.collect();
        let values = || extra.iter().map(|(_, value)| value.as_str());
        let after_scheme = values().filter_map(|value| value.split_whitespace().last());
        let secrets = key.into_iter().chain(values()).chain(after_scheme).map(Into::into).collect();
        let needs_key = !extra.iter().any(|(name, _)| KEY_HEADERS.contains(&name.as_str()));
        let keyed = key.or(needs_key.then_some(DUMMY_KEY)).into_iter().flat_map(|key| {
            KEY_HEADERS.map(String::from).into_iter().zip([key.into(), format!("Bearer {key}")])
        });
        let headers = keyed.chain(extra).collect();
        let front = Self { transport: Transport::new(upstream)?, headers, secrets };
        front.outgoing(&Request::default())?;
        Ok(front)
    }

    /// Overwrites the key and the extra headers' values, besides all that it does by default.
    pub(crate) fn redactor(&self) -> Redactor {
        let env = (0..self.secrets.len()).map(|nth| nth.to_string()).collect();
        let secret = |nth: &str| self.secrets.get(nth.parse::<usize>().ok()?).cloned();
        Redactor::new(&RedactRules { env, ..RedactRules::default() }, secret)
            .expect("only a pattern can be invalid")
    }

    /// Sends the request, and reads the response until it ends or `watch` breaks.
    pub(crate) async fn call(
        &self,
        asked: Request,
        stream: bool,
        limit: Duration,
        watch: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Observation {
        let (start, mut response) = (Instant::now(), None);
        let exchange = self.exchange(&asked, stream, &mut response, watch);
        let answer = match timeout_at(start + limit, exchange).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error @ TransportError::NoResponse { .. })) => {
                Ok(Answer::Error(error.to_string()))
            }
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) if response.is_some() => {
                Err(format!("the response did not end within {limit:?}"))
            }
            Err(_) => Err(format!("no response within {limit:?}")),
        };
        Observation { response, ..Observation::new(asked, answer) }
    }

    /// Whether one connection takes this request and then another, if that can be tried.
    pub(crate) async fn reuses_connection(
        &self,
        request: &Request,
        limit: Duration,
    ) -> Option<bool> {
        let base_url = self.transport.upstream().to_string();
        let probe = keep_alive::probe(&base_url, self.outgoing(request).ok()?);
        timeout_at(Instant::now() + limit, probe).await.ok()?
    }

    /// `recorded` keeps what has arrived, also if the future is dropped.
    async fn exchange(
        &self,
        asked: &Request,
        stream: bool,
        recorded: &mut Option<Response>,
        mut watch: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Answer, TransportError> {
        let start = Instant::now();
        let mut live = self.transport.send(self.outgoing(asked)?).await?;
        let response = recorded.insert(Response {
            status: live.status,
            headers: headers_of(&live.headers),
            is_stream: stream && live.status == 200,
            headers_at: start.elapsed(),
            ending: Ending::ClientAbort,
            ..Response::default()
        });
        let mut recording = Recording { response, body: Vec::new() };
        let (mut parser, mut reading) = (Parser::new(), true);
        while reading {
            match live.body.next().await? {
                Piece::Chunk(chunk) => {
                    recording.add(&chunk, start.elapsed());
                    parser.feed(
                        &chunk,
                        &mut OnEvent(|event: Event<'_>| reading &= watch(event).is_continue()),
                    );
                }
                Piece::End(ending) => (recording.response.ending, reading) = (ending, false),
            }
        }
        drop(recording);
        Ok(answer_in(response))
    }

    /// The case's headers win over ours, and an empty one takes ours out. Betas add up.
    fn outgoing(&self, asked: &Request) -> Result<transport::Request, TransportError> {
        let body = asked.body.clone().map(|body| body.bytes()).unwrap_or_default();
        let mut request = transport::Request::post(&asked.path, body);
        for (name, value) in &self.headers {
            request = request.header(name, value)?;
        }
        for (name, value) in asked.headers.iter().flat_map(|headers| headers.iter()) {
            let ours = request.headers.remove(name).filter(|_| name == "anthropic-beta");
            request = match ours.as_ref().and_then(|ours| ours.to_str().ok()) {
                _ if value.is_empty() => request,
                Some(ours) => request.header(name, &format!("{value},{ours}"))?,
                None => request.header(name, value)?,
            };
        }
        Ok(request)
    }
}

/// Puts the body into the response when it is dropped, however the reading ends.
struct Recording<'a> {
    response: &'a mut Response,
    body: Vec<u8>,
}

impl Recording<'_> {
    fn add(&mut self, chunk: &[u8], at: Duration) {
        self.body.extend_from_slice(chunk);
        self.response.chunks.push(Chunk { end: self.body.len(), at });
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.response.body = std::mem::take(&mut self.body).into();
    }
}
