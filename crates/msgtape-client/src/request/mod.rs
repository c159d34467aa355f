//! The request builder.

mod body;
mod budget;
mod refusals;
mod thinking;

use msgtape_protocol::json::{Field, Object};
use msgtape_protocol::{ADVISOR_BETA, ADVISOR_TOOL_TYPE, API_VERSIONS, Catalog, PrefixCheck};

use crate::view::{Fingerprint, View};
use crate::{AdvisorHistory, Entry, Settings, ToolChoice};
pub use budget::{Budget, BudgetError};
pub use refusals::BuildError;
use refusals::Limits;
pub use thinking::ThinkingConfig;

/// One try at an answer: the settings, and what was chosen for this model.
#[derive(Debug, Clone, Copy)]
pub struct Attempt<'a> {
    /// The conversation's settings.
    pub settings: &'a Settings,
    /// What each model accepts.
    pub catalog: &'a Catalog,
    /// The base model, or a fallback.
    pub model: &'a str,
    /// This attempt's advisor. Without one, every advisor block is stripped.
    pub advisor: Option<&'a str>,
    /// The advisor blocks to send if there is an advisor.
    pub history: AdvisorHistory,
}

/// A request for `POST /v1/messages`. Only [`Attempt::build`] makes one, so it is always valid.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    body: String,
    betas: String,
    model: String,
    advisor: Option<String>,
    pub(crate) prefix: Fingerprint,
    /// It shows this many transcript entries.
    pub(crate) entries: usize,
}

const ADVISOR_PARAGRAPH: &str = "You can consult a stronger model with the advisor tool. Do so \
    before a decision that is hard, or costly to undo. It is sent the whole conversation, so there \
    is no question to write. Weigh its advice against what you know, and give the answer yourself.";

impl<'a> Attempt<'a> {
    /// An attempt with the base model and the configured advisor.
    pub fn new(settings: &'a Settings, catalog: &'a Catalog) -> Self {
        let (model, advisor) = (&settings.model, settings.advisor.as_deref());
        Self { settings, catalog, model, advisor, history: AdvisorHistory::From(0) }
    }

    /// Builds the request from a view of the entries, in time linear in their size.
    pub fn build(&self, entries: &[Entry]) -> Result<Request, BuildError> {
        let limits = self.limits()?;
        let advisor_tool = self.advisor.map(|advisor| self.advisor_tool(advisor)).transpose()?;
        let tools: Vec<&Object> = self.settings.tools.iter().chain(&advisor_tool).collect();
        let choice = self.tool_choice(entries);
        limits.check_tools(&tools, choice)?;
        refusals::check_questions(entries)?;

        let (system, tools) = (self.system(), (!tools.is_empty()).then(|| Field::array(tools)));
        let preamble = Fingerprint::default()
            .then(system.as_deref().unwrap_or_default())
            .then(&tools.as_ref().map(Field::to_string).unwrap_or_default());
        let history = self.advisor.map_or(AdvisorHistory::Stripped, |_| self.history);
        let checks = limits.model.is_some_and(|model| model.prefix_check != PrefixCheck::Never);
        let view = View::of(entries, history, preamble, checks);
        limits.check_prefill(&view.messages)?;

        let parameters = body::Parameters {
            model: self.model,
            max_tokens: self.max_tokens(),
            stream: self.settings.stream,
            thinking: limits.thinking,
            sampling: self.settings.sampling,
            system,
            tools,
            tool_choice: choice,
        };
        Ok(Request {
            body: parameters.write(&view.messages),
            betas: self.betas(),
            model: self.model.into(),
            advisor: self.advisor.map(Into::into),
            prefix: view.prefix,
            entries: view.entries,
        })
    }

    /// What the thinking setting means for this model, unless the model would refuse it.
    pub fn thinking(&self) -> Result<ThinkingConfig, BuildError> {
        Ok(self.limits()?.thinking)
    }

    fn limits(&self) -> Result<Limits<'a>, BuildError> {
        if self.max_tokens() == 0 {
            return Err(BuildError::NoTokens);
        }
        let model = self.catalog.find(self.model);
        let mut setting = self.settings.thinking;
        if self.model != self.settings.model {
            setting = ThinkingConfig::nearest(setting, model);
        }
        let thinking = ThinkingConfig::resolve(setting, model, self.max_tokens())?;
        let limits = Limits { model, thinking };
        limits.check_sampling(self.settings.sampling)?;
        Ok(limits)
    }

    fn max_tokens(&self) -> u32 {
        let limit = self.catalog.find(self.model).and_then(|model| model.max_output_tokens);
        self.settings.max_tokens.min(limit.unwrap_or(u32::MAX))
    }

    fn advisor_tool(&self, advisor: &str) -> Result<Object, BuildError> {
        let advisor = self.catalog.advisor_for(self.model, advisor)?;
        let tool = Object::default().with("type", ADVISOR_TOOL_TYPE).with("name", "advisor");
        let tool = tool.with("model", advisor.id.as_str());
        Ok(match self.settings.advisor_max_uses {
            Some(uses) => tool.with("max_uses", u64::from(uses)),
            None => tool,
        })
    }

    /// Nothing is forced after the turn's first response, nor a call to an advisor that is left out.
    fn tool_choice(&self, entries: &[Entry]) -> &'a ToolChoice {
        let advisor_is_left_out = self.settings.advisor.is_some() && self.advisor.is_none();
        match (&self.settings.tool_choice, entries.last()) {
            (_, Some(Entry::Reply(_) | Entry::Results(_))) => &ToolChoice::Auto,
            (ToolChoice::Tool(name), _) if name == "advisor" && advisor_is_left_out => {
                &ToolChoice::Auto
            }
            (choice, _) => choice,
        }
    }

    fn system(&self) -> Option<String> {
        let own = self.settings.system.as_deref().filter(|text| !text.trim().is_empty());
        let paragraphs =
            Vec::from_iter(own.into_iter().chain(self.advisor.and(Some(ADVISOR_PARAGRAPH))));
        (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n"))
    }

    fn betas(&self) -> String {
        let own = self.settings.betas.iter().map(String::as_str);
        let own = own.filter(|name| *name != ADVISOR_BETA);
        Vec::from_iter(own.chain(self.advisor.and(Some(ADVISOR_BETA)))).join(",")
    }
}

impl Request {
    /// The path to post it to.
    pub const PATH: &str = "/v1/messages";

    /// The body, as compact JSON.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// Every header but the key. The version is the older one, which every gateway knows.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let betas = (!self.betas.is_empty()).then_some(("anthropic-beta", self.betas.as_str()));
        [("content-type", "application/json"), ("anthropic-version", API_VERSIONS[0])]
            .into_iter()
            .chain(betas)
    }

    /// The executor.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The advisor, if it has one.
    pub fn advisor(&self) -> Option<&str> {
        self.advisor.as_deref()
    }
}
