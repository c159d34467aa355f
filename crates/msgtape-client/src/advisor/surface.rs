//! Where the conversation runs.

use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// Where the conversation runs, which decides how strict and how lasting a choice of advisor is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Surface {
    /// Someone is at this machine.
    #[default]
    Foreground,
    /// Nobody is watching, so an answer without advice beats no answer.
    Background,
    /// Someone is at another machine, and these settings are not theirs.
    Remote,
}

impl Surface {
    /// Whether an invalid advisor at the start is only a warning.
    pub fn tolerates_invalid_advisor(self) -> bool {
        self == Self::Background
    }

    /// Whether `/advisor` is saved to the settings.
    pub fn saves_advisor(self) -> bool {
        self != Self::Remote
    }
}

impl FromStr for Surface {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}
