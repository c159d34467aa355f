//! The HTTP/1.1 server under the recorder, the replay server and the conformance suites.
//!
//! ```
//! use std::time::Duration;
//!
//! use msgtape_http::server::{Body, Chunk, LOOPBACK, Request, Response, Server};
//! use msgtape_protocol::Ending;
//!
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let server = Server::bind(LOOPBACK, |request: Request| async move {
//!     let echo = Chunk::after(Duration::from_millis(5), request.body);
//!     Response::event_stream(Body::script([echo], Ending::Reset))
//! })?;
//! assert!(server.base_url().starts_with("http://127.0.0.1:"));
//! server.stop().await;
//! # Ok(()) }
//! ```

mod body;
mod door;
mod request;
mod response;
mod socket;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use msgtape_protocol::Endpoint;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use body::{Body, BodySender, Chunk, Delivery, HungUp};
pub(crate) use door::{Door, Stream};
#[cfg(feature = "record")]
pub(crate) use request::is_signed;
pub use request::{Arrival, Request, all_headers};
#[cfg(feature = "record")]
pub(crate) use response::REQUEST_ID;
pub use response::Response;

use crate::edge;
use request::{Reader, Unread};
use socket::{Link, Socket};

/// A free port on 127.0.0.1.
pub const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// How long a client may send or read nothing before it is dropped.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// How long responses in flight get to finish when the server stops.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// What any connection may buffer, and the limit on a request's head.
const BUFFER_BYTES: usize = 16 << 10;

/// What a connection may buffer if it is one of a few. A long request then takes fewer reads.
const ROOMY_BUFFER_BYTES: usize = 256 << 10;
const ROOMY_CONNECTIONS: usize = 4;

/// A listening server. Dropping it ends every connection at once.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    stopping: watch::Sender<bool>,
    accepting: JoinHandle<()>,
}

/// Answers requests. Any `Fn(Request) -> impl Future<Output = Response>` is one.
///
/// The future is dropped if the client hangs up before it resolves.
pub trait Handler: Send + Sync + 'static {
    /// The response to one request.
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send;

    /// Learns of a request that was refused before [`handle`](Self::handle) could have it, such as
    /// one that is too large. `request` may lack its body.
    fn refused(&self, _request: &Request, _cause: &str) {}
}

impl<F, Answer> Handler for F
where
    F: Fn(Request) -> Answer + Send + Sync + 'static,
    Answer: Future<Output = Response> + Send,
{
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send {
        self(request)
    }
}

impl Server {
    /// Listens on `address` and serves in the background.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn bind(address: SocketAddr, handler: impl Handler) -> io::Result<Self> {
        Self::bind_with_patience(address, PATIENCE, handler)
    }

    /// Like [`Server::bind`], with another limit than [`PATIENCE`].
    pub fn bind_with_patience(
        address: SocketAddr,
        patience: Duration,
        handler: impl Handler,
    ) -> io::Result<Self> {
        Self::bind_behind(door::Open, address, patience, handler)
    }

    pub(crate) fn bind_behind(
        door: impl Door,
        address: SocketAddr,
        patience: Duration,
        handler: impl Handler,
    ) -> io::Result<Self> {
        let listener = listen(address)?;
        let address = listener.local_addr()?;
        let (stopping, stop) = watch::channel(false);
        let site = Site { door, handler, reader: Reader::new(patience), patience };
        let accepting = tokio::spawn(accept(listener, Arc::new(site), stop));
        Ok(Self { address, stopping, accepting })
    }

    /// The address that was bound, with its port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://host:port`, as a client on this machine reaches it.
    pub fn base_url(&self) -> String {
        let host = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        format!("http://{}", SocketAddr::new(host, self.address.port()))
    }

    /// Stops accepting, gives responses in flight two seconds, and ends what is left.
    ///
    /// On return, every handler has been dropped and every [`Delivery`] reported.
    pub async fn stop(mut self) {
        self.stopping.send_replace(true);
        // The task can only fail by a panic, which the panic hook has already shown.
        let _ = (&mut self.accepting).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

/// What all connections share.
struct Site<D, H> {
    door: D,
    handler: H,
    reader: Reader,
    patience: Duration,
}

impl<D, H: Handler> Site<D, H> {
    async fn answer(&self, head: Request, body: Incoming) -> Response {
        let (request, Unread { status, cause }) = match self.reader.read(head, body).await {
            (request, Ok(())) => return self.handler.handle(request).await,
            (request, Err(unread)) => (request, unread),
        };
        let refusal = Response::error(status, format!("msgtape: {cause}")).without_retry();
        if cause != request::BROKE_OFF {
            self.handler.refused(&request, &cause);
        }
        // Boxed, so that its size is not added to that of every request.
        let refusal = Box::pin(edge::encode(edge::platform_of(&request), Endpoint::Other, refusal));
        refusal.await.with_header("connection", "close")
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another process take over the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn accept<D: Door, H: Handler>(
    listener: TcpListener,
    site: Arc<Site<D, H>>,
    mut stop: watch::Receiver<bool>,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    let is_roomy = connections.len() < ROOMY_CONNECTIONS;
                    let buffer = if is_roomy { ROOMY_BUFFER_BYTES } else { BUFFER_BYTES };
                    connections.spawn(serve(stream, peer, buffer, site.clone(), stop.clone()));
                }
                // Out of file descriptors, most likely: closing connections will free some.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
            Some(_) = connections.join_next() => {}
            _ = stop.changed() => break,
        }
    }
    drop(listener);
    let finished = async { while connections.join_next().await.is_some() {} };
    let _ = tokio::time::timeout(STOP_GRACE, finished).await;
    connections.shutdown().await;
}

async fn serve<D: Door, H: Handler>(
    stream: TcpStream,
    peer: SocketAddr,
    buffer: usize,
    site: Arc<Site<D, H>>,
    mut stop: watch::Receiver<bool>,
) {
    // Nagle's algorithm would hold each event for 40 ms. This fails only on a dead socket.
    let _ = stream.set_nodelay(true);
    let admitted = tokio::select! {
        biased;
        admitted = site.door.admit(stream) => admitted,
        _ = stop.changed() => None,
    };
    let Some((stream, intercepted)) = admitted else { return };
    let (site, link, intercepted) = (&*site, &Arc::new(Link::default()), &intercepted);
    let service = service_fn(|request: hyper::Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let response = site.answer(Request::of_head(head, peer, intercepted.clone()), body).await;
        Ok::<_, Infallible>(response.into_hyper(link.clone(), site.patience))
    });
    let socket = TokioIo::new(Socket::new(stream, link.clone(), site.patience));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(site.patience)
            .max_header_size(BUFFER_BYTES)
            .max_buf_size(buffer)
            .serve_connection(socket, service)
    );
    // A connection's failure is its client's affair; a handler learns of it as a `Delivery`.
    tokio::select! {
        biased;
        _ = &mut connection => {}
        _ = stop.changed() => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

/// Where the control API's paths start.
pub(crate) const CONTROL_PREFIX: &str = "/_msgtape/";

/// The answer to a control call, from a handler that has no control API. It fails nothing, since
/// the pytest plugin makes such a call even if no test uses it.
pub(crate) fn decline_control(request: &Request) -> Option<Response> {
    let cause = "only `msgtape replay` has the control API";
    request.uri.path().starts_with(CONTROL_PREFIX).then(|| Response::error(404, cause))
}
