//! Which 400s are the advisor's fault, and what later requests learn from them.

use msgtape_protocol::{ADVISOR_BETA, ADVISOR_TOOL_TYPE};

/// What an error text blames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    /// Advisor blocks in the history.
    Content,
    /// This advisor for this executor.
    Pair,
    /// This advisor.
    Model,
    /// Any advisor.
    Tool,
}

/// What the server has refused so far, so that later turns do not walk into the same 400.
#[derive(Debug, Clone, Default)]
pub(crate) struct Refusals {
    tool: bool,
    models: Vec<String>,
    pairs: Vec<(String, String)>,
    /// Advisor blocks in this many transcript entries are not sent again.
    pub entries: usize,
}

impl Blame {
    /// Gateways wrap the text and often lose its backticks, so only phrases are matched.
    pub fn of(message: &str, advisor: &str) -> Option<Self> {
        let text = message.replace('`', "").to_lowercase();
        let has = |phrase: &str| text.contains(phrase);
        if has("found in advisor_tool_result blocks")
            || has("advisor tool result content could not be processed")
            || has("without a corresponding advisor_tool_result block")
            || has("but no advisor tool was provided")
        {
            Some(Self::Content)
        } else if has("cannot be used as an advisor") {
            Some(Self::Pair)
        } else if has("tools.") && has(&format!(".model: {}", advisor.to_lowercase())) {
            Some(Self::Model)
        } else if (has("unexpected value") && has(ADVISOR_BETA))
            || has(&format!("input tag '{ADVISOR_TOOL_TYPE}'"))
            || has("the advisor tool is not available")
        {
            Some(Self::Tool)
        } else {
            None
        }
    }
}

impl Refusals {
    pub fn learn(&mut self, blame: Blame, executor: &str, advisor: &str, entries: usize) {
        match blame {
            Blame::Content => self.entries = entries,
            Blame::Pair => self.pairs.push((executor.into(), advisor.into())),
            Blame::Model => self.models.push(advisor.into()),
            Blame::Tool => self.tool = true,
        }
    }

    pub fn cover(&self, executor: &str, advisor: &str) -> bool {
        self.tool
            || self.models.iter().any(|model| model == advisor)
            || self.pairs.iter().any(|pair| (&*pair.0, &*pair.1) == (executor, advisor))
    }
}
