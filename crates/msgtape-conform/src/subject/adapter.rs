//! A client in another process, which takes calls and gives answers as lines of JSON.

use std::process::Stdio;
use std::time::Duration;

use msgtape_protocol::json::{Document, Json, Kind};
use msgtape_protocol::limits::EVENT_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Answer, Call, Calling, Client, ProcessGroup};

/// How much of the end of standard error explains a crash.
const LAST_WORDS_BYTES: usize = 2000;

/// How long a process that has closed its output gets to exit.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// The adapters that come with msgtape.
pub const ADAPTERS: [AdapterSource; 5] = [
    AdapterSource { name: "python", text: include_str!("../../adapters/anthropic_python.py") },
    AdapterSource {
        name: "typescript",
        text: include_str!("../../adapters/anthropic_typescript.mjs"),
    },
    AdapterSource { name: "vercel-ai", text: include_str!("../../adapters/vercel_ai.mjs") },
    AdapterSource { name: "langchain", text: include_str!("../../adapters/langchain_adapter.py") },
    AdapterSource {
        name: "pydantic-ai",
        text: include_str!("../../adapters/pydantic_ai_adapter.py"),
    },
];

/// The source of an adapter for an SDK.
#[derive(Debug, Clone, Copy)]
pub struct AdapterSource {
    /// The SDK.
    pub name: &'static str,
    /// The program.
    pub text: &'static str,
}

/// Keeps one process for all calls, and starts another after a crash or a time-out.
pub struct Adapter<F> {
    command_for: F,
    process: Option<Process>,
}

/// Dropping it ends the process, and on Unix all that the process started.
struct Process {
    group: ProcessGroup,
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    last_words: JoinHandle<Vec<u8>>,
}

impl<F: Fn(&str) -> std::process::Command> Adapter<F> {
    /// `command_for` gives the command, with the environment that points it at a base URL.
    pub fn new(command_for: F) -> Self {
        Self { command_for, process: None }
    }
}

impl<F: Fn(&str) -> std::process::Command> Client for Adapter<F> {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            // The future owns the process, so that a time-out ends it.
            let mut process = match self.process.take() {
                Some(process) => process,
                None => Process::start((self.command_for)(base_url).into())?,
            };
            let Some(line) = process.exchange(call).await else {
                return Err(process.explain_exit().await);
            };
            let answer = read_answer(&line)?;
            self.process = Some(process);
            Ok(answer)
        })
    }
}

impl Process {
    fn start(mut command: Command) -> Result<Self, String> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = ProcessGroup::spawn(&mut command).map_err(|cause| {
            format!("cannot start {}: {cause}", command.as_std().get_program().display())
        })?;
        let input = child.stdin.take().expect("it is piped");
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let last_words = tokio::spawn(tail_of(child.stderr.take().expect("it is piped")));
        Ok(Self { group, child, input, output, last_words })
    }

    /// The next line that is not blank, unless the output ends first.
    async fn exchange(&mut self, call: &Call) -> Option<Vec<u8>> {
        let line = serde_json::to_string(call).expect("a call is JSON") + "\n";
        // A process that has gone may still have said something, so its output is read anyway.
        let _ = self.input.write_all(line.as_bytes()).await;
        let _ = self.input.flush().await;
        let (mut answer, mut output) = (Vec::new(), (&mut self.output).take(EVENT_BYTES as u64));
        while answer.trim_ascii().is_empty() {
            answer.clear();
            output.read_until(b'\n', &mut answer).await.ok().filter(|read| *read > 0)?;
        }
        Some(answer)
    }

    async fn explain_exit(mut self) -> String {
        let how = match timeout(EXIT_GRACE, self.child.wait()).await {
            Ok(Ok(status)) => format!("ended ({status})"),
            _ => "closed its standard output".into(),
        };
        // Once its leader has been waited for, an empty group's id is free for another.
        drop(self.group);
        let words = timeout(EXIT_GRACE, self.last_words).await.ok().and_then(Result::ok);
        match String::from_utf8_lossy(&words.unwrap_or_default()).trim() {
            "" => format!("the adapter {how} without an answer"),
            words => format!("the adapter {how} without an answer. Its last words:\n{words}"),
        }
    }
}

async fn tail_of(mut stderr: ChildStderr) -> Vec<u8> {
    let mut tail = Vec::new();
    while stderr.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
        tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
    }
    tail
}

fn read_answer(line: &[u8]) -> Result<Answer, String> {
    let words = |value: Json<'_>| value.as_str().unwrap_or(value.raw().into()).into_owned();
    let answer = Document::from_bytes(line).ok().and_then(|line| {
        let field = |key| line.root().non_null(key);
        let message = field("message").filter(|message| message.kind() == Kind::Object);
        (field("error").map(|why| Answer::Error(words(why))))
            .or_else(|| field("unsupported").map(|why| Answer::Unsupported(words(why))))
            .or_else(|| match field("incomplete").filter(|mark| mark.as_bool() != Some(false)) {
                Some(_) => Some(Answer::Incomplete(message.map(Into::into).unwrap_or_default())),
                None => message.map(|message| match field("recovered_from") {
                    Some(why) => Answer::Recovered(message.into(), words(why)),
                    None => Answer::Message(message.into()),
                }),
            })
    });
    answer.ok_or_else(|| {
        let start = String::from_utf8_lossy(&line[..line.len().min(LAST_WORDS_BYTES)]);
        format!(
            "the adapter printed a line that is no JSON object with `message`, `error` or \
             `unsupported` (logs belong on standard error): {}",
            start.trim()
        )
    })
}
