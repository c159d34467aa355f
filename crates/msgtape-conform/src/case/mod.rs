//! The suites and their cases.

mod chat;
mod quirk;
mod reply;
mod source;
mod step;
#[cfg(test)]
mod tests;
mod values;
mod wording;

use std::time::Duration;

use serde::Serialize;

use quirk::{Quirk, Tamper};
pub(crate) use reply::{Form, StagedReply};
pub(crate) use step::{Step, Talk};
pub(crate) use wording::types_of;

/// The model that requests name when there is no real one behind the subject.
pub const DEFAULT_MODEL: &str = "claude-sonnet-4-6";

/// What is being tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suite {
    /// We serve responses, and judge what the client reports and what it sends next.
    Client,
    /// We send requests, and judge the responses.
    Server,
    /// We are both the gateway's client and its upstream, and compare the two sides.
    Gateway,
    /// The same for a gateway whose upstream speaks OpenAI's chat completions. We compare meaning.
    Translator,
}

/// One requirement, and the conversations that test it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// `suite/section/name`.
    pub id: String,
    /// What a conforming subject does.
    pub title: String,
    /// Why it matters.
    pub why: String,
    /// Where the requirement comes from.
    pub source: String,
    /// Whether it is only a recommendation.
    pub advisory: bool,
    /// Whether it tests a policy that the protocol does not ask for.
    pub optional: bool,
    /// What a subject may cleanly refuse, and then be excused from the case.
    #[serde(skip)]
    pub(crate) feature: Option<String>,
    #[serde(skip)]
    pub(crate) variants: Vec<Variant>,
    /// Whether its verdict means anything only if the same call works with a healthy reply.
    #[serde(skip)]
    pub(crate) needs_healthy_call: bool,
    /// Whether a server that translates may leave the matter to its upstream.
    #[serde(skip)]
    pub(crate) upstream_decides: bool,
}

/// One conversation of a case.
#[derive(Debug, Clone)]
pub(crate) struct Variant {
    pub steps: Vec<Step>,
}

macro_rules! sections {
    ($suite:literal: $($section:literal)*) => {
        &[$(($section, include_str!(concat!("../../cases/", $suite, "/", $section, ".toml")))),*]
    };
}

impl Suite {
    /// Every suite.
    pub const ALL: [Self; 4] = [Self::Client, Self::Server, Self::Gateway, Self::Translator];

    /// Its cases, in the order in which they run, with requests that suit `model`.
    pub fn cases(self, model: &str) -> Vec<Case> {
        let parts = source::Parts::for_model(model);
        let read = |(section, text): &(&str, &str)| {
            let prefix = format!("{}/{section}", self.name());
            source::read(&prefix, text, &parts)
                .unwrap_or_else(|cause| panic!("the built-in cases of {prefix}: {cause}"))
        };
        self.sections().iter().flat_map(read).collect()
    }

    /// The first part of its cases' ids.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
            Self::Gateway => "gateway",
            Self::Translator => "translator",
        }
    }

    /// How long one call may take. Only a server has a model to wait for.
    pub fn default_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::Server { 120 } else { 10 })
    }

    /// Whether a case of any suite has this lower-case text.
    pub(crate) fn mentions(text: &str) -> bool {
        let mut sections = Self::ALL.into_iter().flat_map(Self::sections);
        sections.any(|(_, cases)| cases.to_ascii_lowercase().contains(text))
    }

    fn sections(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Client => sections!("client": "request" "framing" "events" "text" "thinking"
                "tools" "advisor" "stop" "usage" "history" "broken" "errors" "retry" "policy"),
            Self::Server => sections!("server": "stream" "message" "stop" "usage" "thinking"
                "tools" "advisor" "count-tokens" "requests" "invalid" "errors" "http"),
            // Failures come last, since they can make a gateway shun its upstream.
            Self::Gateway => sections!("gateway": "request" "history" "headers" "response"
                "stream" "timing" "broken" "errors"),
            Self::Translator => sections!("translator": "prompt" "history" "parameters" "tools"
                "media" "response" "calls" "reasoning" "stop" "usage" "stream" "timing" "broken"
                "errors"),
        }
    }
}

impl Case {
    /// Whether `prefix` is its id, or the id of its section or suite. The suite may be left out.
    pub fn is_under(&self, prefix: &str) -> bool {
        let starts = |id: &str| {
            let rest = id.strip_prefix(prefix.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        starts(&self.id) || self.id.split_once('/').is_some_and(|(_, short)| starts(short))
    }
}
