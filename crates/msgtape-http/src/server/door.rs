//! What happens to a connection before it speaks HTTP.

use hyper::http::uri::Authority;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

/// Admits a server's connections.
pub(crate) trait Door: Send + Sync + 'static {
    type Stream: Stream;

    /// The stream that speaks HTTP, and the host that it was intercepted for. `None` if the door
    /// has dealt with the connection itself.
    fn admit(
        &self,
        stream: TcpStream,
    ) -> impl Future<Output = Option<(Self::Stream, Option<Authority>)>> + Send;
}

/// A TCP connection, or TLS over one.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn tcp(&self) -> &TcpStream;
}

/// Admits every connection as it is.
pub(super) struct Open;

impl Door for Open {
    type Stream = TcpStream;

    async fn admit(&self, stream: TcpStream) -> Option<(TcpStream, Option<Authority>)> {
        Some((stream, None))
    }
}

impl Stream for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}
