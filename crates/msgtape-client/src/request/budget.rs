//! A thinking budget that is known to fit.

use msgtape_protocol::MIN_THINKING_BUDGET;

/// A thinking budget with the `max_tokens` that it belongs to. Every value satisfies
/// `1024 <= tokens < max_tokens`, and a request takes both numbers from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    tokens: u32,
    max_tokens: u32,
}

/// A budget that is out of range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "the thinking budget is {tokens}, but it must be at least {MIN_THINKING_BUDGET} and below max_tokens, which is {max_tokens}"
)]
pub struct BudgetError {
    /// The budget.
    pub tokens: u32,
    /// The limit that it must stay below.
    pub max_tokens: u32,
}

const USUAL_BUDGET: u32 = 2000;

impl Budget {
    /// Exactly this budget.
    pub fn new(tokens: u32, max_tokens: u32) -> Result<Self, BudgetError> {
        if MIN_THINKING_BUDGET <= tokens && tokens < max_tokens {
            Ok(Self { tokens, max_tokens })
        } else {
            Err(BudgetError { tokens, max_tokens })
        }
    }

    /// The default, which leaves the answer at least half of `max_tokens` where it can.
    pub fn default_for(max_tokens: u32) -> Result<Self, BudgetError> {
        Self::new((max_tokens / 2).clamp(MIN_THINKING_BUDGET, USUAL_BUDGET), max_tokens)
    }

    /// `budget_tokens`.
    pub fn tokens(self) -> u32 {
        self.tokens
    }

    /// `max_tokens`.
    pub fn max_tokens(self) -> u32 {
        self.max_tokens
    }
}
