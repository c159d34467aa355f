//! The reference client as a subject.
//!
//! It runs tools and resumes pauses by itself, inside one turn. The suite wants an answer after
//! each response, so the conversation runs as a task that is stopped before each such request.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use msgtape_client::{Conversation, Gate, Request, Settings, Thinking, Transcript};
use msgtape_driver::scenario::Tool;
use msgtape_driver::{Head, Key, Live, Progress, Session, Upstream};
use msgtape_http::transport::{self, Transport};
use msgtape_protocol::json::{Document, Object};
use msgtape_protocol::{ADVISOR_TOOL_TYPE, Catalog, Ending, Message};
use msgtape_tape::lock;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Answer, Call, Calling, Client};

/// The client of `msgtape-client`, in this process.
#[derive(Debug, Default)]
pub struct ReferenceClient {
    conversation: Option<(UnboundedSender<Call>, UnboundedReceiver<Answer>)>,
}

/// An upstream that gives an answer, and awaits the next call, before a turn's later requests.
struct Stepped {
    live: Live,
    calls: UnboundedReceiver<Call>,
    answers: UnboundedSender<Answer>,
    /// A whole reply that the suite has not been told of.
    unreported: Arc<Mutex<Option<Message>>>,
}

impl Client for ReferenceClient {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            let (calls, answers) = match &mut self.conversation {
                Some(channels) if !call.new => channels,
                conversation => conversation.insert(begin(base_url)?),
            };
            // If the task has ended, no answer comes.
            let _ = calls.send(call.clone());
            answers.recv().await.ok_or_else(|| "the reference client stopped".into())
        })
    }
}

fn begin(base_url: &str) -> Result<(UnboundedSender<Call>, UnboundedReceiver<Answer>), String> {
    let transport = transport::Upstream::parse(base_url).and_then(Transport::new);
    let live = Live::new(transport.map_err(|error| error.to_string())?, Key::dummy());
    let ((to_task, calls), (answers, from_task)) = (unbounded_channel(), unbounded_channel());
    tokio::spawn(converse(Stepped { live, calls, answers, unreported: Arc::default() }));
    Ok((to_task, from_task))
}

async fn converse(mut upstream: Stepped) -> Option<()> {
    let mut transcript = Transcript::default();
    loop {
        let call = upstream.calls.recv().await?;
        let (settings, unreported) = (settings_of(&call), upstream.unreported.clone());
        let names = settings.tools.iter().filter_map(|tool| tool.text("name"));
        let tools =
            names.map(|name| Tool { name: name.into(), result: "Calm".into(), ..Tool::default() });
        let tools = tools.collect();
        let conversation = Conversation::new(settings, Gate::default(), Catalog::builtin().clone());
        let conversation = conversation.ok()?.with_transcript(transcript);
        let mut session = Session { conversation, upstream, tools };
        let question = call.messages.first()?.text("content")?.into();
        let keep_reply = |report: Progress<'_>| {
            if let Progress::Reply(reply) = report {
                let message = reply.round.complete.then(|| reply.message.clone());
                *lock(&unreported) = message;
            }
        };
        let outcome = session.take(&question, pending(), keep_reply).await;
        (transcript, upstream) = (session.conversation.transcript().clone(), session.upstream);
        let answer = match (outcome, upstream.take_unreported()) {
            (Err(error), _) => Answer::Error(error.to_string()),
            (Ok(_), message) => Answer::Message(message?),
        };
        upstream.answers.send(answer).ok()?;
    }
}

fn settings_of(call: &Call) -> Settings {
    let params = call.params.to_string();
    let params = Document::parse(&params).expect("an object writes valid JSON");
    let number = |pointer| params.root().pointer(pointer)?.as_u64()?.try_into().ok();
    let tools = params.root().list("tools");
    let (advisor, tools): (Vec<_>, Vec<_>) =
        tools.partition(|tool| tool.is_type(ADVISOR_TOOL_TYPE));
    Settings {
        max_tokens: number("/max_tokens").unwrap_or(Settings::MAX_TOKENS),
        thinking: number("/thinking/budget_tokens").map_or(Thinking::Off, Thinking::Budget),
        advisor: advisor.first().and_then(|tool| tool.text("model")).map(Into::into),
        tools: tools.into_iter().map(Object::from).collect(),
        betas: call.betas.clone(),
        stream: call.stream,
        ..Settings::new(params.root().text("model").unwrap_or_default())
    }
}

impl Stepped {
    fn take_unreported(&self) -> Option<Message> {
        lock(&self.unreported).take()
    }
}

impl Upstream for Stepped {
    async fn send(&mut self, request: &Request) -> Result<Head, String> {
        if let Some(message) = self.take_unreported() {
            // Once the suite has moved on, the task only has to end.
            let _ = self.answers.send(Answer::Message(message));
            self.calls.recv().await;
        }
        if self.answers.is_closed() {
            return Err("the conversation is over".into());
        }
        self.live.send(request).await
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        self.live.receive().await
    }

    fn hang_up(&mut self) {
        self.live.hang_up();
    }

    async fn wait(&mut self, delay: Duration) {
        self.live.wait(delay).await;
    }

    fn now(&self) -> SystemTime {
        self.live.now()
    }
}
