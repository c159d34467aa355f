//! Scenarios: what a fixture asks, and what it exists to show.
//!
//! ```
//! use msgtape_driver::scenario::Scenario;
//!
//! let scenario = Scenario::parse(r#"
//!     model = "claude-sonnet-4-6"
//!     thinking = "on"
//!     expect = ["thinking_start", "round:end_turn"]
//!
//!     [[turns]]
//!     say = "When is high tide?"
//! "#)?;
//! assert_eq!(scenario.turns.len(), 1);
//! # Ok::<(), msgtape_driver::scenario::ScenarioError>(())
//! ```

mod expect;
mod json_text;

use std::path::Path;

pub use expect::{Expectations, Label};
use msgtape_client::{Gate, Question, Settings, Surface, Thinking, ToolOutput};
use msgtape_protocol::json::Object;
use msgtape_protocol::{Block, Catalog, Model};
use serde::{Deserialize, Serialize};

pub use json_text::JsonObject;

/// The content of a `scenario.toml`. Only `model` and `turns` are required.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// What it shows, in a sentence.
    pub about: Option<String>,
    /// The [`Label`]s that must occur, in this order, with anything between them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Vec<Label>,
    /// The base model.
    pub model: String,
    /// The models to try next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback_models: Vec<String>,
    /// 4096 if absent.
    pub max_tokens: Option<u32>,
    /// The system prompt.
    pub system: Option<String>,
    /// Off if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thinking: Thinking,
    /// The advisor asked for at the start, as by `--advisor`.
    pub advisor: Option<String>,
    /// The advisor from saved settings, which is left out if it is not valid.
    pub saved_advisor: Option<String>,
    /// The advisor tool's `max_uses`.
    pub advisor_max_uses: Option<u32>,
    /// Where the conversation runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub surface: Surface,
    /// Definitions of server tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_tools: Vec<JsonObject>,
    /// What the advisor's gate is told. It is open if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gate: Gate,
    /// Models that extend the catalog.
    #[serde(default, skip_serializing_if = "is_default")]
    pub models: Vec<Model>,
    /// Client tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<Tool>,
    /// What the user does, in order.
    pub turns: Vec<Turn>,
}

/// A client tool with a canned result.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What the model is told about it.
    pub description: Option<String>,
    /// Any object if absent.
    pub input_schema: Option<JsonObject>,
    /// What every call gives.
    pub result: String,
    /// Whether that is an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// One line of the user's. A string converts into it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    /// A message, or a slash command.
    pub say: String,
    /// Content blocks that go before the message, such as documents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attach: Vec<JsonObject>,
    /// Where the user aborts the turn.
    pub abort_after: Option<Abort>,
}

/// The moment of an abort.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the name of an event, or a number")]
pub enum Abort {
    /// After the first report with this label.
    Label(Label),
    /// After this many reports, which is how `chat --record` notes a Ctrl-C.
    Reports(usize),
}

/// A scenario that cannot be read. Its text names the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScenarioError(String);

impl Scenario {
    /// Its name in a tape's folder.
    pub const FILE: &str = "scenario.toml";

    /// A scenario with no turns, and every default.
    pub fn new(model: impl Into<String>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }

    /// Reads the scenario in a tape's folder.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let path = folder.as_ref().join(Self::FILE);
        let text =
            msgtape_tape::read_text(&path).map_err(|error| ScenarioError(error.to_string()))?;
        Self::parse(&text).map_err(|error| ScenarioError(format!("{}: {error}", path.display())))
    }

    /// Reads TOML.
    pub fn parse(text: &str) -> Result<Self, ScenarioError> {
        // A multi-line string must not depend on the editor's line endings.
        toml::from_str(&text.replace("\r\n", "\n"))
            .map_err(|error| ScenarioError(error.to_string().trim_end().into()))
    }

    /// Writes TOML.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("every field has a TOML form")
    }

    /// The built-in catalog, with the scenario's models.
    pub fn catalog(&self) -> Catalog {
        let models = serde_json::to_string(&self.models).expect("a model has a JSON form");
        let extended = Catalog::builtin().extended(&format!(r#"{{"models":{models}}}"#));
        extended.expect("a model reads back as it was written")
    }

    /// The client's settings at the start.
    pub fn settings(&self) -> Settings {
        let server_tools = self.server_tools.iter().map(|tool| tool.0.clone());
        Settings {
            fallback_models: self.fallback_models.clone(),
            max_tokens: self.max_tokens.unwrap_or(Settings::MAX_TOKENS),
            system: self.system.clone(),
            thinking: self.thinking,
            advisor: self.saved_advisor.clone(),
            advisor_max_uses: self.advisor_max_uses,
            tools: self.tools.iter().map(Tool::definition).chain(server_tools).collect(),
            ..Settings::new(&self.model)
        }
    }
}

impl Tool {
    fn definition(&self) -> Object {
        let mut definition = Object::default().with("name", self.name.as_str());
        if let Some(description) = &self.description {
            definition.set("description", description.as_str());
        }
        let any_object = || Object::default().with("type", "object");
        let schema = self.input_schema.as_ref().map_or_else(any_object, |schema| schema.0.clone());
        definition.with("input_schema", schema)
    }

    pub(crate) fn output(&self) -> ToolOutput {
        if self.is_error { Err(self.result.clone()) } else { Ok(self.result.clone()) }
    }
}

impl Turn {
    pub(crate) fn question(&self) -> Question {
        let blocks = self.attach.iter().map(JsonObject::to_block);
        Question { blocks: blocks.chain([Block::from_text(&self.say)]).collect(), prefill: None }
    }
}

impl From<&str> for Turn {
    fn from(say: &str) -> Self {
        Self { say: say.into(), ..Self::default() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
