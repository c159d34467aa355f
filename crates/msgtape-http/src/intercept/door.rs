//! The start of a connection to the proxy: `CONNECT`, and then the TLS handshake.

use hyper::http::uri::Authority;
use msgtape_protocol::Platform;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

use super::authority::CertificateAuthority;
use super::hosts::{Hosts, bare};
use super::tunnel::Tunnels;
use crate::server::{Door, PATIENCE, Stream};

/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 0x16;
const HEAD_BYTES: usize = 16 << 10;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

pub(super) struct ProxyDoor {
    hosts: Hosts,
    authority: CertificateAuthority,
    tunnels: Tunnels,
}

impl ProxyDoor {
    pub fn new(hosts: Hosts, authority: CertificateAuthority) -> Self {
        Self { hosts, authority, tunnels: Tunnels::from_environment() }
    }

    /// Answers a `CONNECT`, and gives its target if that is to be intercepted.
    async fn connect(&self, stream: &mut TcpStream) -> Option<Authority> {
        let head = timeout(PATIENCE, read_head(stream)).await.ok()??;
        let target = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next());
        let Some(target) = target.and_then(|target| target.parse::<Authority>().ok()) else {
            return refuse(stream, 405, "this proxy is for https URLs only").await;
        };
        let host = bare(target.host());
        if self.hosts.contains(&host) {
            return stream.write_all(ESTABLISHED).await.ok().map(|()| target);
        }
        if Platform::of_host(&host).is_some() {
            // A tunnel would lead to the real service.
            let cause = format!("the region is unknown, so add --intercept-host {host}");
            return refuse(stream, 502, &cause).await;
        }
        let mut far = match self.tunnels.open(&target).await {
            Ok(far) => far,
            Err(cause) => {
                return refuse(stream, 502, &format!("cannot reach {target}: {cause}")).await;
            }
        };
        stream.write_all(ESTABLISHED).await.ok()?;
        // How a tunnel ends is for its two ends to notice.
        let _ = tokio::io::copy_bidirectional(stream, &mut far).await;
        None
    }

    /// Without a `target`, the client came straight with its handshake, which names the host.
    async fn handshake(
        &self,
        stream: TcpStream,
        target: Option<Authority>,
    ) -> Option<(TlsStream<TcpStream>, Option<Authority>)> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await.ok()?;
        let target = target.or_else(|| start.client_hello().server_name()?.parse().ok());
        let target = target.filter(|target| self.hosts.contains(target.host()))?;
        let config = self.authority.config_for(&bare(target.host())).ok()?;
        Some((start.into_stream(config).await.ok()?, Some(target)))
    }
}

impl Door for ProxyDoor {
    type Stream = TlsStream<TcpStream>;

    async fn admit(&self, mut stream: TcpStream) -> Option<(Self::Stream, Option<Authority>)> {
        let mut first = [0];
        timeout(PATIENCE, stream.peek(&mut first)).await.ok()?.ok()?;
        let target =
            if first == [HANDSHAKE] { None } else { Some(self.connect(&mut stream).await?) };
        timeout(PATIENCE, self.handshake(stream, target)).await.ok()?
    }
}

impl Stream for TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

/// Reads an HTTP head a byte at a time, so that nothing after it is taken.
pub(super) async fn read_head(stream: &mut TcpStream) -> Option<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok().filter(|_| head.len() < HEAD_BYTES)?);
    }
    Some(String::from_utf8_lossy(&head).into())
}

/// Clients show only the status line of a proxy's refusal, so the cause goes there.
async fn refuse(stream: &mut TcpStream, status: u16, cause: &str) -> Option<Authority> {
    let head = format!(
        "HTTP/1.1 {status} msgtape: {cause}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.ok().and(None)
}
