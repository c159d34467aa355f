//! Tapes made in memory, and a client that asks the engine directly.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use msgtape_protocol::json::Document;
use msgtape_protocol::script::{Asked, Step};
use msgtape_protocol::{Exchange, Request, Response};
use msgtape_replay::{Match, Options, ProblemKind, Replay, Surroundings, Verdict};
use msgtape_tape::facts::{Facts, Placeholders};
use msgtape_tape::{Tape, Var, rewrite};
use serde_json::{Value, json};

pub const MODEL: &str = "claude-sonnet-4-6";

/// A Wednesday.
pub const RECORDED_AT: &str = "2026-11-25T10:15:00Z";

/// A Monday, 40 days later.
pub const REPLAYED_AT: &str = "2027-01-04T14:39:05Z";

pub const MODES: [Match; 4] = [Match::Exact, Match::Content, Match::Conversation, Match::Order];

pub fn asking(text: &str) -> Value {
    json!({"model": MODEL, "max_tokens": 4096, "stream": true,
           "messages": [{"role": "user", "content": text}]})
}

/// The request with one field set.
pub fn with(mut request: Value, key: &str, value: impl Into<Value>) -> Value {
    request[key] = value.into();
    request
}

/// `request`, continued with the assistant's `content` and a user's `next`.
pub fn followed(request: &Value, content: impl Into<Value>, next: impl Into<Value>) -> Value {
    let mut request = request.clone();
    let turns = [
        json!({"role": "assistant", "content": content.into()}),
        json!({"role": "user", "content": next.into()}),
    ];
    request["messages"].as_array_mut().unwrap().extend(turns);
    request
}

/// A request whose newest message is a tool's result.
pub fn reporting(output: &str) -> Value {
    let call = json!([{"type": "tool_use", "id": "toolu_1", "name": "run", "input": {}}]);
    let result = json!([{"type": "tool_result", "tool_use_id": "toolu_1", "content": output}]);
    followed(&asking("Run it."), call, result)
}

/// A stream whose deltas are so short that they split every value.
pub fn streamed(step: Step) -> Response {
    step.delta_chars(3).response(&Asked::stream(MODEL), 1)
}

pub fn saying(text: &str) -> Response {
    streamed(Step::new().text(text))
}

pub fn request(body: impl ToString) -> Request {
    let headers = [("anthropic-version", "2023-06-01"), ("x-api-key", "a-dummy-key-0123")];
    Request { headers: Some(headers.into_iter().collect()), ..Request::messages(body.to_string()) }
}

pub fn tape(exchanges: impl IntoIterator<Item = (impl ToString, Response)>) -> Tape {
    let exchange = |((body, response), number)| Exchange {
        number,
        request: request(body),
        response: Some(response),
    };
    let exchanges = exchanges.into_iter().zip(1..).map(exchange).collect();
    let mut tape = Tape { exchanges, ..Tape::default() };
    (tape.manifest.created, tape.manifest.seconds) = (Some(RECORDED_AT.into()), Some(5));
    tape
}

/// The tape as a machine with these facts records it.
pub fn recorded_with(facts: &Facts, mut tape: Tape) -> Tape {
    let placeholders = Placeholders::of(facts);
    for Exchange { request, response, .. } in &mut tape.exchanges {
        let body = request.body.as_ref().unwrap().bytes();
        if let Some(hidden) =
            rewrite::json(&Document::from_bytes(&body).unwrap(), &mut &placeholders)
        {
            request.body = Some(hidden.into());
        }
        *response =
            rewrite::response(response.as_ref().unwrap(), &mut &placeholders).or(response.take());
    }
    tape.manifest.facts = placeholders.remembered();
    tape
}

pub fn with_var(mut tape: Tape, name: &str, pattern: &str) -> Tape {
    tape.manifest.vars.push(Var { name: name.into(), pattern: pattern.into() });
    tape
}

pub fn matching(matching: Match) -> Options {
    Options { matching, ..Options::default() }
}

pub fn kinds(verdict: &Verdict) -> Vec<ProblemKind> {
    verdict.problems.iter().map(|problem| problem.kind).collect()
}

/// One run, and its clock.
pub struct Rig {
    pub replay: Replay,
    pub now: Timestamp,
}

impl Rig {
    pub fn new(tape: Tape) -> Self {
        Self::with(tape, Options::default())
    }

    pub fn with(tape: Tape, options: Options) -> Self {
        Self::at(REPLAYED_AT, vec![tape], options)
    }

    pub fn at(time: &str, tapes: Vec<Tape>, options: Options) -> Self {
        let now: Timestamp = time.parse().unwrap();
        let surroundings = Surroundings {
            started: now.to_zoned_datetime(TimeZone::UTC),
            ..Surroundings::default()
        };
        Self { replay: Replay::new(tapes, options, &surroundings).unwrap(), now }
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// The response, which the client reads to its end.
    pub fn send(&mut self, request: &Request) -> Arc<Response> {
        let playback = self.replay.decide(request, self.now, false).unwrap();
        if let Some(claim) = playback.claim {
            self.replay.settle(claim, true);
        }
        playback.response
    }

    /// The reply's text, or the error's message.
    pub fn ask(&mut self, body: impl ToString) -> Result<String, String> {
        let response = self.send(&request(body));
        let reply = response.reply();
        match response.status {
            200 => Ok(reply.message.text()),
            _ => Err(reply.round.error.unwrap().message),
        }
    }

    /// The reply's blocks.
    pub fn content(&mut self, body: impl ToString) -> Value {
        let response = self.send(&request(body));
        assert_eq!(response.status, 200, "{}", self.replay.verdict());
        serde_json::to_value(response.reply().message.content).unwrap()
    }

    #[track_caller]
    pub fn assert_passed(&mut self) {
        let verdict = self.replay.verdict();
        assert!(verdict.is_ok(), "{verdict}");
    }
}
