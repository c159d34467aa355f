//! One call of a conversation, and the request that it amounts to.

use std::collections::BTreeMap;
use std::time::Duration;

use msgtape_driver::scenario::JsonObject;
use msgtape_protocol::json::{Field, Object};
use msgtape_protocol::{ADVISOR_BETA, ADVISOR_TOOL_TYPE, API_VERSIONS, BlockKind, Message};
use msgtape_protocol::{Endpoint, Request};
use serde::Deserialize;

use super::values::JsonList;
use super::{StagedReply, Tamper};
use crate::Call;
use crate::check::{Check, stop_word};

const MAX_TOKENS: u64 = 128;

/// What to ask, what the upstream answers, and what must hold afterwards.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Step {
    /// The model's name, as JSON.
    #[serde(skip)]
    pub model: String,
    /// The user's words, unless the last reply awaits tool results or is paused.
    pub ask: Option<String>,
    /// Whether a later step begins a new conversation.
    pub restart: bool,
    /// Messages that follow the user's.
    pub messages: JsonList,
    /// Laid over `model`, `max_tokens`, `stream` and `messages`. Null takes a field out.
    pub request: JsonObject,
    pub stream: bool,
    pub path: String,
    /// Names for `anthropic-beta`. The advisor's is added with its tool.
    pub betas: Vec<String>,
    /// An empty value takes a header out.
    pub headers: BTreeMap<String, String>,
    pub tamper: Option<Tamper>,
    /// Whether a gateway may answer without calling its upstream.
    pub may_be_local: bool,
    /// Whether to hang up once the held part of the reply has arrived.
    pub abort: bool,
    /// What the upstream answers first, once each.
    pub before: Vec<StagedReply>,
    /// What it answers from then on.
    pub reply: StagedReply,
    pub expect: Vec<Check>,
}

/// A conversation so far.
#[derive(Debug, Default)]
pub(crate) struct Talk {
    /// Goes into the first prompt, so that the upstream knows the conversation's requests.
    pub nonce: Option<String>,
    /// The replies to earlier steps.
    pub replies: Vec<Message>,
    messages: Vec<String>,
}

impl Step {
    /// Adds this step's messages to the conversation, and gives the call in a client's terms.
    pub fn call(&self, talk: &mut Talk) -> Call {
        if self.restart {
            talk.messages.clear();
        }
        let new = talk.messages.is_empty();
        let mut messages: Vec<Object> = self.user_message(talk, new).into_iter().collect();
        messages.extend(self.messages.0.iter().map(|message| message.fields.clone()));
        talk.messages.extend(messages.iter().map(Object::to_string));
        let params = self.params();
        let has_advisor =
            params.raw("tools").is_some_and(|tools| tools.contains(ADVISOR_TOOL_TYPE));
        let betas =
            self.betas.iter().cloned().chain(has_advisor.then(|| ADVISOR_BETA.into())).collect();
        Call { new, stream: self.stream, params, betas, messages }
    }

    /// The same call as an HTTP request, with the whole conversation.
    pub fn request(&self, call: &Call, talk: &Talk) -> Request {
        let mut body = call.params.clone();
        if Endpoint::of(&self.path) == Endpoint::Messages && body.get("stream").is_none() {
            body.set("stream", self.stream);
        }
        if self.request.0.get("messages").is_none() {
            body.set("messages", Field::array(&talk.messages));
        }
        let mut body = body.to_string();
        if let Some(tamper) = self.tamper {
            body = tamper.applied(body);
        }
        if let Some(word) = talk.replies.last().and_then(stop_word) {
            body = body.replace("$stop_word", &word);
        }
        let mut headers = BTreeMap::from([("anthropic-version".into(), API_VERSIONS[0].into())]);
        if !call.betas.is_empty() {
            headers.insert("anthropic-beta".into(), call.betas.join(","));
        }
        headers.extend(self.headers.clone());
        let headers = Some(headers.into_iter().collect());
        Request { path: self.path.clone(), headers, ..Request::messages(body) }
    }

    /// Whether the upstream fails in it, which a gateway may hold against the upstream.
    pub fn scripts_failure(&self) -> bool {
        self.before.iter().chain([&self.reply]).any(StagedReply::is_failure)
    }

    /// The same call with a healthy reply, which must simply succeed.
    pub fn healthy(&self) -> Self {
        let reply = StagedReply { content: self.reply.content.clone(), ..StagedReply::default() };
        Self {
            reply,
            before: Vec::new(),
            abort: false,
            expect: vec![Check::Succeeds],
            ..self.clone()
        }
    }

    /// How long the upstream tells a client to wait before it gets the reply.
    pub fn demanded_wait(&self) -> Duration {
        self.before.iter().filter_map(StagedReply::retry_after).sum()
    }

    fn params(&self) -> Object {
        let mut params = Object::default()
            .with("model", Field::Raw(self.model.as_str().into()))
            .with("max_tokens", MAX_TOKENS);
        for (key, value) in self.request.0.iter() {
            match *value == Field::null() {
                true => drop(params.remove(key)),
                false => params.set(key, value.clone()),
            }
        }
        params
    }

    fn user_message(&self, talk: &Talk, new: bool) -> Option<Object> {
        let said = |usual: &str| self.ask.as_deref().unwrap_or(usual).to_owned();
        let content: Field = match (talk.replies.last().filter(|_| !new), &talk.nonce) {
            (None, Some(nonce)) => format!("{} [{nonce}]", said("When is high tide?")).into(),
            (None, None) => said("Why is the sky blue? Be brief.").into(),
            (Some(last), _) if last.blocks(BlockKind::ToolUse).next().is_some() => results(last),
            (Some(last), _) if last.envelope.text("stop_reason") == Some("pause_turn") => {
                return None;
            }
            (Some(_), _) => said("Thank you. Now say goodbye.").into(),
        };
        Some(Object::default().with("role", "user").with("content", content))
    }
}

impl Talk {
    pub fn new(nonce: Option<String>) -> Self {
        Self { nonce, ..Self::default() }
    }

    pub fn add_reply(&mut self, reply: Message) {
        let content = Field::array(&reply.content);
        let message = Object::default().with("role", "assistant").with("content", content);
        self.messages.push(message.to_string());
        self.replies.push(reply);
    }
}

impl Default for Step {
    fn default() -> Self {
        Self {
            model: String::new(),
            ask: None,
            restart: false,
            messages: JsonList::default(),
            request: JsonObject::default(),
            stream: true,
            path: Request::default().path,
            betas: Vec::new(),
            headers: BTreeMap::new(),
            tamper: None,
            may_be_local: false,
            abort: false,
            before: Vec::new(),
            reply: StagedReply::default(),
            expect: Vec::new(),
        }
    }
}

fn results(reply: &Message) -> Field {
    Field::array(reply.blocks(BlockKind::ToolUse).map(|call| {
        let result = Object::default().with("type", "tool_result");
        result.with("tool_use_id", call.call_id().unwrap_or_default()).with("content", "Calm, 18 C")
    }))
}
