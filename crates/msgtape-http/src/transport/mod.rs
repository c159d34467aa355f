//! The HTTP client behind the recorder, the live driver and the conformance suites.
//!
//! A request is sent at most once, and only to the [`Upstream`]: no redirect is followed and nothing
//! is retried. Each has a connection of its own. Servers close idle connections unannounced, and a
//! request lost that way cannot be told from one that was received, so it could not be sent again.
//!
//! ```no_run
//! use msgtape_http::transport::{Piece, Request, Transport, Upstream};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let transport = Transport::new(Upstream::parse("http://127.0.0.1:8080")?)?;
//! let request = Request::post("/v1/messages", "{}").header("anthropic-version", "2023-06-01")?;
//! let mut response = transport.send(request).await?;
//! while let Piece::Chunk(chunk) = response.body.next().await? {
//!     print!("{}", String::from_utf8_lossy(&chunk));
//! }
//! # Ok(())
//! # }
//! ```

mod body;
mod error;
mod tls;
mod upstream;
mod upstreams;

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue};
pub use hyper::{HeaderMap, Method};

pub use body::{Body, Piece};
pub use error::TransportError;
pub(crate) use tls::crypto_provider;
pub use upstream::Upstream;
pub use upstreams::Upstreams;
pub(crate) use upstreams::{Destination, base_path, base_url_variables};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Sends requests to one upstream. Clones are cheap. Only connecting has a time limit.
#[derive(Clone)]
pub struct Transport {
    client: reqwest::Client,
    upstream: Upstream,
}

/// A request. It has no `Debug`, since its headers hold a key.
#[derive(Clone, Default)]
pub struct Request {
    /// The method.
    pub method: Method,
    /// The path and query below the upstream's base URL, such as `/v1/messages`.
    pub path: String,
    /// The headers. The transport adds `host` and `content-length`, and sets `accept-encoding`
    /// unless a signature covers them.
    pub headers: HeaderMap,
    /// The body.
    pub body: Bytes,
}

/// A response whose body is still arriving. Dropping it hangs up.
#[derive(Debug)]
pub struct Response {
    /// The status.
    pub status: u16,
    /// The headers; for a compressed body, less `content-encoding` and `content-length`.
    pub headers: HeaderMap,
    /// The decompressed body.
    pub body: Body,
}

impl Transport {
    /// Reads the trusted certificates if the upstream needs them. It does not connect.
    pub fn new(upstream: Upstream) -> Result<Self, TransportError> {
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::config(&upstream)?)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true)
            .no_proxy();
        if let Some(proxy) = upstream.proxy() {
            builder = builder.proxy(reqwest::Proxy::all(proxy.clone()).map_err(error::setup)?);
        }
        Ok(Self { client: builder.build().map_err(error::setup)?, upstream })
    }

    /// Where requests go.
    pub fn upstream(&self) -> &Upstream {
        &self.upstream
    }

    /// Sends the request and waits for the response's head. Dropping the future hangs up.
    pub async fn send(&self, request: Request) -> Result<Response, TransportError> {
        let Request { method, path, mut headers, body } = request;
        if !crate::server::is_signed(&headers) {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(body::ACCEPTED));
        }
        let sending = self.client.request(method, self.upstream.join(&path)).headers(headers);
        let mut response = match sending.body(body).send().await {
            Ok(response) => response,
            Err(cause) => return Err(TransportError::unanswered(&self.upstream, cause)),
        };
        let mut headers = std::mem::take(response.headers_mut());
        let decompressor = body::take_decompressor(&mut headers)?;
        let status = response.status().as_u16();
        Ok(Response { status, headers, body: Body::new(response, decompressor) })
    }
}

impl std::fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Transport").field(&self.upstream).finish()
    }
}

impl Request {
    /// A `GET`.
    pub fn get(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// A `POST` of JSON.
    pub fn post(path: impl Into<String>, body: impl Into<Bytes>) -> Self {
        let json = (CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let headers = HeaderMap::from_iter([json]);
        Self { method: Method::POST, path: path.into(), headers, body: body.into() }
    }

    /// Sets a header. An error names the header, and never shows its value.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, TransportError> {
        let invalid = || TransportError::Header(name.into());
        let value = HeaderValue::from_str(value).map_err(|_| invalid())?;
        self.headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        Ok(self)
    }
}

impl Response {
    /// A header's first value, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether `content-type` says that the body is server-sent events.
    pub fn is_stream(&self) -> bool {
        let media_type = self.header("content-type").and_then(|value| value.split(';').next());
        media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("text/event-stream"))
    }
}
