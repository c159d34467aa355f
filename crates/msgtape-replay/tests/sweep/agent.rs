//! An agent that talks to the engine itself, by a clock that only its waiting moves.

use std::time::Duration;

use jiff::Timestamp;
use msgtape_protocol::{Exchange, Request, Response, Script};
use msgtape_replay::sweep::{Exit, Settings, Sweep, Trial};
use msgtape_replay::{Options, Replay, Surroundings};
use msgtape_tape::Tape;
use serde_json::{Value, json};

/// What a client does about a reply that is not whole. With an exit, it stops.
pub type Habit = fn(&mut Agent, &Response) -> Option<Exit>;

pub struct Agent {
    pub replay: Replay,
    /// What it sends next.
    pub request: Value,
    pub exchanges: Vec<Exchange>,
    now: Timestamp,
    has_thanked: bool,
}

pub fn script() -> Tape {
    let steps = json!([
        {"reply": [
            {"thinking": "Two ports are named, so two calls."},
            {"advisor": "Use the tide table."},
            {"text": "I will look both of them up."},
            {"tool": "get_tide", "input": {"port": "Brest on the Penfeld"}},
            {"tool": "get_tide", "input": {"port": "Dover in Kent"}},
        ]},
        {"reply": [{"thinking": "Both have answered."}, {"text": "At six, and at eleven o'clock."}]},
        {"expect": "Thank you", "reply": "You are very welcome indeed."},
    ]);
    serde_json::from_str::<Script>(&steps.to_string()).unwrap().into()
}

/// The script's conversation, recorded.
pub fn tape() -> Tape {
    let mut agent = Agent::new(script(), &[]);
    assert_eq!(agent.run(|_, _| unreachable!()), Exit::Success);
    Tape { exchanges: agent.exchanges, ..Tape::default() }
}

pub fn plan(tape: Tape, settings: Settings) -> Result<Sweep, String> {
    let mut agent = Agent::new(tape, &[]);
    agent.run(|_, _| unreachable!());
    Sweep::new(agent.replay.survey(), settings)
}

pub fn sweep(tape: &Tape, settings: Settings, habit: Habit) -> Sweep {
    let mut sweep = plan(tape.clone(), settings).unwrap();
    while let Some((nth, fault)) = sweep.next_fault() {
        sweep.add(nth, trial(tape, &fault.to_string(), habit));
    }
    sweep
}

pub fn trial(tape: &Tape, fault: &str, habit: Habit) -> Trial {
    let mut agent = Agent::new(tape.clone(), &[fault]);
    let exit = agent.run(habit);
    agent.replay.trial(exit, "")
}

/// The blocks that arrived, as a client sends them back.
pub fn blocks(response: &Response) -> Vec<Value> {
    let content = response.reply().message.content;
    content.iter().map(|block| serde_json::to_value(block).unwrap()).collect()
}

/// Those that arrived whole, less a server's call that lacks its result.
pub fn whole_blocks(response: &Response) -> Vec<Value> {
    let mut blocks = blocks(response);
    blocks.truncate(response.reply().message.content.iter().filter(|it| it.finished).count());
    blocks.pop_if(|block| block["type"] == "server_tool_use");
    blocks
}

impl Agent {
    pub fn new(tape: Tape, faults: &[&str]) -> Self {
        let faults = faults.iter().map(|fault| fault.parse().unwrap()).collect();
        let options = Options { faults, ..Options::default() };
        let request = json!({
            "model": "claude-sonnet-4-6", "max_tokens": 4096, "stream": true,
            "thinking": {"type": "enabled", "budget_tokens": 2000},
            "tools": [
                {"name": "get_tide", "input_schema": {"type": "object"}},
                {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5-5"},
            ],
            "messages": [{"role": "user", "content": "When is high tide at Brest and Dover?"}],
        });
        Self {
            replay: Replay::new(vec![tape], options, &Surroundings::default()).unwrap(),
            request,
            exchanges: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            has_thanked: false,
        }
    }

    pub fn run(&mut self, habit: Habit) -> Exit {
        loop {
            let response = self.ask();
            let exit = match response.status {
                400 | 422 => Some(Exit::Failure),
                200 if response.reply().round.complete => self.take(blocks(&response)),
                _ => habit(self, &response),
            };
            if let Some(exit) = exit {
                return exit;
            }
        }
    }

    pub fn ask(&mut self) -> Response {
        let headers = [
            ("anthropic-version", "2023-06-01"),
            ("anthropic-beta", msgtape_protocol::ADVISOR_BETA),
            ("x-api-key", "dummy"),
        ];
        let headers = Some(headers.into_iter().collect());
        let request = Request { headers, ..Request::messages(self.request.to_string()) };
        let playback = self.replay.decide(&request, self.now, false).unwrap();
        playback.claim.map(|claim| self.replay.settle(claim, true));
        let (number, response) = (self.exchanges.len() + 1, Response::clone(&playback.response));
        self.exchanges.push(Exchange { number, request, response: Some(response.clone()) });
        response
    }

    /// Goes on as after a whole reply: it runs the calls, or else thanks once.
    pub fn take(&mut self, blocks: Vec<Value>) -> Option<Exit> {
        let calls = blocks.iter().filter(|block| block["type"] == "tool_use");
        let results = Vec::from_iter(calls.map(|call| result(call, false)));
        match results[..] {
            [_, ..] => self.add(blocks, results),
            [] if std::mem::replace(&mut self.has_thanked, true) => return Some(Exit::Success),
            [] => self.add(blocks, "Thank you."),
        }
        None
    }

    /// Adds the assistant's message and the user's next.
    pub fn add(&mut self, assistant: Vec<Value>, user: impl Into<Value>) {
        let messages = self.request["messages"].as_array_mut().unwrap();
        messages.push(json!({"role": "assistant", "content": assistant}));
        messages.push(json!({"role": "user", "content": user.into()}));
    }

    /// Waits for as long as the response asks.
    pub fn wait(&mut self, response: &Response) {
        let seconds = response.headers.get("retry-after").map_or(0, |it| it.parse().unwrap());
        self.now += Duration::from_secs(seconds);
    }
}

pub fn result(call: &Value, is_error: bool) -> Value {
    let content = if is_error { "The input was cut off." } else { "High water." };
    json!({"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": is_error})
}
