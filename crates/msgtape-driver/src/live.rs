//! A real server as the upstream.

use std::time::{Duration, SystemTime};

use msgtape_client::Request;
use msgtape_http::transport::{self, Piece, Transport};
use msgtape_protocol::Ending;

use super::{Head, Upstream};

/// Sends over HTTP, and really waits. It needs a tokio runtime.
#[derive(Debug)]
pub struct Live {
    transport: Transport,
    key: Key,
    body: Option<transport::Body>,
}

/// The credential that goes with each request. `Debug` does not show it.
#[derive(Clone)]
pub struct Key {
    header: &'static str,
    value: String,
}

/// The upstream needs a key, and the environment has none.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} needs a key: set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, or use a local --upstream"
)]
pub struct MissingKey(String);

/// After this long without data the response is given up, as in the official SDKs.
const SILENCE: Duration = Duration::from_secs(300);

impl Live {
    /// It does not connect yet.
    pub fn new(transport: Transport, key: Key) -> Self {
        Self { transport, key, body: None }
    }
}

impl Key {
    /// A key that is none, for servers that only want the header.
    pub fn dummy() -> Self {
        Self { header: "x-api-key", value: "msgtape-dummy-key".into() }
    }

    /// `ANTHROPIC_API_KEY`, else `ANTHROPIC_AUTH_TOKEN`, else a dummy if the upstream is loopback.
    /// `variable` reads the environment.
    pub fn choose(
        upstream: &transport::Upstream,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, MissingKey> {
        let read = |name, header, scheme: &str| {
            let value = variable(name).filter(|value| !value.trim().is_empty())?;
            Some(Self { header, value: format!("{scheme}{}", value.trim()) })
        };
        read("ANTHROPIC_API_KEY", "x-api-key", "")
            .or_else(|| read("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer "))
            .or_else(|| upstream.is_loopback().then(Self::dummy))
            .ok_or_else(|| MissingKey(upstream.to_string()))
    }

    pub(super) fn header(&self) -> (&'static str, &str) {
        (self.header, &self.value)
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Key").field(&self.header).finish_non_exhaustive()
    }
}

impl Upstream for Live {
    async fn send(&mut self, request: &Request) -> Result<Head, String> {
        let mut headers = request.headers().chain([self.key.header()]);
        let post = transport::Request::post(Request::PATH, request.body().to_owned());
        let post = headers.try_fold(post, |post, (name, value)| post.header(name, value));
        let sending = self.transport.send(post.map_err(|error| error.to_string())?);
        let Ok(response) = tokio::time::timeout(SILENCE, sending).await else {
            return Err(format!("{} was silent for {SILENCE:?}", self.transport.upstream()));
        };
        let response = response.map_err(|error| error.to_string())?;
        let headers = response.headers.iter();
        let headers = headers
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        let head = Head { status: response.status, headers: headers.collect() };
        self.body = Some(response.body);
        Ok(head)
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        let body = self.body.as_mut().ok_or(Ending::ClientAbort)?;
        match tokio::time::timeout(SILENCE, body.next()).await {
            Ok(Ok(Piece::Chunk(chunk))) => Ok(chunk.into()),
            Ok(Ok(Piece::End(ending))) => Err(ending),
            Ok(Err(_)) | Err(_) => Err(Ending::ClosedEarly),
        }
    }

    fn hang_up(&mut self) {
        self.body = None;
    }

    async fn wait(&mut self, delay: Duration) {
        tokio::time::sleep(delay).await;
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(url: &str, set: &[(&str, &str)]) -> Result<String, String> {
        let variable = |name: &str| Some(set.iter().find(|(known, _)| *known == name)?.1.into());
        let key = Key::choose(&transport::Upstream::parse(url).unwrap(), variable);
        key.map(|key| format!("{}: {}", key.header, key.value)).map_err(|error| error.to_string())
    }

    #[test]
    fn only_a_loopback_upstream_needs_no_key() {
        let api = transport::Upstream::API;
        let missing = choose(api, &[("ANTHROPIC_API_KEY", " ")]).unwrap_err();
        assert!(
            missing.starts_with("https://api.anthropic.com needs a key: set ANTHROPIC_API_KEY")
        );
        assert_eq!(choose("http://127.0.0.1:8080", &[]).unwrap(), "x-api-key: msgtape-dummy-key");
    }

    #[test]
    fn a_key_comes_before_a_token_and_neither_is_shown() {
        let set = [("ANTHROPIC_AUTH_TOKEN", "token"), ("ANTHROPIC_API_KEY", "key\r\n")];
        assert_eq!(choose("http://localhost", &set).unwrap(), "x-api-key: key");
        assert_eq!(choose("http://localhost", &set[..1]).unwrap(), "authorization: Bearer token");
        assert!(!format!("{:?}", Key::dummy()).contains("dummy"));
    }
}
