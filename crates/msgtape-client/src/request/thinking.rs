//! What a thinking setting means for one model.

use std::fmt;

use msgtape_protocol::json::Object;
use msgtape_protocol::{Model, ThinkingMode};

use super::{Budget, BuildError};
use crate::Thinking;

/// The `thinking` of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThinkingConfig {
    /// No `thinking` key.
    Absent,
    /// `enabled`, with a budget.
    Manual(Budget),
    /// `adaptive`, with summaries displayed.
    Adaptive,
}

impl ThinkingConfig {
    /// `model` is `None` if the catalog lacks it; such a model is trusted with any mode.
    pub(super) fn resolve(
        setting: Thinking,
        model: Option<&Model>,
        max_tokens: u32,
    ) -> Result<Self, BuildError> {
        let config = match setting {
            Thinking::Off => return Ok(Self::Absent),
            Thinking::On if has_mode(model, ThinkingMode::Enabled) => {
                Self::Manual(Budget::default_for(max_tokens)?)
            }
            Thinking::On | Thinking::Adaptive => Self::Adaptive,
            Thinking::Budget(tokens) => Self::Manual(Budget::new(tokens, max_tokens)?),
        };
        match (config, model) {
            (Self::Manual(_), Some(known)) if !known.supports(ThinkingMode::Enabled) => {
                Err(BuildError::NoManualThinking(known.id.clone()))
            }
            (Self::Adaptive, Some(known)) if !known.supports(ThinkingMode::Adaptive) => {
                Err(BuildError::NoAdaptiveThinking(known.id.clone()))
            }
            _ => Ok(config),
        }
    }

    /// The nearest setting that a fallback model has a mode for: the user chose for another model.
    pub(super) fn nearest(setting: Thinking, model: Option<&Model>) -> Thinking {
        let manual = has_mode(model, ThinkingMode::Enabled);
        match (setting, manual, has_mode(model, ThinkingMode::Adaptive)) {
            (_, false, false) => Thinking::Off,
            (Thinking::Budget(_), false, _) | (Thinking::Adaptive, _, false) => Thinking::On,
            _ => setting,
        }
    }

    pub(super) fn to_json(self) -> Option<Object> {
        let typed = |mode| Object::default().with("type", mode);
        match self {
            Self::Absent => None,
            Self::Manual(budget) => {
                Some(typed("enabled").with("budget_tokens", u64::from(budget.tokens())))
            }
            Self::Adaptive => Some(typed("adaptive").with("display", "summarized")),
        }
    }
}

fn has_mode(model: Option<&Model>, mode: ThinkingMode) -> bool {
    model.is_none_or(|model| model.supports(mode))
}

impl fmt::Display for ThinkingConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(formatter, "off"),
            Self::Manual(budget) => {
                let (tokens, max_tokens) = (budget.tokens(), budget.max_tokens());
                write!(formatter, "on, with a budget of {tokens} of the {max_tokens} tokens")
            }
            Self::Adaptive => write!(formatter, "on, and adaptive"),
        }
    }
}
