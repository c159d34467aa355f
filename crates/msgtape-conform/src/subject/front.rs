//! A server or a gateway, called over HTTP.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use msgtape_http::record::Capture;
use msgtape_http::server::all_headers;
use msgtape_http::transport::{self, Piece, Transport, TransportError, Upstream};
use msgtape_protocol::{Ending, Event, Headers, OnEvent, Parser, Request, Response};
use msgtape_tape::RedactRules;
use msgtape_tape::redact::Redactor;
use tokio::time::timeout;

use super::{Answer, keep_alive};
use crate::Suite;
use crate::observation::{Observation, answer_in};

const DUMMY_KEY: &str = "sk-dummy-key";
const KEY_HEADERS: [&str; 2] = ["x-api-key", "authorization"];

/// A header whose name has one of these holds a secret, however common its value.
const SECRET_NAMES: [&str; 6] = ["key", "token", "auth", "secret", "cookie", "pass"];

/// Words of the protocol that reports and tapes have, besides those in the cases.
const PROTOCOL_WORDS: &str =
    "application/json text/event-stream claude-sonnet-4-6 chat/completions";

/// The address of a server or a gateway, and the headers that go with every request to it.
pub struct Front {
    transport: Transport,
    headers: Vec<(String, String)>,
    secrets: Vec<String>,
}

impl Front {
    /// The key goes in both `x-api-key` and `authorization`. Without one a dummy does, unless
    /// `extra` has one of these headers. Neither the key nor a value of `extra` that could be a
    /// secret reaches a result.
    pub fn new(
        upstream: Upstream,
        key: Option<&str>,
        extra: &[(String, String)],
    ) -> Result<Self, TransportError> {
        let extra = extra.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
        let extra: Vec<_> = extra.collect();
        let private = || extra.iter().filter(|(name, value)| !Self::is_public(name, value));
        let values = || private().map(|(_, value)| value.as_str());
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

    /// Whether reports may show a header's value. A word that the suites use themselves, such as
    /// `anthropic`, is no secret, and hiding it would blot out every report.
    pub fn is_public(name: &str, value: &str) -> bool {
        let (name, value) = (name.to_ascii_lowercase(), value.to_ascii_lowercase());
        let is_common = || PROTOCOL_WORDS.contains(&value) || Suite::mentions(&value);
        matches!(&*name, "anthropic-beta" | "anthropic-version")
            || (!SECRET_NAMES.iter().any(|word| name.contains(word)) && is_common())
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
        let mut reading = None;
        let ending = timeout(limit, self.exchange(&asked, &mut reading, watch)).await;
        let response = reading.map(|(headers, capture): (Headers, Capture)| {
            let ending = ending.as_ref().ok().and_then(|ending| ending.as_ref().ok());
            let response = capture.finish(ending.copied().unwrap_or(Ending::ClientAbort));
            // A tape keeps few headers, and a client reads the body in the way that it asked for.
            Response { headers, is_stream: stream && response.status == 200, ..response }
        });
        let answer = match ending {
            Ok(Ok(_)) => Ok(answer_in(response.as_ref().expect("it has ended"))),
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
        timeout(limit, probe).await.ok()?
    }

    /// `reading` keeps what has arrived, also if the future is dropped.
    async fn exchange(
        &self,
        asked: &Request,
        reading: &mut Option<(Headers, Capture)>,
        mut watch: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Ending, TransportError> {
        let start = Instant::now();
        let mut live = self.transport.send(self.outgoing(asked)?).await?;
        let (_, capture) =
            reading.insert((all_headers(&live.headers), Capture::new(&live, start, false)));
        let (mut parser, mut goes_on) = (Parser::new(), true);
        while goes_on {
            let chunk = match live.body.next().await? {
                Piece::Chunk(chunk) => chunk,
                Piece::End(ending) => return Ok(ending),
            };
            goes_on = capture.push(&chunk).is_ok();
            parser.feed(
                &chunk,
                &mut OnEvent(|event: Event<'_>| goes_on &= watch(event).is_continue()),
            );
        }
        Ok(Ending::ClientAbort)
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
