//! A client that keeps its connection, as the SDKs do.

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use crate::Bench;
use crate::process::HEADERS;

pub struct Connection<'a> {
    runtime: &'a Runtime,
    sender: SendRequest<Full<Bytes>>,
    url: Uri,
}

impl Bench {
    pub fn connect(&self, base_url: &str) -> anyhow::Result<Connection<'_>> {
        Connection::open(&self.runtime, base_url)
    }

    /// The status and body of the answer to a messages request, on a connection of its own.
    pub fn ask(&self, base_url: &str, request: &str) -> anyhow::Result<(u16, Bytes)> {
        self.connect(base_url)?.ask(request.into())
    }
}

impl<'a> Connection<'a> {
    pub fn open(runtime: &'a Runtime, base_url: &str) -> anyhow::Result<Self> {
        let url: Uri = format!("{base_url}/v1/messages").parse()?;
        runtime.block_on(async {
            let stream = TcpStream::connect(host(&url)).await?;
            stream.set_nodelay(true)?;
            let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            Ok(Self { runtime, sender, url })
        })
    }

    /// The status and body of the answer to a messages request.
    pub fn ask(&mut self, body: String) -> anyhow::Result<(u16, Bytes)> {
        let headers = [("host", host(&self.url)), ("content-type", "application/json")];
        let request = HEADERS
            .into_iter()
            .chain(headers)
            .fold(Request::post(self.url.path()), |request, (name, value)| {
                request.header(name, value)
            });
        self.runtime.block_on(async {
            self.sender.ready().await?;
            let response = self.sender.send_request(request.body(body.into())?).await?;
            Ok((response.status().as_u16(), response.collect().await?.to_bytes()))
        })
    }
}

fn host(url: &Uri) -> &str {
    url.authority().map_or("", |authority| authority.as_str())
}
