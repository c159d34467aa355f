//! Two requests on one connection, which the transport never does.

use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::handshake;
use hyper::header::HOST;
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use msgtape_http::transport;
use tokio::net::TcpStream;

/// Whether the second request is answered. `None` if the first is not, or the URL is not `http`.
pub(super) async fn probe(base_url: &str, request: transport::Request) -> Option<bool> {
    let uri: Uri = format!("{}{}", base_url.trim_end_matches('/'), request.path).parse().ok()?;
    let authority = uri.authority().filter(|_| uri.scheme_str() == Some("http"))?;
    let host = authority.host().trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, authority.port_u16().unwrap_or(80))).await.ok()?;
    let (mut sender, connection) = handshake(TokioIo::new(socket)).await.ok()?;
    tokio::spawn(connection);
    let mut exchange = async || {
        let post = Request::post(uri.path()).header(HOST, authority.as_str());
        let mut post = post.body(Full::new(request.body.clone())).ok()?;
        post.headers_mut().extend(request.headers.clone());
        sender.ready().await.ok()?;
        sender.send_request(post).await.ok()?.into_body().collect().await.ok()
    };
    exchange().await?;
    Some(exchange().await.is_some())
}
