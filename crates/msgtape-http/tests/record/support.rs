//! A recorder between a scripted upstream and a client.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use msgtape_http::record::{Recorder, RecorderOptions, RecordingSummary};
use msgtape_http::server::{Body, Chunk, Handler, LOOPBACK, Response, Server};
use msgtape_http::transport::{self, Piece, Request, Transport, Upstream};
use msgtape_protocol::{Ending, StreamWriter};
use msgtape_tape::Tape;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

pub const QUESTION: &str =
    r#"{"model":"claude-sonnet-4-6","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}"#;

pub struct Rig {
    pub recorder: Recorder,
    pub client: Transport,
    pub folder: TempDir,
    _servers: Vec<Server>,
}

/// A request that reached a [`Rig::by_hand`] upstream, and the way to answer it.
pub type Call = (msgtape_http::server::Request, tokio::sync::oneshot::Sender<Response>);

impl Rig {
    pub fn new(upstream: impl Handler) -> Self {
        let upstream = Server::bind(LOOPBACK, upstream).unwrap();
        let mut rig = Self::before(transport(&upstream.base_url()), RecorderOptions::default());
        rig._servers.push(upstream);
        rig
    }

    /// A rig whose upstream leaves each answer to the test.
    pub fn by_hand() -> (Self, mpsc::UnboundedReceiver<Call>) {
        let (calls, received) = mpsc::unbounded_channel();
        let rig = Self::new(move |request| {
            let (sender, answer) = tokio::sync::oneshot::channel();
            calls.send((request, sender)).unwrap();
            async { answer.await.unwrap() }
        });
        (rig, received)
    }

    pub fn before(upstream: Transport, options: RecorderOptions) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let recorder = Recorder::start(folder.path().join("tape"), upstream, options).unwrap();
        let server = Server::bind(LOOPBACK, recorder.clone()).unwrap();
        Self { recorder, client: transport(&server.base_url()), folder, _servers: vec![server] }
    }

    /// Sends the usual question in the background.
    pub fn begin(&self) -> tokio::task::JoinHandle<transport::Response> {
        let client = self.client.clone();
        tokio::spawn(async move { client.send(question()).await.unwrap() })
    }

    pub async fn call(&self, request: Request) -> (u16, String, Ending) {
        let mut response = self.client.send(request).await.unwrap();
        let (body, ending) = response.body.collect().await.unwrap();
        (response.status, String::from_utf8(body).unwrap(), ending)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What a crash would leave now.
    pub fn so_far(&self) -> Tape {
        Tape::open(self.path("tape.recording")).unwrap()
    }

    /// Finishes a recording that must succeed.
    pub async fn saved(&self) -> (Tape, RecordingSummary) {
        let outcome = self.recorder.finish(true).await;
        assert!(outcome.is_saved(), "{outcome}");
        (Tape::open(&outcome.tape).unwrap(), outcome)
    }

    /// The response of a saved tape's one exchange.
    pub async fn only_response(&self) -> msgtape_tape::Response {
        let [exchange] = self.saved().await.0.exchanges.try_into().unwrap();
        exchange.response.unwrap()
    }
}

pub fn transport(url: &str) -> Transport {
    Transport::new(Upstream::parse(url).unwrap()).unwrap()
}

pub fn question() -> Request {
    Request::post("/v1/messages", QUESTION)
}

pub fn answer() -> String {
    StreamWriter::new("claude-sonnet-4-6").padded().text(&["Héllo ", "🌊"]).finish("end_turn")
}

pub fn scripted(body: impl Into<Bytes>, ending: Ending) -> Response {
    Response::event_stream(Body::script([Chunk::now(body)], ending))
}

/// An upstream that always gives the usual answer.
pub async fn answering(_: msgtape_http::server::Request) -> Response {
    scripted(answer(), Ending::Complete)
}

/// Waits for exactly these bytes.
pub async fn receive(response: &mut transport::Response, expected: &[u8]) {
    let mut received = Vec::new();
    while received.len() < expected.len() {
        match response.body.next().await.unwrap() {
            Piece::Chunk(chunk) => received.extend(chunk),
            end => panic!("{end:?} after {:?}", String::from_utf8_lossy(&received)),
        }
    }
    assert_eq!(received, expected);
}

/// Reads a socket up to and including `end`.
pub async fn read_until(socket: &mut TcpStream, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        text.push(socket.read_u8().await.unwrap().into());
    }
    text
}

/// The names in a folder, sorted.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
