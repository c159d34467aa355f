//! The way to a host that is not intercepted.

use std::io;

use hyper::Uri;
use hyper::http::uri::Authority;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::door::read_head;
use super::hosts::bare;
use crate::server::PATIENCE;

/// Connects as the command would have without msgtape: directly, or through the user's own proxy.
pub(super) struct Tunnels(Matcher);

impl Tunnels {
    pub fn from_environment() -> Self {
        Self(Matcher::from_env())
    }

    pub async fn open(&self, target: &Authority) -> io::Result<TcpStream> {
        timeout(PATIENCE, self.connect(target)).await?
    }

    async fn connect(&self, target: &Authority) -> io::Result<TcpStream> {
        let url: Uri = format!("https://{target}").parse().map_err(io::Error::other)?;
        let Some(proxy) = self.0.intercept(&url) else { return dial(&url, 443).await };
        if proxy.uri().scheme_str() != Some("http") {
            return Err(io::Error::other("your own HTTPS_PROXY must be an http:// URL"));
        }
        let mut stream = dial(proxy.uri(), 80).await?;
        let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
        let credentials = credentials.map(|value| format!("proxy-authorization: {value}\r\n"));
        let head = format!(
            "CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{}\r\n",
            credentials.unwrap_or_default()
        );
        stream.write_all(head.as_bytes()).await?;
        let answer = read_head(&mut stream).await.unwrap_or_default();
        match answer.split(' ').nth(1).and_then(|status| status.parse::<u16>().ok()) {
            Some(200..300) => Ok(stream),
            Some(status) => Err(io::Error::other(format!("your own proxy answered {status}"))),
            None => Err(io::Error::other("your own proxy did not answer")),
        }
    }
}

async fn dial(url: &Uri, usual_port: u16) -> io::Result<TcpStream> {
    let host = bare(url.host().unwrap_or_default());
    let stream = TcpStream::connect((host, url.port_u16().unwrap_or(usual_port))).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
