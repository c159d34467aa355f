//! What a model would refuse, refused before it is sent.

use std::collections::BTreeSet;

use msgtape_protocol::json::Object;
use msgtape_protocol::{AdvisorPairError, BlockKind, Model};

use super::{BudgetError, ThinkingConfig};
use crate::view::Message;
use crate::{Entry, Sampling, ToolChoice};

/// Why a request cannot be built.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// The thinking budget does not fit.
    #[error(transparent)]
    Budget(#[from] BudgetError),
    /// The advisor cannot advise this model.
    #[error(transparent)]
    Advisor(#[from] AdvisorPairError),
    /// This model has no manual mode.
    #[error("`{0}` takes no thinking budget; set thinking to `on` or `adaptive`")]
    NoManualThinking(String),
    /// This model has no adaptive mode.
    #[error("`{0}` has no adaptive thinking")]
    NoAdaptiveThinking(String),
    /// `max_tokens` is zero.
    #[error("max_tokens must be at least 1")]
    NoTokens,
    /// The sampling value, and why.
    #[error("`{0}` {1}")]
    Sampling(&'static str, &'static str),
    /// Why a tool cannot be forced.
    #[error("tool use cannot be forced: {0}")]
    ForcedTool(&'static str),
    /// Two tools have this name.
    #[error("two tools are named `{0}`")]
    RepeatedTool(String),
    /// Why the answer cannot be prefilled.
    #[error("the answer cannot be prefilled: {0}")]
    Prefill(&'static str),
    /// The question, or a text block of it, is empty.
    #[error("the message is blank")]
    Blank,
}

/// One attempt's model, if the catalog knows it, and its thinking.
#[derive(Clone, Copy)]
pub(super) struct Limits<'a> {
    pub model: Option<&'a Model>,
    pub thinking: ThinkingConfig,
}

const LOWEST_TOP_P_WITH_THINKING: f64 = 0.95;

impl Limits<'_> {
    pub fn check_sampling(self, sampling: Sampling) -> Result<(), BuildError> {
        let Sampling { temperature, top_p, top_k } = sampling;
        for (name, value) in [("temperature", temperature), ("top_p", top_p)] {
            if value.is_some_and(|value| !(0.0..=1.0).contains(&value)) {
                return Err(BuildError::Sampling(name, "must be from 0 to 1"));
            }
        }
        let (lowest_top_p, reason) = if self.forbids(|model| model.sampling) {
            (f64::INFINITY, "cannot be changed on this model")
        } else if self.thinking != ThinkingConfig::Absent {
            (LOWEST_TOP_P_WITH_THINKING, "cannot have this value while thinking is on")
        } else {
            return Ok(());
        };
        let changed = [
            ("temperature", temperature.is_some_and(|value| value != 1.0)),
            ("top_p", top_p.is_some_and(|value| value < lowest_top_p)),
            ("top_k", top_k.is_some()),
        ];
        match changed.into_iter().find(|(_, is_changed)| *is_changed) {
            Some((name, _)) => Err(BuildError::Sampling(name, reason)),
            None => Ok(()),
        }
    }

    pub fn check_tools(self, tools: &[&Object], choice: &ToolChoice) -> Result<(), BuildError> {
        let mut names = BTreeSet::new();
        let mut named = tools.iter().filter_map(|tool| tool.text("name"));
        if let Some(name) = named.find(|name| !names.insert(*name)) {
            return Err(BuildError::RepeatedTool(name.into()));
        }
        Err(BuildError::ForcedTool(match choice {
            ToolChoice::Auto => return Ok(()),
            ToolChoice::Any if tools.is_empty() => "there are no tools",
            ToolChoice::Tool(name) if !names.contains(name.as_str()) => "no tool has that name",
            _ if matches!(self.thinking, ThinkingConfig::Manual(_)) => "manual thinking is on",
            _ if self.forbids(|model| model.forced_tool_use) => "this model does not allow it",
            _ => return Ok(()),
        }))
    }

    pub fn check_prefill(self, messages: &[Message<'_>]) -> Result<(), BuildError> {
        let Some(Entry::Prefill(block)) = messages.last().map(|last| last.entry) else {
            return Ok(());
        };
        Err(BuildError::Prefill(match block.prose().unwrap_or_default() {
            _ if self.forbids(|model| model.prefill) => "this model does not allow it",
            _ if self.thinking != ThinkingConfig::Absent => "thinking is on",
            text if text.ends_with(char::is_whitespace) => "it ends with whitespace",
            _ => return Ok(()),
        }))
    }

    fn forbids(self, allows: fn(&Model) -> bool) -> bool {
        self.model.is_some_and(|model| !allows(model))
    }
}

/// The user's own entries are sent as they are, so they must be fit to send.
pub(super) fn check_questions(entries: &[Entry]) -> Result<(), BuildError> {
    let is_blank = |entry: &Entry| {
        let mut texts = entry.blocks().iter().filter(|block| block.kind == BlockKind::Text);
        entry.blocks().is_empty()
            || texts.any(|block| block.prose().is_none_or(|text| text.trim().is_empty()))
    };
    let mut own = entries.iter().filter(|entry| entry.received().is_none()).peekable();
    if own.peek().is_none() || own.any(is_blank) { Err(BuildError::Blank) } else { Ok(()) }
}
