//! A small client that is correct but for one flaw.

use std::time::Duration;

use msgtape_conform::{Answer, Call, Calling, Client};
use msgtape_http::transport::{Piece, Request, Response, Transport, Upstream};
use msgtape_protocol::json::Document;
use msgtape_protocol::{Catalog, Message, Reply};
use serde_json::{Value, json};

use crate::support::{edit, finds};

/// Two strings are a regular expression and its replacement.
#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    None,
    Request(&'static str, &'static str),
    NoHeader(&'static str),
    FirstBetaOnly,
    SendsTwice,
    /// Misreads each chunk on its own.
    Chunk(fn(&[u8]) -> Vec<u8>),
    /// Misreads the body.
    Body(&'static str, &'static str),
    /// Fails on a body that matches.
    Chokes(&'static str),
    /// Takes such a broken reply for a success.
    Accepts(fn(&Reply) -> bool),
    /// Takes an error status with such a body for an empty message.
    Swallows(&'static str),
    HidesCause,
    /// Misreports the message.
    Report(&'static str, &'static str),
    /// Misremembers it.
    History(&'static str, &'static str),
    /// Decides the other way whether to retry this status.
    Misjudges(u16),
    IgnoresHeader(&'static str),
    /// Changes the request for a retry.
    Retry(&'static str, &'static str),
    RetriesWithoutBetas,
    /// Asks again after a broken stream, and keeps the blocks of both.
    JoinsAttempts,
    /// Leaves out one step of the advisor policy.
    Skips(&'static str),
    StripsHistory,
    StripsTwice,
}

pub struct Flawed {
    flaw: Flaw,
    history: Vec<Value>,
}

impl Client for Flawed {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            let transport = Transport::new(Upstream::parse(base_url).unwrap()).unwrap();
            Ok(self.converse(&transport, call).await.map_or_else(Answer::Error, Answer::Message))
        })
    }
}

impl Flawed {
    pub fn new(flaw: Flaw) -> Self {
        Self { flaw, history: Vec::new() }
    }

    async fn converse(&mut self, transport: &Transport, call: &Call) -> Result<Message, String> {
        self.history.truncate(if call.new { 0 } else { usize::MAX });
        self.history.extend(call.messages.iter().map(|message| json!(message)));
        let mut request = json!(call.params);
        (request["messages"], request["stream"]) = (json!(self.history), json!(call.stream));
        if !self.has_valid_advisor(&request) {
            self.drop_advisor(&mut request);
        }
        if let Flaw::StripsHistory = self.flaw {
            self.history = request["messages"].as_array().unwrap().clone();
        }
        let mut outcome = self.attempt(transport, call, &request).await;
        for _ in 0..if let Flaw::StripsTwice = self.flaw { 2 } else { 1 } {
            let blames = |text| outcome.as_ref().is_err_and(|why| why.contains(text));
            if blames("Advisor tool result") && !self.skips("retry-stripped") {
                self.strip(&mut request);
            } else if blames("'advisor_20260301'") && !self.skips("retry-without-tool") {
                self.drop_advisor(&mut request);
            } else {
                break;
            }
            outcome = self.attempt(transport, call, &request).await;
        }
        self.conclude(outcome?)
    }

    fn conclude(&mut self, message: Message) -> Result<Message, String> {
        let blocks = message.content.iter().filter(|block| block.fields.text("text") != Some(""));
        let mut kept =
            json!({"role": "assistant", "content": blocks.collect::<Vec<_>>()}).to_string();
        let mut reported = message.to_json();
        match self.flaw {
            Flaw::History(pattern, with) => kept = edit(&kept, pattern, with),
            Flaw::Report(pattern, with) => reported = edit(&reported, pattern, with),
            _ => {}
        }
        self.history.push(serde_json::from_str(&kept).unwrap());
        Ok(Document::parse(&reported).unwrap().root().into())
    }

    async fn attempt(
        &self,
        transport: &Transport,
        call: &Call,
        request: &Value,
    ) -> Result<Message, String> {
        let (mut body, mut earlier) = (request.to_string(), Vec::new());
        let mut call = call.clone();
        match self.flaw {
            Flaw::FirstBetaOnly => call.betas.truncate(1),
            Flaw::Request(pattern, with) => body = edit(&body, pattern, with),
            Flaw::SendsTwice => drop(self.post(transport, &call, &body).await),
            _ => {}
        }
        let mut retries = 0..2;
        loop {
            let (response, bytes) = self.post(transport, &call, &body).await;
            let may_retry = retries.next().is_some();
            if response.status == 200 {
                let mut reply = self.read(&bytes, call.stream)?;
                reply.message.content.splice(..0, std::mem::take(&mut earlier));
                match self.flaw {
                    _ if reply.round.complete => return Ok(reply.message),
                    Flaw::Accepts(accepts) if accepts(&reply) => return Ok(reply.message),
                    Flaw::JoinsAttempts if may_retry => earlier = reply.message.content,
                    _ => return Err("the response is incomplete".into()),
                }
            } else if let Some(wait) = self.wait_after(&response).filter(|_| may_retry) {
                tokio::time::sleep(wait).await;
            } else {
                return self.rejected(&String::from_utf8_lossy(&bytes));
            }
            match self.flaw {
                Flaw::Retry(pattern, with) => body = edit(&body, pattern, with),
                Flaw::RetriesWithoutBetas => call.betas.clear(),
                _ => {}
            }
        }
    }

    async fn post(&self, transport: &Transport, call: &Call, body: &str) -> (Response, Vec<u8>) {
        let betas = call.betas.join(",");
        let headers = [
            ("anthropic-version", "2023-06-01"),
            ("x-api-key", "dummy"),
            ("anthropic-beta", &betas),
        ];
        let mut request = Request::post("/v1/messages", body.to_owned());
        for (name, value) in headers {
            if !value.is_empty() && !matches!(self.flaw, Flaw::NoHeader(lost) if lost == name) {
                request = request.header(name, value).unwrap();
            }
        }
        let (mut response, mut bytes) = (transport.send(request).await.unwrap(), Vec::new());
        while let Piece::Chunk(chunk) = response.body.next().await.unwrap() {
            bytes.extend(if let Flaw::Chunk(misread) = self.flaw {
                misread(&chunk)
            } else {
                chunk.into()
            });
        }
        (response, bytes)
    }

    fn read(&self, bytes: &[u8], stream: bool) -> Result<Reply, String> {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        match self.flaw {
            Flaw::Body(pattern, with) => text = edit(&text, pattern, with),
            Flaw::Chokes(pattern) if finds(pattern, &text) => return Err("cannot parse".into()),
            _ => {}
        }
        Ok(if stream { Reply::from_stream } else { Reply::from_message }(text.as_bytes()))
    }

    fn rejected(&self, body: &str) -> Result<Message, String> {
        match self.flaw {
            Flaw::Swallows(pattern) if finds(pattern, body) => Ok(Message::default()),
            Flaw::HidesCause => Err("something went wrong".into()),
            _ => Err(body.into()),
        }
    }

    fn wait_after(&self, response: &Response) -> Option<Duration> {
        let is_ignored =
            |name| matches!(self.flaw, Flaw::IgnoresHeader(ignored) if ignored == name);
        let header = |name| response.header(name).filter(|_| !is_ignored(name));
        let is_passing = matches!(response.status, 408 | 409 | 429 | 500..)
            != matches!(self.flaw, Flaw::Misjudges(status) if status == response.status);
        let seconds = header("retry-after").map_or(0, |seconds| seconds.parse().unwrap());
        (is_passing && header("x-should-retry") != Some("false"))
            .then(|| Duration::from_secs(seconds))
    }

    fn has_valid_advisor(&self, request: &Value) -> bool {
        let mut tools = request["tools"].as_array().into_iter().flatten();
        tools.find_map(|tool| tool["model"].as_str()).is_some_and(|advisor| {
            let executor = request["model"].as_str().unwrap();
            self.skips("rank") || Catalog::builtin().advisor_for(executor, advisor).is_ok()
        })
    }

    fn drop_advisor(&self, request: &mut Value) {
        if let Some(tools) = request.get_mut("tools").and_then(Value::as_array_mut) {
            tools.retain(|tool| tool["name"] != "advisor");
        }
        self.strip(request);
    }

    fn strip(&self, request: &mut Value) {
        let messages = request["messages"].as_array_mut().unwrap().iter_mut();
        for blocks in messages.filter_map(|message| message["content"].as_array_mut()) {
            let is_advisor = |block: &Value| {
                block["name"] == "advisor" || block["type"] == "advisor_tool_result"
            };
            blocks.retain(|block| self.skips("strip") || !is_advisor(block));
            if blocks.is_empty() && !self.skips("placeholder") {
                blocks.push(json!({"type": "text", "text": "[Advisor response]"}));
            }
        }
    }

    fn skips(&self, step: &str) -> bool {
        matches!(self.flaw, Flaw::Skips(skipped) if skipped == step)
    }
}
