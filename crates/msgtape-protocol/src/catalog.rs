//! What each model accepts, as data.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::platform::first_party_model;

/// The known models, newest first within each family.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    models: Vec<Model>,
}

/// One model. In a file only `id` is required, and the defaults forbid nothing.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The canonical id.
    pub id: String,
    /// Other ids that the API takes for it.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Its advisor tier. An unranked model is neither given an advisor nor used as one.
    #[serde(default)]
    pub advisor_rank: Option<u8>,
    /// The largest `max_tokens`.
    #[serde(default)]
    pub max_output_tokens: Option<u32>,
    /// The `thinking.type` values that it accepts.
    #[serde(default = "manual_modes")]
    pub thinking_modes: Vec<ThinkingMode>,
    /// Whether it thinks when the request has no `thinking`.
    #[serde(default)]
    pub thinks_by_default: bool,
    /// Whether thinking can be off only at effort `high` or below.
    #[serde(default)]
    pub thinks_above_high_effort: bool,
    /// Whether the interleaved-thinking beta works on it in manual mode.
    #[serde(default)]
    pub interleaves: bool,
    /// What happens to a thinking block whose prefix has changed.
    #[serde(default)]
    pub prefix_check: PrefixCheck,
    /// Whether `tool_choice` may be `any` or `tool`, outside manual thinking.
    #[serde(default = "allowed")]
    pub forced_tool_use: bool,
    /// Whether a request may end with an assistant message.
    #[serde(default = "allowed")]
    pub prefill: bool,
    /// Whether it takes non-default `temperature`, `top_p` and `top_k`.
    #[serde(default = "allowed")]
    pub sampling: bool,
    /// Whether `messages` may hold the role `system`.
    #[serde(default = "allowed")]
    pub system_messages: bool,
    /// The effort levels that it is known to reject.
    #[serde(default)]
    pub rejected_efforts: Vec<String>,
    /// The features that it is known to lack.
    #[serde(default)]
    pub lacks: Vec<ModelFeature>,
    /// The types of built-in tool that it is known to reject.
    #[serde(default)]
    pub rejected_tools: Vec<String>,
    /// Which of `max_output_tokens` and `forced_tool_use` no primary source confirms. Going against
    /// such a value is only a warning.
    #[serde(default)]
    pub unverified: Vec<String>,
}

/// A value of `thinking.type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingMode {
    /// The model decides.
    Adaptive,
    /// Manual mode, with a budget.
    Enabled,
    /// No thinking.
    Disabled,
    /// Only notes between tool calls.
    BetweenTools,
}

/// Something that a request may ask for, and that only some models have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelFeature {
    /// Both `temperature` and `top_p` in one request.
    TemperatureWithTopP,
    /// The `inference_geo` parameter.
    InferenceGeo,
    /// `speed: "fast"`.
    FastMode,
    /// Tools that are called from code execution.
    ProgrammaticCalls,
    /// More than 100 images and documents in one request.
    ManyImages,
    /// `output_config.task_budget`.
    TaskBudget,
    /// `output_config.effort` on a `system` message.
    PerTurnEffort,
    /// `tool_addition` and `tool_removal` blocks, on a model that takes `system` messages.
    ToolChanges,
}

/// How a model treats a thinking block whose prefix has changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PrefixCheck {
    /// It does not check.
    #[default]
    Never,
    /// It answers 400 for some accounts.
    Sometimes,
    /// It answers 400.
    Always,
}

/// A catalog file that cannot be read, with the line and column.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CatalogError(#[from] serde_json::Error);

/// Why a model cannot advise an executor.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AdvisorPairError {
    /// Either of the two.
    #[error("`{0}` is not in the model catalog")]
    Unknown(String),
    /// Either of the two.
    #[error("`{0}` has no advisor rank, so it can neither have an advisor nor be one")]
    Unranked(String),
    /// The advisor is of the lowest tier.
    #[error("`{0}` ranks too low to advise any model")]
    CannotAdvise(String),
    /// The advisor is the weaker.
    #[error("`{advisor}` ranks below `{executor}`, so it cannot advise it")]
    BelowExecutor {
        /// The advisor's id.
        advisor: String,
        /// The executor's id.
        executor: String,
    },
}

const LOWEST_ADVISOR_RANK: u8 = 2;

impl Catalog {
    /// The catalog that ships with this crate.
    pub fn builtin() -> &'static Catalog {
        static BUILTIN: LazyLock<Catalog> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../data/models.json"))
                .expect("a test reads this file")
        });
        &BUILTIN
    }

    /// This catalog with the models of a file, `{"models":[…]}`, which replace those of the same id.
    pub fn extended(&self, json: &str) -> Result<Catalog, CatalogError> {
        let added: Catalog = serde_json::from_str(json)?;
        let mut models = self.models.clone();
        for model in added.models {
            match models.iter_mut().find(|known| known.is_named(&model.id)) {
                Some(known) => {
                    let mut aliases = model.aliases.clone();
                    let known_names = std::iter::once(&known.id).chain(&known.aliases);
                    aliases.extend(known_names.filter(|name| !model.is_named(name)).cloned());
                    *known = Model { aliases, ..model };
                }
                None => models.push(model),
            }
        }
        Ok(Catalog { models })
    }

    /// Every model.
    pub fn models(&self) -> &[Model] {
        &self.models
    }

    /// The model with this id or alias, or with this name on a cloud platform.
    pub fn find(&self, name: &str) -> Option<&Model> {
        let named = |name: &str| self.models.iter().rfind(|model| model.is_named(name));
        named(name).or_else(|| named(&first_party_model(name)))
    }

    /// The advisor, if the API accepts the pair: its rank is at least 2, and at least the executor's.
    pub fn advisor_for(&self, executor: &str, advisor: &str) -> Result<&Model, AdvisorPairError> {
        let ranked = |name: &str| {
            let model = self.find(name).ok_or_else(|| AdvisorPairError::Unknown(name.into()))?;
            Ok((model, model.advisor_rank.ok_or_else(|| AdvisorPairError::Unranked(name.into()))?))
        };
        let (model, advisor_rank) = ranked(advisor)?;
        if advisor_rank < LOWEST_ADVISOR_RANK {
            return Err(AdvisorPairError::CannotAdvise(advisor.into()));
        }
        if advisor_rank < ranked(executor)?.1 {
            let (advisor, executor) = (advisor.into(), executor.into());
            return Err(AdvisorPairError::BelowExecutor { advisor, executor });
        }
        Ok(model)
    }
}

impl Model {
    /// Whether it accepts this `thinking.type`.
    pub fn supports(&self, mode: ThinkingMode) -> bool {
        self.thinking_modes.contains(&mode)
    }

    /// Whether a field's value is confirmed.
    pub fn is_verified(&self, field: &str) -> bool {
        self.unverified.iter().all(|name| name != field)
    }

    fn is_named(&self, name: &str) -> bool {
        self.id == name || self.aliases.iter().any(|alias| alias == name)
    }
}

fn manual_modes() -> Vec<ThinkingMode> {
    vec![ThinkingMode::Enabled, ThinkingMode::Disabled]
}

fn allowed() -> bool {
    true
}
