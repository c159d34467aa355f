//! The history, with every reply whole. Requests are built from a view of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use msgtape_protocol::json::Object;
use msgtape_protocol::{Block, BlockKind, Reply};

use crate::Request;
use crate::view::Fingerprint;

/// Everything said so far. No strip or retry changes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    entries: Vec<Entry>,
}

/// One step of the history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// What compaction left of the older turns.
    Summary(Block),
    /// The user's message, which starts a turn.
    Question(Vec<Block>),
    /// The first words of the answer, supplied by the user.
    Prefill(Block),
    /// One response, complete or not.
    Reply(Received),
    /// The `tool_result` blocks for the reply before.
    Results(Vec<Block>),
}

/// A reply, and what its request showed the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Received {
    /// The reply as it came.
    pub reply: Arc<Reply>,
    /// What its thinking is signed over, if that is known.
    pub(crate) prefix: Option<Fingerprint>,
    /// How many replies just before it were left out of its request, and so are replaced by it.
    pub(crate) replaces: usize,
}

/// What the user says in one turn. A string converts into it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Question {
    /// The content of the user message.
    pub blocks: Vec<Block>,
    /// The first words of the answer, which only older models accept.
    pub prefill: Option<String>,
}

/// A finished call to a client tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ToolCall<'a> {
    /// The call's id.
    pub id: &'a str,
    /// The tool's name.
    pub name: &'a str,
    /// A JSON object.
    pub input: &'a str,
}

/// What a tool gave: its result, or the text of its error.
pub type ToolOutput = Result<String, String>;

impl Transcript {
    /// The entries, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Starts a turn.
    pub fn push_question(&mut self, question: impl Into<Question>) {
        let Question { blocks, prefill } = question.into();
        self.entries.push(Entry::Question(blocks));
        self.entries.extend(prefill.map(|text| Entry::Prefill(Block::from_text(text))));
    }

    /// Adds the reply to a request that was built from this transcript. Without the request, nothing
    /// vouches for the reply's thinking, and a model that checks prefixes is not sent it.
    pub fn push_reply(&mut self, reply: impl Into<Arc<Reply>>, request: Option<&Request>) {
        self.entries.push(Entry::Reply(Received {
            reply: reply.into(),
            prefix: request.map(|request| request.prefix),
            replaces: request.map_or(0, |sent| self.entries.len().saturating_sub(sent.entries)),
        }));
    }

    /// The calls that wait for results. A reply that was cut or stopped abruptly has none.
    pub fn open_calls(&self) -> Vec<ToolCall<'_>> {
        let Some(Entry::Reply(Received { reply, .. })) = self.entries.last() else { return vec![] };
        if !reply.round.complete || reply.round.stopped_abruptly() {
            return vec![];
        }
        let mut ids = BTreeSet::new();
        let calls = reply.message.blocks(BlockKind::ToolUse).filter_map(ToolCall::of);
        calls.filter(|call| ids.insert(call.id)).collect()
    }

    /// Answers each of the [`open_calls`](Self::open_calls).
    pub fn push_results(&mut self, mut run: impl FnMut(ToolCall<'_>) -> ToolOutput) {
        let answer = |call: ToolCall<'_>| result_block(call.id, run(call));
        let results: Vec<Block> = self.open_calls().into_iter().map(answer).collect();
        if !results.is_empty() {
            self.entries.push(Entry::Results(results));
        }
    }

    pub(crate) fn truncate(&mut self, entries: usize) {
        self.entries.truncate(entries);
    }

    pub(crate) fn replace_with_summary(&mut self, entries: usize, summary: Block) {
        self.entries.splice(..entries, [Entry::Summary(summary)]);
    }
}

impl Entry {
    /// Its content.
    pub fn blocks(&self) -> &[Block] {
        match self {
            Self::Summary(block) | Self::Prefill(block) => std::slice::from_ref(block),
            Self::Question(blocks) | Self::Results(blocks) => blocks,
            Self::Reply(received) => &received.reply.message.content,
        }
    }

    /// Its `role` on the wire.
    pub fn role(&self) -> &'static str {
        match self {
            Self::Summary(_) | Self::Question(_) | Self::Results(_) => "user",
            Self::Prefill(_) | Self::Reply(_) => "assistant",
        }
    }

    pub(crate) fn received(&self) -> Option<&Received> {
        match self {
            Self::Reply(received) => Some(received),
            _ => None,
        }
    }

    pub(crate) fn starts_turn(&self) -> bool {
        matches!(self, Self::Question(_))
    }
}

impl<'a> ToolCall<'a> {
    fn of(block: &'a Block) -> Option<Self> {
        let (id, name) = (block.call_id()?, block.fields.text("name")?);
        block.finished.then_some(Self { id, name, input: block.fields.raw("input")? })
    }
}

impl From<&str> for Question {
    fn from(text: &str) -> Self {
        Self { blocks: vec![Block::from_text(text)], prefill: None }
    }
}

fn result_block(id: &str, output: ToolOutput) -> Block {
    let fields = Object::default().with("type", "tool_result").with("tool_use_id", id);
    let fields = match output {
        Ok(content) => fields.with("content", content),
        Err(content) => fields.with("content", content).with("is_error", true),
    };
    Block { kind: BlockKind::Unknown, fields, finished: true }
}
