//! The five questions that come before any advisor.

use std::fmt;
use std::str::FromStr;

use msgtape_protocol::Catalog;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// What the gate is asked about. The caller reads the environment and the flags.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// The value of [`Gate::DISABLE_VARIABLE`], if it is set.
    pub disable_variable: Option<String>,
    /// Who serves the API.
    pub provider: Provider,
    /// The client capability.
    pub capability: bool,
    /// The feature flag.
    pub feature: bool,
    /// The experimental flag, which can stand in for the feature flag.
    pub experimental: bool,
}

/// Who serves the API.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Anthropic.
    #[default]
    FirstParty,
    /// Amazon Bedrock.
    Bedrock,
    /// Google Vertex AI.
    Vertex,
    /// Microsoft Foundry.
    Foundry,
    /// Any gateway.
    Gateway,
}

/// The first step of the gate that said no.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum GateClosed {
    /// Step 1.
    #[error("{} is set", Gate::DISABLE_VARIABLE)]
    Disabled,
    /// Step 2.
    #[error("the provider is {0}, not first-party")]
    Provider(Provider),
    /// Step 3.
    #[error("the client capability is off")]
    Capability,
    /// Step 4.
    #[error("the feature flag and the experimental flag are both off")]
    Feature,
    /// Step 5.
    #[error("the model catalog has no candidate")]
    NoCandidate,
}

impl Gate {
    /// The environment variable that turns the advisor off.
    pub const DISABLE_VARIABLE: &str = "CLAUDE_CODE_DISABLE_ADVISOR_TOOL";

    /// Asks the five questions in order.
    pub fn check(&self, catalog: &Catalog) -> Result<(), GateClosed> {
        let can_advise = |id| catalog.advisor_for(id, id).is_ok();
        if self.disable_variable.as_deref().is_some_and(is_true) {
            Err(GateClosed::Disabled)
        } else if self.provider != Provider::FirstParty {
            Err(GateClosed::Provider(self.provider))
        } else if !self.capability {
            Err(GateClosed::Capability)
        } else if !(self.feature || self.experimental) {
            Err(GateClosed::Feature)
        } else if !catalog.models().iter().any(|model| can_advise(&model.id)) {
            Err(GateClosed::NoCandidate)
        } else {
            Ok(())
        }
    }
}

/// An open gate.
impl Default for Gate {
    fn default() -> Self {
        Self {
            disable_variable: None,
            provider: Provider::FirstParty,
            capability: true,
            feature: true,
            experimental: false,
        }
    }
}

fn is_true(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

impl FromStr for Provider {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
