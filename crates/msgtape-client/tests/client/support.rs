//! Scripted responses, and short forms of what was sent.

use std::time::{Duration, SystemTime};

use msgtape_client::{
    Attempt, Conversation, Failure, Gate, Notice, Request, Settings, Step, Transcript, Turn,
};
use msgtape_protocol::{ApiError, Catalog, Ending, Reply, StreamWriter};
use serde_json::Value;

/// Rank 2, with manual thinking and no prefix check.
pub const SONNET: &str = "claude-sonnet-4-6";
/// Rank 5, adaptive only.
pub const OPUS: &str = "claude-opus-4-8";
/// Rank 6, and checks prefixes.
pub const CHECKING: &str = "claude-sonnet-5-5";
/// Rank 7.
pub const STRONG: &str = "claude-opus-5-5";
/// Rank 1, manual only, with 64,000 output tokens.
pub const HAIKU: &str = "claude-haiku-4-5";

pub const NOW: SystemTime = SystemTime::UNIX_EPOCH;

#[derive(Clone)]
pub enum Answer {
    Body(String, Ending),
    Error(u16, String, &'static [(&'static str, &'static str)]),
    Unreachable,
}

/// All that one turn did.
pub struct Log {
    pub requests: Vec<Request>,
    pub notices: Vec<Notice>,
    pub waits: Vec<Duration>,
    pub outcome: Result<String, Failure>,
}

impl Log {
    pub fn notice_names(&self) -> Vec<&'static str> {
        self.notices.iter().map(Notice::name).collect()
    }

    pub fn models(&self) -> Vec<&str> {
        self.requests.iter().map(Request::model).collect()
    }

    pub fn advisors(&self) -> Vec<Option<&str>> {
        self.requests.iter().map(Request::advisor).collect()
    }

    pub fn outlines(&self) -> Vec<String> {
        self.requests.iter().map(outline).collect()
    }
}

impl From<String> for Answer {
    fn from(body: String) -> Self {
        Self::Body(body, Ending::Complete)
    }
}

pub fn stream() -> StreamWriter {
    StreamWriter::new(SONNET)
}

pub fn says(text: &str) -> Answer {
    stream().text(&[text]).finish("end_turn").into()
}

pub fn error(status: u16, message: &str) -> Answer {
    Answer::Error(status, message.into(), &[])
}

pub fn advised(model: &str, advisor: &str) -> Settings {
    Settings { advisor: Some(advisor.into()), ..Settings::new(model) }
}

pub fn conversation(settings: Settings) -> Conversation {
    Conversation::new(settings, Gate::default(), Catalog::builtin().clone()).unwrap()
}

pub fn asked(question: &str) -> Transcript {
    let mut transcript = Transcript::default();
    transcript.push_question(question);
    transcript
}

pub fn reply(body: String) -> Reply {
    Reply::from_stream(body.as_bytes())
}

pub fn build(settings: &Settings, transcript: &Transcript) -> Request {
    Attempt::new(settings, Catalog::builtin()).build(transcript.entries()).unwrap()
}

/// Runs the turn to its end, which must use up the answers exactly.
pub fn drive(mut turn: Turn<'_>, answers: impl IntoIterator<Item = Answer>) -> Log {
    let mut answers = answers.into_iter();
    let (mut requests, mut notices, mut waits) = (vec![], vec![], vec![]);
    loop {
        match turn.poll_step().expect("the turn has a next step") {
            Step::Notice(notice) => notices.push(notice),
            Step::Wait(delay) => waits.push(delay),
            Step::Reply(_) => {}
            Step::RunTools => turn.handle_tools(|call| Ok(format!("ran {}", call.name))),
            Step::Send(request) => {
                requests.push(Request::clone(&request));
                answer(&mut turn, answers.next().expect("the script has an answer left"));
            }
            Step::Done(outcome) => {
                assert!(answers.next().is_none(), "an answer was never asked for");
                assert_eq!(turn.poll_step(), None);
                let outcome = outcome.map(|reply| reply.message.text());
                return Log { requests, notices, waits, outcome };
            }
        }
    }
}

fn answer(turn: &mut Turn<'_>, answer: Answer) {
    let (status, headers, body, ending) = match answer {
        Answer::Unreachable => return turn.handle_unreachable("refused", NOW),
        Answer::Body(body, ending) => (200, &[][..], body, ending),
        Answer::Error(status, message, headers) => {
            let body = ApiError::for_status(status, message).to_envelope().to_string();
            (status, headers, body, Ending::Complete)
        }
    };
    turn.handle_head(status, headers.iter().copied());
    body.as_bytes().chunks(50).for_each(|chunk| turn.handle_chunk(chunk, |_| {}));
    turn.handle_end(ending, NOW, |_| {});
}

pub fn json(request: &Request) -> Value {
    serde_json::from_str(request.body()).unwrap()
}

/// The messages, as in `Q | think:s1 call:a result:a Done | Next`.
pub fn outline(request: &Request) -> String {
    let message = |message: &Value| match &message["content"] {
        Value::String(text) => text.clone(),
        blocks => Vec::from_iter(blocks.as_array().unwrap().iter().map(block_outline)).join(" "),
    };
    Vec::from_iter(json(request)["messages"].as_array().unwrap().iter().map(message)).join(" | ")
}

fn block_outline(block: &Value) -> String {
    let text = |key: &str| block[key].as_str().unwrap();
    match text("type") {
        "text" => text("text").into(),
        "thinking" => format!("think:{}", text("signature")),
        "server_tool_use" => format!("call:{}", text("id")),
        "tool_use" => format!("tool:{}", text("id")),
        result if result.ends_with("tool_result") => format!("result:{}", text("tool_use_id")),
        other => other.into(),
    }
}
