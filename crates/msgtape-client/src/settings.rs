//! What the user asks for. Each attempt works out what that means for its own model.

use std::fmt;
use std::str::FromStr;

use msgtape_protocol::json::Object;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The settings of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// The base model, with which every turn starts.
    pub model: String,
    /// The models to try next, in order, after an overload or a refusal.
    pub fallback_models: Vec<String>,
    /// Shared by thinking and the answer. An attempt lowers it to its model's limit.
    pub max_tokens: u32,
    /// The system prompt.
    pub system: Option<String>,
    /// Whether and how to think.
    pub thinking: Thinking,
    /// The configured advisor, which each attempt may still leave out.
    pub advisor: Option<String>,
    /// The advisor tool's `max_uses`.
    pub advisor_max_uses: Option<u32>,
    /// Tool definitions, as the API takes them.
    pub tools: Vec<Object>,
    /// Applies to the first response of each turn, so that a forced call does not repeat for ever.
    pub tool_choice: ToolChoice,
    /// Sampling values.
    pub sampling: Sampling,
    /// `anthropic-beta` names, besides the advisor's.
    pub betas: Vec<String>,
    /// Whether to ask for a stream.
    pub stream: bool,
    /// How often an attempt is repeated after a passing failure.
    pub max_retries: u32,
}

/// The thinking setting. As text it is `off`, `on`, `adaptive` or a number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Thinking {
    /// The request has no `thinking` key.
    #[default]
    Off,
    /// The default budget, or adaptive thinking on a model without manual mode.
    On,
    /// The model decides.
    Adaptive,
    /// This many tokens.
    Budget(u32),
}

/// Whether the model must call a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It must call some tool.
    Any,
    /// It must call this tool.
    Tool(String),
}

/// Sampling values. One that is `None` is not sent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sampling {
    /// From 0 to 1.
    pub temperature: Option<f64>,
    /// From 0 to 1.
    pub top_p: Option<f64>,
    /// How many of the likeliest tokens are considered.
    pub top_k: Option<u32>,
}

impl Settings {
    /// The default `max_tokens`.
    pub const MAX_TOKENS: u32 = 4096;

    /// Streaming, with two retries and no thinking, tools, advisor or fallback.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            fallback_models: Vec::new(),
            max_tokens: Self::MAX_TOKENS,
            system: None,
            thinking: Thinking::Off,
            advisor: None,
            advisor_max_uses: None,
            tools: Vec::new(),
            tool_choice: ToolChoice::Auto,
            sampling: Sampling::default(),
            betas: Vec::new(),
            stream: true,
            max_retries: 2,
        }
    }
}

const THINKING_VALUES: &str = "`off`, `on`, `adaptive` or a number of tokens";

impl FromStr for Thinking {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "off" => Ok(Self::Off),
            "on" => Ok(Self::On),
            "adaptive" => Ok(Self::Adaptive),
            number => number
                .parse()
                .map(Self::Budget)
                .map_err(|_| format!("thinking is {THINKING_VALUES}, not `{text}`")),
        }
    }
}

impl fmt::Display for Thinking {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.write_str("off"),
            Self::On => formatter.write_str("on"),
            Self::Adaptive => formatter.write_str("adaptive"),
            Self::Budget(tokens) => tokens.fmt(formatter),
        }
    }
}

impl Serialize for Thinking {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Budget(tokens) => serializer.serialize_u32(*tokens),
            named => serializer.collect_str(named),
        }
    }
}

impl<'de> Deserialize<'de> for Thinking {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Switch(bool),
            Tokens(u32),
            Word(String),
        }
        match Written::deserialize(deserializer) {
            Ok(Written::Switch(on)) => Ok(if on { Self::On } else { Self::Off }),
            Ok(Written::Tokens(tokens)) => Ok(Self::Budget(tokens)),
            Ok(Written::Word(word)) => word.parse().map_err(de::Error::custom),
            Err(_) => Err(de::Error::custom(format!("thinking is {THINKING_VALUES}"))),
        }
    }
}
