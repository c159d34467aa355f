//! What lasts from turn to turn.

use msgtape_protocol::Catalog;

use crate::advisor::{self, Refusals};
use crate::compaction::Compaction;
use crate::{
    Attempt, BuildError, Gate, NoAdvisor, Notice, Question, Settings, Surface, Thinking,
    Transcript, Turn,
};

/// The settings, the transcript, and what the server has refused so far.
#[derive(Debug, Clone)]
pub struct Conversation {
    pub(crate) settings: Settings,
    gate: Gate,
    pub(crate) catalog: Catalog,
    pub(crate) transcript: Transcript,
    pub(crate) refusals: Refusals,
    /// The standing notices that the user has had, which are not repeated on every turn.
    told: Vec<Notice>,
}

impl Conversation {
    /// Fails if the base model would refuse the settings. An advisor in them that is not valid is
    /// only left out, since it may have been saved for another model.
    pub fn new(settings: Settings, gate: Gate, catalog: Catalog) -> Result<Self, BuildError> {
        Attempt::new(&settings, &catalog).thinking()?;
        let (transcript, refusals, told) = Default::default();
        Ok(Self { settings, gate, catalog, transcript, refusals, told })
    }

    /// Carries on from an earlier history.
    #[must_use]
    pub fn with_transcript(self, transcript: Transcript) -> Self {
        Self { transcript, ..self }
    }

    /// Starts a turn. If it fails before anything is received, the question is taken back.
    pub fn ask(&mut self, question: impl Into<Question>) -> Turn<'_> {
        Turn::answer(self, question.into())
    }

    /// Starts a turn that replaces all but the last two turns with a summary, or the first of only
    /// two. With fewer there is nothing to compact. If it fails, the transcript stays as it was.
    pub fn compact(&mut self) -> Option<Turn<'_>> {
        let compaction = Compaction::plan(&self.transcript, &self.settings)?;
        Some(Turn::summarise(self, compaction))
    }

    /// Changes the thinking setting, unless the base model would refuse it.
    pub fn set_thinking(&mut self, setting: Thinking) -> Result<Notice, BuildError> {
        let settings = Settings { thinking: setting, ..self.settings.clone() };
        let config = Attempt::new(&settings, &self.catalog).thinking()?;
        self.settings = settings;
        self.told.retain(|notice| !matches!(notice, Notice::ThinksAnyway(_)));
        Ok(Notice::ThinkingSet { setting, config })
    }

    /// Changes the base model, unless it would refuse the settings.
    pub fn set_model(&mut self, model: &str) -> Result<(), BuildError> {
        let settings = Settings { model: model.into(), ..self.settings.clone() };
        Attempt::new(&settings, &self.catalog).thinking()?;
        self.settings = settings;
        Ok(())
    }

    /// Turns thinking on if it is off, and off otherwise.
    pub fn toggle_thinking(&mut self) -> Result<Notice, BuildError> {
        let is_off = self.settings.thinking == Thinking::Off;
        self.set_thinking(if is_off { Thinking::On } else { Thinking::Off })
    }

    /// Changes the advisor, unless the base model cannot have this one.
    pub fn set_advisor(&mut self, advisor: Option<&str>) -> Result<Notice, NoAdvisor> {
        let chosen = advisor.map(|name| self.choose_advisor(&self.settings.model, name));
        self.settings.advisor = chosen.transpose()?.map(Into::into);
        Ok(Notice::AdvisorSet(self.settings.advisor.clone()))
    }

    /// Sets the advisor that was asked for at the start. A closed gate is never fatal; an invalid
    /// pair is, except in the background.
    pub fn start_advisor(&mut self, advisor: &str, surface: Surface) -> Result<Notice, NoAdvisor> {
        self.settings.advisor = None;
        match self.set_advisor(Some(advisor)) {
            Err(invalid @ NoAdvisor::Pair(_)) if !surface.tolerates_invalid_advisor() => {
                Err(invalid)
            }
            Err(reason) => Ok(Notice::AdvisorSkipped(reason)),
            set => set,
        }
    }

    /// The configured advisor, and the models that could be it.
    pub fn advisor_status(&self) -> Notice {
        let open = self.gate.check(&self.catalog).map_err(NoAdvisor::from);
        let candidates =
            open.and_then(|()| Ok(advisor::candidates(&self.catalog, &self.settings.model)?));
        Notice::AdvisorStatus { current: self.settings.advisor.clone(), candidates }
    }

    /// The current settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The history.
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub(crate) fn choose_advisor(&self, model: &str, advisor: &str) -> Result<&str, NoAdvisor> {
        self.gate.check(&self.catalog)?;
        let advisor = advisor::choose(&self.catalog, &self.settings.model, model, advisor)?;
        if self.refusals.cover(model, advisor) { Err(NoAdvisor::Refused) } else { Ok(advisor) }
    }

    /// The notice, unless the user has had it.
    pub(crate) fn once(&mut self, notice: Notice) -> Option<Notice> {
        (!self.told.contains(&notice)).then(|| {
            self.told.push(notice.clone());
            notice
        })
    }
}
