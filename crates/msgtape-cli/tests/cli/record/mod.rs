//! `msgtape record`, and what it shares with `msgtape replay`. These tests send signals and use `sh`.
#![cfg(unix)]

mod crash;
mod lifecycle;
mod printing;
mod round_trip;
mod secrets;
mod update;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use msgtape_http::server::{self, Body, Chunk, Handler, LOOPBACK, Response, Server};
use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::{Ending, StreamWriter};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::Finished;

/// A command that shows its base URL, and exits with the status that it is then given.
const WAITER: [&str; 4] = ["--", "sh", "-c", "echo $ANTHROPIC_BASE_URL; read status; exit $status"];

/// A server process that has printed its base URL. Dropping it kills it.
struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
    client: Transport,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let (mut stdout, mut url) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut url).unwrap();
        let upstream = Upstream::parse(&url);
        let upstream =
            upstream.unwrap_or_else(|_| panic!("{}", rest(child.stderr.as_mut().unwrap())));
        Self { child, stdout, client: Transport::new(upstream).unwrap() }
    }

    async fn call(&self, request: Request) -> (u16, String, Ending) {
        let mut response = self.client.send(request).await.unwrap();
        let (body, ending) = response.body.collect().await.unwrap();
        (response.status, String::from_utf8(body).unwrap(), ending)
    }

    fn stop(self, signal: Signal) -> Finished {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        self.wait()
    }

    /// Lets a [`WAITER`] exit.
    fn exit(mut self, status: u8) -> Finished {
        writeln!(self.child.stdin.as_mut().unwrap(), "{status}").unwrap();
        self.wait()
    }

    fn wait(mut self) -> Finished {
        let (stderr, stdout) = (rest(self.child.stderr.as_mut().unwrap()), rest(&mut self.stdout));
        Finished { status: self.child.wait().unwrap().code().unwrap(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn rest(pipe: &mut impl Read) -> String {
    std::io::read_to_string(pipe).unwrap()
}

fn upstream(handler: impl Handler) -> (Server, String) {
    let server = Server::bind(LOOPBACK, handler).unwrap();
    let url = server.base_url();
    (server, url)
}

/// An upstream that repeats the prompt, an event to a chunk.
async fn echo(request: server::Request) -> Response {
    let request: Value = serde_json::from_slice(&request.body).unwrap();
    let stream = echo_of(request["messages"][0]["content"].as_str().unwrap());
    let events = stream.split_inclusive("\n\n").map(|event| Chunk::now(event.to_owned()));
    Response::event_stream(Body::script(events.collect::<Vec<_>>(), Ending::Complete))
}

fn echo_of(prompt: &str) -> String {
    StreamWriter::new("claude-sonnet-4-6").padded().text(&["You said ", prompt]).finish("end_turn")
}

fn prompt(text: &str) -> Request {
    conversation(json!([{"role": "user", "content": text}]))
}

fn conversation(messages: Value) -> Request {
    let body = json!({"model": "claude-sonnet-4-6", "max_tokens": 64, "stream": true, "messages": messages});
    let request = Request::post("/v1/messages", body.to_string());
    let request = request.header("anthropic-version", "2023-06-01").unwrap();
    request.header("x-api-key", "dummy").unwrap()
}
