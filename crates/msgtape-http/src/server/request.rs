//! Reads a request's body, within limits of size and time.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method, Uri};
use msgtape_protocol::limits::REQUEST_BYTES;
use msgtape_protocol::{Headers, Platform};
use msgtape_tape::compression::Encoding;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::BUFFER_BYTES;

/// A request whose body has arrived in full.
#[derive(Debug, Clone)]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
    /// Its headers, less `content-encoding` and `content-length` if the body was decompressed.
    pub headers: HeaderMap,
    /// Its body, with gzip or deflate undone. Any other encoding is left as it came.
    pub body: Bytes,
    /// The client's end of the connection.
    pub peer: SocketAddr,
    /// How it came.
    pub arrival: Arrival,
}

/// What the rest of a [`Request`] no longer shows, once it has been routed and translated.
#[derive(Debug, Clone, Default)]
pub struct Arrival {
    /// The platform whose form it had, if the [edge](crate::edge) has translated it.
    pub platform: Platform,
    /// The host that the client believes it is talking to, if it came through the intercepting proxy.
    pub(crate) intercepted: Option<Authority>,
    /// The path and query as they were sent.
    pub(crate) target: Uri,
    /// The headers and body as they were sent, if it was signed and compressed.
    pub(crate) compressed: Option<Box<(HeaderMap, Bytes)>>,
}

/// Why a request's body is refused.
pub(super) struct Unread {
    pub status: u16,
    pub cause: String,
}

/// The client has hung up, which is no fault in its request.
pub(super) const BROKE_OFF: &str = "the request body broke off";

impl Request {
    pub(super) fn of_head(
        head: hyper::http::request::Parts,
        peer: SocketAddr,
        intercepted: Option<Authority>,
    ) -> Self {
        let arrival = Arrival { intercepted, target: head.uri.clone(), ..Arrival::default() };
        Self {
            method: head.method,
            uri: head.uri,
            headers: head.headers,
            body: Bytes::new(),
            peer,
            arrival,
        }
    }

    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The path with its query.
    pub fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }
}

impl From<Request> for msgtape_protocol::Request {
    fn from(request: Request) -> Self {
        Self {
            method: request.method.to_string(),
            path: request.target().into(),
            headers: Some(all_headers(&request.headers)),
            body: Some(request.body.into()),
            platform: request.arrival.platform,
            ..Self::default()
        }
    }
}

/// Every header as text, keys included, where a tape keeps only a few.
pub fn all_headers(headers: &HeaderMap) -> Headers {
    headers.iter().map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes()))).collect()
}

/// Large bodies being read at a time. The rest wait in the kernel, which keeps our memory flat.
const LARGE_READS: usize = 4;

/// How long a large body keeps its turn, so that a slow client holds up nobody.
const TURN: Duration = Duration::from_millis(25);

/// Below this rate, sustained, a client runs out of the server's patience.
const SLOWEST_BYTES_PER_SECOND: f64 = 16_384.0;

pub(super) struct Reader {
    turns: Semaphore,
    patience: Duration,
    /// The latest large body. Reusing its memory spares the next a page fault for every 4 KiB.
    latest: Mutex<Bytes>,
}

impl Reader {
    pub fn new(patience: Duration) -> Self {
        Self { turns: Semaphore::new(LARGE_READS), patience, latest: Mutex::default() }
    }

    /// Gives the request its body, unless that is refused.
    pub async fn read(
        &self,
        mut request: Request,
        mut incoming: Incoming,
    ) -> (Request, Result<(), Unread>) {
        let read = match self.collect_in_turn(&mut incoming).await {
            Ok(body) => decompress(&mut request, body).await.map(|body| request.body = body),
            Err(unread) => {
                // Closing on unread bytes would reset the connection, and could lose the refusal.
                let discard = async move { while let Some(Ok(_)) = incoming.frame().await {} };
                tokio::spawn(timeout(self.patience, discard));
                Err(unread)
            }
        };
        (request, read)
    }

    async fn collect_in_turn(&self, incoming: &mut Incoming) -> Result<Bytes, Unread> {
        let announced = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > REQUEST_BYTES {
            return Err(too_large());
        }
        let mut collecting = std::pin::pin!(self.collect(incoming, announced));
        if announced > BUFFER_BYTES {
            let _turn = self.turns.acquire().await;
            if let Ok(collected) = timeout(TURN, &mut collecting).await {
                return collected;
            }
        }
        collecting.await
    }

    async fn collect(&self, incoming: &mut Incoming, announced: usize) -> Result<Bytes, Unread> {
        let is_large = announced > BUFFER_BYTES;
        let mut body = is_large.then(|| self.spare()).flatten().unwrap_or_default();
        // An announced length is only a claim, so it reserves little.
        body.reserve(announced.min(1 << 20));
        let mut deadline = Instant::now() + self.patience;
        while !incoming.is_end_stream() {
            let frame = match timeout_at(deadline, incoming.frame()).await {
                Ok(Some(Ok(frame))) => frame,
                Ok(None) => break,
                Ok(Some(Err(_))) => return Err(refuse(400, BROKE_OFF)),
                Err(_) => return Err(self.too_slow()),
            };
            let Some(data) = frame.data_ref() else { continue };
            if body.len() + data.len() > REQUEST_BYTES {
                return Err(too_large());
            }
            body.extend_from_slice(data);
            let earned = Duration::from_secs_f64(data.len() as f64 / SLOWEST_BYTES_PER_SECOND);
            deadline = (deadline + earned).min(Instant::now() + self.patience);
        }
        let body = body.freeze();
        if is_large && let Ok(mut latest) = self.latest.lock() {
            *latest = body.clone();
        }
        Ok(body)
    }

    /// The memory of the latest large body, unless that is still in use.
    fn spare(&self) -> Option<BytesMut> {
        let mut spare = std::mem::take(&mut *self.latest.lock().ok()?).try_into_mut().ok()?;
        spare.clear();
        Some(spare)
    }

    fn too_slow(&self) -> Unread {
        refuse(408, &format!("the request body stalled past the limit of {:?}", self.patience))
    }
}

/// Whether a request has AWS's signature, which covers its host, its headers and its body.
pub(crate) fn is_signed(headers: &HeaderMap) -> bool {
    headers.get("authorization").is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
}

async fn decompress(request: &mut Request, body: Bytes) -> Result<Bytes, Unread> {
    let headers = &mut request.headers;
    let name = headers.get(CONTENT_ENCODING).and_then(|name| name.to_str().ok());
    let Some(encoding) = name.and_then(Encoding::named) else { return Ok(body) };
    request.arrival.compressed = is_signed(headers).then(|| (headers.clone(), body.clone()).into());
    headers.remove(CONTENT_ENCODING);
    headers.remove(CONTENT_LENGTH);
    let inflate = move || encoding.decompress(&body, REQUEST_BYTES);
    match tokio::task::spawn_blocking(inflate).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(plain) => plain.map(Bytes::from).ok_or_else(too_large),
        Err(cause) => Err(refuse(400, &format!("the request body does not decompress: {cause}"))),
    }
}

fn too_large() -> Unread {
    let megabytes = REQUEST_BYTES / 1_000_000;
    refuse(413, &format!("the request is larger than the limit of {megabytes} MB"))
}

fn refuse(status: u16, cause: &str) -> Unread {
    Unread { status, cause: cause.into() }
}
