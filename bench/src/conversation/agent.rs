//! The traffic of a coding agent, generated from a seed.

use std::path::Path;

use msgtape_protocol::StreamWriter;
use msgtape_protocol::json::{Field, Object};

use crate::inputs::{Inputs, MODEL};

const TOOLS: usize = 20;

/// One conversation. The same seed gives the same one, but for the folder and the session's id.
pub struct Agent {
    /// The request up to its first message.
    opening: String,
    /// What the user says in each turn, without its cache breakpoint and with it.
    asked: Vec<[String; 2]>,
    answered: Vec<String>,
    pub replies: Vec<String>,
}

impl Agent {
    pub fn new(seed: u64, folder: &Path, turns: usize) -> Self {
        let (inputs, folder) = (&mut Inputs::new(seed), folder.display().to_string());
        let opening = opening(inputs, &folder);
        let mut agent = Self { opening, asked: vec![], answered: vec![], replies: vec![] };
        let mut result = None;
        for _ in 0..turns {
            // llmposter refuses a user message that has no text.
            let note = block("text").with("text", inputs.prose(60));
            let with = |note| message("user", result.iter().cloned().chain([note]));
            agent.asked.push([with(note.clone()), with(breakpoint(note))]);
            let (id, file) = (format!("toolu_01{}", inputs.token(22)), inputs.file(&folder));
            agent.answer(inputs, &id, &file);
            let output = format!("{file}\n{}", inputs.listing(4_000));
            result = Some(block("tool_result").with("tool_use_id", id).with("content", output));
        }
        agent
    }

    /// Each request repeats the one before it, and moves the cache breakpoint to its last block.
    pub fn requests(&self) -> impl Iterator<Item = String> {
        let mut history = self.opening.clone();
        self.asked.iter().zip(&self.answered).map(move |([asked, marked], answered)| {
            let request = [&history, marked, "]}"].concat();
            history.extend([asked, ",", answered, ","]);
            request
        })
    }

    pub fn last_request(&self) -> String {
        let turns = self.asked.iter().zip(&self.answered);
        let mut messages =
            Vec::from_iter(turns.flat_map(|([asked, _], answered)| [&**asked, answered]));
        messages.pop();
        [&self.opening, &*messages.join(","), "]}"].concat()
    }

    fn answer(&mut self, inputs: &mut Inputs, id: &str, file: &str) {
        let (thinking, signature, text) = (inputs.prose(240), inputs.token(300), inputs.prose(120));
        let (name, input) = (tool_name(self.replies.len()), Object::default().with("path", file));
        let envelope = StreamWriter::envelope(&format!("msg_01{}", inputs.token(22)), MODEL, 9);
        let stream = StreamWriter::default()
            .padded()
            .message_start(envelope)
            .thinking(&deltas(&thinking), &signature)
            .text(&deltas(&text))
            .tool_use(id, &name, &deltas(&input.to_string()));
        self.replies.push(stream.finish("tool_use"));
        let content = [
            block("thinking").with("thinking", thinking).with("signature", signature),
            block("text").with("text", text),
            block("tool_use").with("id", id).with("name", name).with("input", input),
        ];
        self.answered.push(message("assistant", content));
    }
}

fn opening(inputs: &mut Inputs, folder: &str) -> String {
    let tools = Vec::from_iter((0..TOOLS).map(|number| {
        let path = block("string").with("description", inputs.prose(200));
        let schema = block("object").with("properties", Object::default().with("path", path));
        let tool = Object::default().with("name", tool_name(number));
        tool.with("description", inputs.prose(1_500)).with("input_schema", schema)
    }));
    let session = format!("{:032x}", fastrand::u128(..));
    let system = format!("{}\nWorking folder: {folder}\nSession: {session}", inputs.prose(15_000));
    let request = Object::default()
        .with("model", MODEL)
        .with("max_tokens", 32_000)
        .with("stream", true)
        .with("thinking", block("adaptive"))
        .with("metadata", Object::default().with("user_id", session))
        .with("system", Field::array([breakpoint(block("text").with("text", system))]))
        .with("tools", Field::array(tools))
        .to_string();
    format!(r#"{},"messages":["#, &request[..request.len() - 1])
}

fn tool_name(number: usize) -> String {
    format!("read_{}", number % TOOLS)
}

fn block(kind: &str) -> Object {
    Object::default().with("type", kind)
}

fn breakpoint(block: Object) -> Object {
    block.with("cache_control", Object::default().with("type", "ephemeral"))
}

fn message(role: &str, content: impl IntoIterator<Item = Object>) -> String {
    Object::default().with("role", role).with("content", Field::array(content)).to_string()
}

fn deltas(ascii: &str) -> Vec<&str> {
    (0..ascii.len()).step_by(20).map(|at| &ascii[at..ascii.len().min(at + 20)]).collect()
}
