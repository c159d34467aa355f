//! A server that answers any request as the API might, and signs thinking over what precedes it.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use msgtape_client::Request;
use msgtape_driver::{Head, Upstream};
use msgtape_protocol::outline::Outliner;
use msgtape_protocol::script::{Asked, Step};
use msgtape_protocol::{ApiError, Ending, Response, StreamWriter};
use msgtape_rules::Conversation;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::invariants;

/// More than the retries, fallbacks, pauses and tool rounds of one turn can add up to.
const MOST_REQUESTS_IN_A_TURN: usize = 2000;

#[derive(Debug, Clone)]
pub enum Behaviour {
    Answer { parts: Vec<Part>, stop: Stop, cut: Option<Index> },
    Reject(u16, &'static str),
    Unreachable,
}

#[derive(Debug, Clone, Copy)]
pub enum Part {
    Thinking,
    Text(&'static str),
    Advice,
    AdvisorError,
}

#[derive(Debug, Clone, Copy)]
pub enum Stop {
    Plain(&'static str),
    Tool,
    ToolBesideAdvisor,
    PausedOnAdvisor,
    OverloadedOnAdvisor,
}

#[derive(Default)]
pub struct Server {
    script: Vec<Behaviour>,
    requests: usize,
    requests_in_turn: usize,
    body: Option<Vec<u8>>,
    /// What each signature was made over.
    signed: HashMap<String, String>,
    served: Conversation<'static>,
}

impl Behaviour {
    pub fn any() -> impl Strategy<Value = Self> {
        use {Part::*, Stop::*};
        let parts = select(vec![
            Thinking,
            Thinking,
            Text("Words"),
            Text(" "),
            Text(""),
            Advice,
            AdvisorError,
        ]);
        let stop = prop_oneof![
            3 => Just(Plain("end_turn")),
            1 => select(vec![Plain("max_tokens"), Plain("refusal"), OverloadedOnAdvisor]),
            3 => select(vec![Tool, ToolBesideAdvisor, PausedOnAdvisor]),
        ];
        let cut = prop::option::weighted(0.15, any::<Index>());
        let rejections = vec![
            (400, "Advisor tool result content could not be processed"),
            (400, "unexpected `tool_use_id` found in `advisor_tool_result` blocks"),
            (400, "'a' cannot be used as an advisor when the request model is 'b'"),
            (400, "prompt is too long"),
            (404, "model: unknown"),
            (529, "Overloaded"),
        ];
        prop_oneof![
            12 => (prop::collection::vec(parts, 0..5), stop, cut)
                .prop_map(|(parts, stop, cut)| Self::Answer { parts, stop, cut }),
            4 => select(rejections).prop_map(|(status, text)| Self::Reject(status, text)),
            1 => Just(Self::Unreachable),
        ]
    }
}

impl Server {
    pub fn new(script: Vec<Behaviour>) -> Self {
        Self { script, ..Self::default() }
    }

    pub fn start_turn(&mut self) {
        self.requests_in_turn = 0;
    }

    /// The invariants are the test's own, and the rules are a second judge.
    fn judge(&mut self, request: &Request, body: &Value) {
        invariants::check(request, body, &self.signed);
        let findings = self.served.judge(&as_sent(request));
        if let Some(error) = findings.iter().find(|finding| finding.is_error()) {
            panic!("{}: {}\n{}", error.rule.id, error.message, request.body());
        }
    }

    fn answer(&mut self, request: &Request, body: &Value, parts: &[Part], stop: Stop) -> String {
        let asked = Asked::of(&Outliner::default().outline(request.body().as_bytes()).unwrap());
        let (step, seed) = (step(&asked, parts, stop), self.requests as u64);
        let mut prefix = invariants::Prefix::of_request(body);
        for block in step.to_message(&asked, seed).content {
            match block.signature() {
                Some(signature) => drop(self.signed.insert(signature.into(), prefix.text().into())),
                None => prefix.push(block.prose().or(block.call_id()).unwrap()),
            }
        }
        let stream = step.write(StreamWriter::default(), &asked, seed);
        let Stop::OverloadedOnAdvisor = stop else { return stream };
        let (blocks, _) = stream.rsplit_once("event: message_delta").unwrap();
        StreamWriter::default().raw(blocks).error(&ApiError::for_status(529, "Overloaded"))
    }
}

fn step(asked: &Asked, parts: &[Part], stop: Stop) -> Step {
    let has_advisor = asked.advisor.is_some();
    let owed = asked.pending_calls.iter().map(|_| &Part::Advice);
    let mut step = owed.chain(parts).fold(Step::new(), |step, part| match part {
        Part::Thinking => step.thinking("Hmm"),
        Part::Text(text) => step.text(*text),
        Part::Advice if has_advisor => step.advisor("Advice"),
        Part::AdvisorError if has_advisor => step.advisor_error("overloaded"),
        Part::Advice | Part::AdvisorError => step,
    });
    if has_advisor && !matches!(stop, Stop::Plain(_) | Stop::Tool) {
        step = step.block(r#"{"type":"server_tool_use","name":"advisor"}"#);
    }
    match stop {
        Stop::Plain(reason) => step.stop(reason),
        Stop::Tool | Stop::ToolBesideAdvisor => step.tool("tide", r#"{"a":1}"#).delta_chars(5),
        Stop::PausedOnAdvisor | Stop::OverloadedOnAdvisor => step,
    }
}

impl Upstream for Server {
    async fn send(&mut self, request: &Request) -> Result<Head, String> {
        let body = serde_json::from_str(request.body()).unwrap();
        self.judge(request, &body);
        self.requests += 1;
        self.requests_in_turn += 1;
        assert!(self.requests_in_turn < MOST_REQUESTS_IN_A_TURN, "the turn does not end");
        let (status, response) = match self.script[self.requests % self.script.len()].clone() {
            Behaviour::Unreachable => return Err("refused".into()),
            Behaviour::Reject(status, text) => {
                (status, ApiError::for_status(status, text).to_envelope().to_string())
            }
            Behaviour::Answer { parts, stop, cut } => {
                let mut stream = self.answer(request, &body, &parts, stop);
                stream.truncate(cut.map_or(stream.len(), |cut| cut.index(stream.len())));
                let response = Response::stream(stream.clone());
                self.served.served(self.requests, &as_sent(request), &response);
                (200, stream)
            }
        };
        self.body = Some(response.into());
        Ok(Head { status, headers: Vec::new() })
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        self.body.take().ok_or(Ending::Complete)
    }

    async fn wait(&mut self, _: Duration) {}

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }
}

fn as_sent(request: &Request) -> msgtape_protocol::Request {
    let headers = Some(request.headers().chain([("x-api-key", "dummy")]).collect());
    let body = Some(request.body().to_owned().into());
    msgtape_protocol::Request { headers, body, ..Default::default() }
}
