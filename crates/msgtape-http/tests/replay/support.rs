//! Tapes made in memory, and clients that show what came over the wire.

use std::net::SocketAddr;
use std::path::Path;

use msgtape_http::replay::{Options, ProblemKind, Run, Verdict};
use msgtape_http::server::{LOOPBACK, Server};
use msgtape_http::transport::{self, HeaderMap, Transport, Upstream};
use msgtape_protocol::{ApiError, Ending, Reply, StreamWriter};
use msgtape_tape::{Exchange, Overwrite, Request, Response, Tape};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub const MODEL: &str = "claude-sonnet-4-6";

pub fn asking(text: &str) -> Value {
    json!({"model": MODEL, "max_tokens": 4096, "stream": true,
           "messages": [{"role": "user", "content": text}]})
}

/// `request`, continued with the assistant's `content` and a user's `next`.
pub fn followed(request: &Value, content: Value, next: Value) -> Value {
    let mut request = request.clone();
    let turns = [
        json!({"role": "assistant", "content": content}),
        json!({"role": "user", "content": next}),
    ];
    request["messages"].as_array_mut().unwrap().extend(turns);
    request
}

pub fn saying(text: &str) -> Response {
    Response::stream(StreamWriter::new(MODEL).padded().text(&[text]).finish("end_turn"))
}

/// A tape with its requests indented, as on disk.
pub fn tape(exchanges: impl IntoIterator<Item = (Value, Response)>) -> Tape {
    let exchange = |((request, response), number): ((Value, _), _)| Exchange {
        number,
        request: Request::messages(format!("{request:#}\n")),
        response: Some(response),
    };
    Tape { exchanges: exchanges.into_iter().zip(1..).map(exchange).collect(), ..Tape::default() }
}

/// Saves a tape of one question and its answer.
pub fn save(folder: &Path, question: &str, answer: &str) {
    tape([(asking(question), saying(answer))]).save(folder, Overwrite::Never).unwrap();
}

pub fn with_faults(faults: &[&str]) -> Options {
    Options {
        faults: faults.iter().map(|fault| fault.parse().unwrap()).collect(),
        ..Options::default()
    }
}

pub fn kinds(verdict: &Verdict) -> Vec<ProblemKind> {
    verdict.problems.iter().map(|problem| problem.kind).collect()
}

/// A run on a server of its own.
pub struct Rig {
    pub run: Run,
    pub client: Client,
    pub server: Server,
}

impl Rig {
    pub fn new(tape: Tape, options: Options) -> Self {
        let run = Run::new(vec![tape], options).unwrap();
        let server = Server::bind(LOOPBACK, run.clone()).unwrap();
        Self { run, client: Client::new(&server.base_url()), server }
    }

    pub async fn ask(&self, request: &Value) -> Got {
        self.client.ask(request).await
    }

    #[track_caller]
    pub fn assert_passed(&self) {
        let verdict = self.run.verdict();
        assert!(verdict.is_ok() && verdict.unused.is_empty(), "{verdict}");
    }
}

#[derive(Clone)]
pub struct Client(Transport);

/// A response, read to its end.
#[derive(Debug)]
pub struct Got {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    pub ending: Ending,
}

/// A request with the headers that the API needs.
pub fn post(path: &str, body: impl ToString) -> transport::Request {
    let request = transport::Request::post(path, body.to_string());
    request
        .header("anthropic-version", "2023-06-01")
        .unwrap()
        .header("x-api-key", "a-dummy-key-0123")
        .unwrap()
}

impl Client {
    pub fn new(base_url: &str) -> Self {
        Self(Transport::new(Upstream::parse(base_url).unwrap()).unwrap())
    }

    pub async fn ask(&self, request: &Value) -> Got {
        self.send(post("/v1/messages", request)).await
    }

    /// Hangs up as soon as the response begins.
    pub async fn abandon(&self, request: transport::Request) {
        self.0.send(request).await.unwrap();
    }

    pub async fn send(&self, request: transport::Request) -> Got {
        let mut response = self.0.send(request).await.unwrap();
        let (body, ending) = response.body.collect().await.unwrap();
        let body = String::from_utf8(body).unwrap();
        Got { status: response.status, headers: response.headers, body, ending }
    }
}

impl Got {
    pub fn reply(&self) -> Reply {
        assert_eq!(self.status, 200, "{}", self.body);
        Reply::from_stream(self.body.as_bytes())
    }

    pub fn text(&self) -> String {
        self.reply().message.text()
    }

    /// The reply's blocks, as a client sends them back.
    pub fn content(&self) -> Value {
        serde_json::to_value(self.reply().message.content).unwrap()
    }

    pub fn error(&self) -> ApiError {
        ApiError::from_body(self.body.as_bytes()).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A connection that is spoken to by hand.
pub struct Wire(pub BufReader<TcpStream>);

impl Wire {
    pub async fn connect(address: SocketAddr) -> Self {
        Self(BufReader::new(TcpStream::connect(address).await.unwrap()))
    }

    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    /// Posts a request, and reads the response's head.
    pub async fn ask(&mut self, request: &Value) -> String {
        let body = request.to_string();
        let length = body.len();
        self.write(format!("POST /v1/messages HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}"))
            .await;
        self.head().await
    }

    pub async fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).await.unwrap(), 0, "closed after {head:?}");
        }
        head
    }

    /// The next HTTP chunk, or how the body ended.
    pub async fn chunk(&mut self) -> Result<Vec<u8>, Ending> {
        let mut size = String::new();
        match self.0.read_line(&mut size).await {
            Ok(0) => return Err(Ending::ClosedEarly),
            Err(_) => return Err(Ending::Reset),
            Ok(_) => {}
        }
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).unwrap() + 2];
        self.0.read_exact(&mut chunk).await.unwrap();
        chunk.truncate(chunk.len() - 2);
        if chunk.is_empty() { Err(Ending::Complete) } else { Ok(chunk) }
    }

    pub async fn chunks(&mut self) -> (Vec<Vec<u8>>, Ending) {
        let mut chunks = Vec::new();
        loop {
            match self.chunk().await {
                Ok(chunk) => chunks.push(chunk),
                Err(ending) => return (chunks, ending),
            }
        }
    }

    /// Whatever comes until the connection ends.
    pub async fn rest(&mut self) -> String {
        let mut rest = Vec::new();
        let _ = self.0.read_to_end(&mut rest).await;
        String::from_utf8_lossy(&rest).into()
    }
}
