//! How one response ended, and what it cost.

use serde::{Deserialize, Serialize};

use crate::ApiError;
use crate::json::Json;

/// The outcome of one response, however it ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Round {
    /// Why the model stopped, if the response got that far.
    pub stop_reason: Option<String>,
    /// Whether `message_stop` was dispatched, with no error and no defect that breaks the message.
    pub complete: bool,
    /// How the transport ended.
    pub ending: Ending,
    /// The executor's tokens.
    pub usage: Tokens,
    /// The tokens of each advisor call, which `usage` leaves out.
    pub advisor_usage: Vec<AdvisorTokens>,
    /// The `error` event, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ApiError>,
}

/// How a response body ended on the transport.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// HTTP delivered the whole body, which may still be a truncated stream.
    #[default]
    Complete,
    /// The server closed the connection before the end of the body.
    ClosedEarly,
    /// The connection was reset.
    Reset,
    /// The client hung up.
    ClientAbort,
}

/// Token counts. One that the server left out is zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tokens {
    /// Prompt tokens outside the cache.
    pub input_tokens: u64,
    /// Generated tokens, thinking included.
    pub output_tokens: u64,
    /// Prompt tokens written to the cache.
    pub cache_creation_input_tokens: u64,
    /// Prompt tokens read from the cache.
    pub cache_read_input_tokens: u64,
}

/// The tokens of one advisor call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AdvisorTokens {
    /// The advisor model, whose rates apply.
    pub model: String,
    /// Its counts.
    #[serde(flatten)]
    pub tokens: Tokens,
}

impl Tokens {
    /// Overwrites each count that `usage` has: they are running totals.
    pub fn update(&mut self, usage: Json<'_>) {
        for (key, value) in usage.fields() {
            let count = match &*key {
                "input_tokens" => &mut self.input_tokens,
                "output_tokens" => &mut self.output_tokens,
                "cache_creation_input_tokens" => &mut self.cache_creation_input_tokens,
                "cache_read_input_tokens" => &mut self.cache_read_input_tokens,
                _ => continue,
            };
            // A gateway may write 3 as `3.0`.
            let whole = || value.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0);
            *count = value.as_u64().or_else(|| Some(whole()? as u64)).unwrap_or(*count);
        }
    }
}

impl Round {
    pub(crate) fn update_usage(&mut self, usage: Json<'_>) {
        self.usage.update(usage);
        if let Some(iterations) = usage.non_null("iterations") {
            let calls = iterations.items().filter(|entry| entry.is_type("advisor_message"));
            self.advisor_usage = calls.map(AdvisorTokens::read).collect();
        }
    }

    /// Whether the stop reason can fall in the middle of a block.
    pub fn stopped_abruptly(&self) -> bool {
        matches!(
            self.stop_reason.as_deref(),
            Some(
                "max_tokens"
                    | "model_context_window_exceeded"
                    | "refusal"
                    | "server_timeout"
                    | "schema_enforcement_failed"
            )
        )
    }

    /// Whether a server call without a result is answered in the next response.
    pub fn leaves_calls_pending(&self) -> bool {
        matches!(self.stop_reason.as_deref(), Some("pause_turn" | "tool_use"))
    }
}

impl AdvisorTokens {
    fn read(iteration: Json<'_>) -> Self {
        let mut tokens = Tokens::default();
        tokens.update(iteration);
        Self { model: iteration.text("model").unwrap_or_default().into_owned(), tokens }
    }
}
