//! What the user is told, besides the replies.

use std::fmt;
use std::time::Duration;

use msgtape_protocol::ApiError;

use crate::{NoAdvisor, Thinking, ThinkingConfig};

/// A decision of the client's. `Display` gives a sentence for the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// The thinking setting has changed.
    ThinkingSet {
        /// The new setting.
        setting: Thinking,
        /// What it means for the base model.
        config: ThinkingConfig,
    },
    /// Thinking is off, but this model thinks all the same.
    ThinksAnyway(String),
    /// The advisor has been set, or turned off.
    AdvisorSet(Option<String>),
    /// The answer to `/advisor`.
    AdvisorStatus {
        /// The configured advisor.
        current: Option<String>,
        /// The models that can advise the base model, or why none can.
        candidates: Result<Vec<String>, NoAdvisor>,
    },
    /// The conversation goes on without the configured advisor.
    AdvisorSkipped(NoAdvisor),
    /// A 400 blamed the advisor, and the attempt is sent once more without its blocks.
    AdvisorStrip {
        /// The 400.
        error: ApiError,
        /// Whether the tool, its beta header and its paragraph go too.
        without_tool: bool,
    },
    /// A passing failure, after which the request is sent again.
    Retry {
        /// What failed.
        cause: String,
        /// The wait before the next try.
        delay: Duration,
    },
    /// The turn goes on with another model.
    Fallback {
        /// What failed.
        cause: String,
        /// The next model.
        model: String,
    },
    /// The server paused the turn, which is resumed.
    Resume,
    /// This many older turns were replaced with a summary.
    Compacted(usize),
}

impl Notice {
    /// Every [`name`](Self::name).
    pub const NAMES: [&'static str; 10] = [
        "thinking_set",
        "thinks_anyway",
        "advisor_set",
        "advisor_status",
        "advisor_skipped",
        "retry:advisor-strip",
        "retry",
        "fallback",
        "resume",
        "compacted",
    ];

    /// A stable name, for logs and scenarios.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ThinkingSet { .. } => "thinking_set",
            Self::ThinksAnyway(_) => "thinks_anyway",
            Self::AdvisorSet(_) => "advisor_set",
            Self::AdvisorStatus { .. } => "advisor_status",
            Self::AdvisorSkipped(_) => "advisor_skipped",
            Self::AdvisorStrip { .. } => "retry:advisor-strip",
            Self::Retry { .. } => "retry",
            Self::Fallback { .. } => "fallback",
            Self::Resume => "resume",
            Self::Compacted(_) => "compacted",
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThinkingSet { config, .. } => write!(out, "Thinking is {config}."),
            Self::ThinksAnyway(model) => {
                write!(out, "Thinking is off, but {model} thinks anyway, and that is billed.")
            }
            Self::AdvisorSet(None) => write!(out, "The advisor is off."),
            Self::AdvisorSet(Some(model)) => write!(
                out,
                "The advisor is {model}. Each call sends it the whole conversation, at extra token cost."
            ),
            Self::AdvisorStatus { current, candidates } => {
                write!(out, "The advisor is {}. ", current.as_deref().unwrap_or("off"))?;
                match candidates {
                    Ok(models) => write!(out, "Candidates: {}.", models.join(", ")),
                    Err(reason) => write!(out, "There are no candidates: {reason}."),
                }
            }
            Self::AdvisorSkipped(reason) => write!(out, "Going on without the advisor: {reason}."),
            Self::AdvisorStrip { error, without_tool } => {
                let part = if *without_tool { "the advisor" } else { "earlier advice" };
                write!(out, "Retrying without {part} ({}): {}", self.name(), error.message)
            }
            Self::Retry { cause, delay } => {
                write!(out, "Retrying in {:.1} s: {cause}", delay.as_secs_f64())
            }
            Self::Fallback { cause, model } => write!(out, "Falling back to {model}: {cause}"),
            Self::Resume => write!(out, "Resuming the paused turn."),
            Self::Compacted(1) => write!(out, "A summary now stands for the oldest turn."),
            Self::Compacted(turns) => write!(out, "A summary now stands for {turns} older turns."),
        }
    }
}
