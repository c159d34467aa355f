//! The clouds that serve Claude, and the translation between their forms and the API's own.
//!
//! Everything else in msgtape sees only the Messages API's own form. A platform's request is decoded
//! on its way in, and the response is encoded on its way out.

#[cfg(feature = "platform-codec")]
mod errors;
#[cfg(feature = "platform-codec")]
mod frames;
mod model;
#[cfg(feature = "platform-codec")]
mod request;
#[cfg(feature = "platform-codec")]
mod response;

use serde::{Deserialize, Serialize};

#[cfg(feature = "platform-codec")]
pub use frames::{EVENT_STREAM, FrameDecoder, FrameEncoder, FrameError, FrameFault};
pub use model::{first_party_model, neutral_model};
#[cfg(feature = "platform-codec")]
pub use request::{RequestError, decode_request};
#[cfg(feature = "platform-codec")]
pub use response::{decode_response, encode_response};

/// Where a client reaches Claude.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Platform {
    /// The first-party API, or a gateway that speaks as it does.
    #[default]
    Anthropic,
    /// Amazon Bedrock's `InvokeModel`.
    Bedrock,
    /// Amazon Bedrock's endpoint for the Messages API.
    Mantle,
    /// Google Cloud's Vertex AI.
    Vertex,
    /// Microsoft Foundry.
    Foundry,
}

/// How the paths of Bedrock's calls to a model end.
const BEDROCK_ACTIONS: [&str; 5] =
    ["invoke", "invoke-with-response-stream", "count-tokens", "converse", "converse-stream"];

const VERTEX_MODELS: &str = "/publishers/anthropic/models/";

impl Platform {
    /// Every platform but the first-party API.
    pub const CLOUDS: [Self; 4] = [Self::Bedrock, Self::Mantle, Self::Vertex, Self::Foundry];

    /// The platform of a call. `host` may be empty, and `header` looks one up by lower-case name.
    pub fn of_call<'a>(host: &str, path: &str, header: impl Fn(&str) -> Option<&'a str>) -> Self {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        if let Some((platform, _)) = Self::split_mount(path) {
            platform
        } else if bedrock_call(path).is_some() {
            Self::Bedrock
        } else if path.contains(VERTEX_MODELS) {
            Self::Vertex
        } else if let Some(platform) = Self::of_host(host) {
            platform
        } else if header("authorization").is_some_and(|value| value.contains("/bedrock-mantle/")) {
            Self::Mantle
        } else {
            Self::Anthropic
        }
    }

    /// The platform that owns a host name, which may have a port.
    pub fn of_host(host: &str) -> Option<Self> {
        let host = host.split(':').next()?;
        let (first, domain) = host.split_once('.')?;
        let after_region = domain.split_once('.').map_or("", |(_, rest)| rest);
        Some(match (first, domain, after_region) {
            ("api", "anthropic.com", _) | ("aws-external-anthropic", _, "api.aws") => {
                Self::Anthropic
            }
            ("bedrock-runtime" | "bedrock-runtime-fips", _, "amazonaws.com") => Self::Bedrock,
            ("bedrock-mantle", _, "api.aws") => Self::Mantle,
            ("aiplatform", "googleapis.com", _) | ("aiplatform", _, "rep.googleapis.com") => {
                Self::Vertex
            }
            (_, "googleapis.com", _) if first.ends_with("-aiplatform") => Self::Vertex,
            (_, "services.ai.azure.com", _) => Self::Foundry,
            _ => return None,
        })
    }

    /// The path below a msgtape server that stands for the platform's host.
    ///
    /// Mantle, Foundry and many gateways have the same paths, so only this tells their clients apart.
    pub fn mount(self) -> &'static str {
        match self {
            Self::Anthropic => "",
            Self::Bedrock => "/_bedrock",
            Self::Mantle => "/_mantle",
            Self::Vertex => "/_vertex",
            Self::Foundry => "/_foundry",
        }
    }

    /// The platform whose [`mount`](Self::mount) a path begins with, and the rest of the path.
    pub fn split_mount(path: &str) -> Option<(Self, &str)> {
        Self::CLOUDS.into_iter().find_map(|platform| {
            let rest = path.strip_prefix(platform.mount())?;
            (rest.is_empty() || rest.starts_with('/')).then_some((platform, rest))
        })
    }

    /// Whether this is the first-party API.
    pub fn is_first_party(&self) -> bool {
        *self == Self::Anthropic
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Anthropic => "the Anthropic API",
            Self::Bedrock => "Bedrock",
            Self::Mantle => "Bedrock Mantle",
            Self::Vertex => "Vertex",
            Self::Foundry => "Foundry",
        })
    }
}

/// The model, still percent-encoded, and the action of `/model/MODEL/ACTION`.
fn bedrock_call(path: &str) -> Option<(&str, &str)> {
    let (rest, action) =
        path.rsplit_once('/').filter(|(_, last)| BEDROCK_ACTIONS.contains(last))?;
    Some((rest.rsplit_once("/model/")?.1, action))
}
