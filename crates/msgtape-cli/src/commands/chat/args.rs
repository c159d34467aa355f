//! The flags, and the scenario that they start.

use std::path::PathBuf;

use anyhow::Context;
use msgtape_client::{
    Attempt, BuildError, Command, Gate, Provider, Settings, Surface, Thinking, can_advise,
};
use msgtape_driver::scenario::Scenario;
use msgtape_protocol::{Catalog, Model};

use super::saved::SettingsFile;
use crate::models::ModelsOption;

/// Talk to a model through the reference client, on a terminal or one turn a line
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape chat --model claude-sonnet-4-6 --think --advisor claude-opus-4-8
  msgtape chat --upstream http://127.0.0.1:8080 --model local --record fixtures/mine
  printf 'Hello\\n/think\\nWhy is the sky blue?\\n' | msgtape chat

Type /help for the commands. Ctrl-C aborts a reply, and Ctrl-D ends the conversation.
The key comes from ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN; a loopback upstream needs none.")]
pub struct Args {
    /// The server [default: ANTHROPIC_BASE_URL, else the Anthropic API]
    #[arg(long, value_name = "URL")]
    pub upstream: Option<String>,

    /// The base model [default: the newest Sonnet that can have the advisor]
    #[arg(long)]
    model: Option<String>,

    /// The tokens that thinking and the answer share
    #[arg(long, value_name = "N", default_value_t = Settings::MAX_TOKENS)]
    max_tokens: u32,

    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,

    /// Think: on, off, adaptive, or a budget in tokens [default: the saved setting, else off]
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "on")]
    think: Option<Thinking>,

    /// A model that the base model may consult, a family such as opus, or off [default: the saved setting, else off]
    #[arg(long, value_name = "MODEL")]
    advisor: Option<String>,

    /// The model to try after an overload or a refusal; repeat it for more
    #[arg(long, value_name = "MODEL")]
    fallback_model: Vec<String>,

    /// Who serves the API: first-party, bedrock, vertex, foundry or gateway
    #[arg(long, default_value = "first-party")]
    provider: Provider,

    /// Where this runs: foreground, background or remote
    #[arg(long, default_value = "foreground")]
    pub surface: Surface,

    /// Turn off the client's advisor capability
    #[arg(long)]
    no_advisor_capability: bool,

    /// Turn off the advisor's feature flag
    #[arg(long)]
    no_advisor_feature: bool,

    /// Turn on the advisor's experimental flag, which stands in for the feature flag
    #[arg(long)]
    experimental_advisor: bool,

    /// Where /think and /advisor are saved [default: msgtape/settings.json in the config folder]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,

    /// Save the conversation as a tape, with the scenario that repeats it
    #[arg(long, value_name = "TAPE")]
    pub record: Option<PathBuf>,

    /// Replace that tape if it exists
    #[arg(long, requires = "record")]
    pub force: bool,

    #[command(flatten)]
    models: ModelsOption,
}

impl Args {
    /// A flag comes before a saved setting. The scenario has no turns yet.
    pub fn scenario(&self, file: &SettingsFile) -> anyhow::Result<Scenario> {
        let (catalog, saved) = (self.models.catalog()?, file.read()?);
        let is_added = |model: &&Model| !Catalog::builtin().models().contains(model);
        let advisor = self.advisor.as_deref().or(saved.advisor.as_deref());
        let model = self.model.as_deref().unwrap_or_else(|| default_model(catalog, advisor));
        let mut scenario = Scenario {
            fallback_models: self.fallback_model.clone(),
            max_tokens: Some(self.max_tokens),
            system: self.system.clone(),
            thinking: self.think.unwrap_or(saved.thinking),
            advisor: self.advisor.as_deref().and_then(Command::advisor_named),
            saved_advisor: saved.advisor.filter(|_| self.advisor.is_none()),
            surface: self.surface,
            gate: self.gate(),
            models: catalog.models().iter().filter(is_added).cloned().collect(),
            ..Scenario::new(model)
        };
        if self.think.is_none() {
            scenario.thinking = fitted(&scenario.settings(), catalog).with_context(|| {
                format!("{}: pass --think to override the saved setting", file.path().display())
            })?;
        }
        Ok(scenario)
    }

    fn gate(&self) -> Gate {
        Gate {
            disable_variable: std::env::var(Gate::DISABLE_VARIABLE).ok(),
            provider: self.provider,
            capability: !self.no_advisor_capability,
            feature: !self.no_advisor_feature,
            experimental: self.experimental_advisor,
        }
    }
}

/// A mode that was saved for another model only says that thinking is on.
fn fitted(settings: &Settings, catalog: &Catalog) -> Result<Thinking, BuildError> {
    match Attempt::new(settings, catalog).thinking() {
        Err(BuildError::NoManualThinking(_) | BuildError::NoAdaptiveThinking(_)) => {
            Ok(Thinking::On)
        }
        Err(error @ BuildError::Budget(_)) => Err(error),
        _ => Ok(settings.thinking),
    }
}

/// The newest Sonnet that `advisor` can advise, or else the newest that `/advisor` will work on.
fn default_model(catalog: &Catalog, advisor: Option<&str>) -> &'static str {
    let ranked = Catalog::builtin().models().iter().filter(|model| model.advisor_rank.is_some());
    let mut sonnets = ranked.map(|model| &*model.id).filter(|id| id.contains("sonnet"));
    let is_advised = |id: &&str| advisor.is_some_and(|advisor| can_advise(catalog, id, advisor));
    sonnets.clone().find(is_advised).or_else(|| sonnets.next()).expect("the catalog has a Sonnet")
}
