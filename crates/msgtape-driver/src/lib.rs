//! Runs the reference client against a tape or a live upstream.
//!
//! A [`Session`] takes one [`Turn`](scenario::Turn) at a time, and reports all that happens to an
//! observer. [`run`] takes all the turns of a scenario, and [`play`] does so on a tape.

mod attempts;
mod live;
mod playback;
mod progress;
pub mod scenario;
mod taping;

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use msgtape_client::{BuildError, Command, Conversation, NoAdvisor, Request};
use msgtape_protocol::{Ending, Reply};

use attempts::Attempts;
pub use live::{Key, Live, MissingKey};
pub use playback::{TapeUpstream, play};
pub use progress::{Progress, TurnError};
use scenario::Scenario;
pub use taping::{Taping, TapingError};

/// What answers the requests, one at a time, and keeps the time.
pub trait Upstream {
    /// Sends the request and waits for the response's head. An error says why none came.
    fn send(&mut self, request: &Request) -> impl Future<Output = Result<Head, String>> + Send;

    /// Waits for the next chunk of the body, or for its ending.
    fn receive(&mut self) -> impl Future<Output = Result<Vec<u8>, Ending>> + Send;

    /// Is done with the response, whether or not it has ended.
    fn hang_up(&mut self) {}

    /// Lets time pass before a retry.
    fn wait(&mut self, delay: Duration) -> impl Future<Output = ()> + Send;

    /// The clock.
    fn now(&self) -> SystemTime;
}

/// A response's status and headers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    /// The status.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
}

/// A conversation with an upstream.
#[derive(Debug)]
pub struct Session<U> {
    /// The client's state.
    pub conversation: Conversation,
    /// What answers.
    pub upstream: U,
    /// The canned results. A call to any other tool gets an error.
    pub tools: Vec<scenario::Tool>,
}

/// How a turn ended: with its last reply, or with none for a command that sends nothing.
pub type TurnResult = Result<Option<Arc<Reply>>, TurnError>;

/// Why a scenario cannot start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    /// The base model would refuse the settings.
    #[error(transparent)]
    Settings(#[from] BuildError),
    /// The advisor is not valid, and the surface does not tolerate that.
    #[error("cannot use that advisor: {0}")]
    Advisor(NoAdvisor),
}

/// Takes every turn of the scenario. A turn that fails does not stop the next.
pub async fn run<U: Upstream>(
    scenario: &Scenario,
    upstream: U,
    mut observe: impl FnMut(Progress<'_>),
) -> Result<Vec<TurnResult>, StartError> {
    let mut session = Session::start(scenario, upstream, &mut observe)?;
    let mut outcomes = Vec::new();
    for turn in &scenario.turns {
        outcomes.push(session.take(turn, pending(), &mut observe).await);
    }
    Ok(outcomes)
}

impl<U> Session<U> {
    /// Applies the scenario's settings, and takes none of its turns.
    pub fn start(
        scenario: &Scenario,
        upstream: U,
        mut observe: impl FnMut(Progress<'_>),
    ) -> Result<Self, StartError> {
        let (settings, gate) = (scenario.settings(), scenario.gate.clone());
        let mut conversation = Conversation::new(settings, gate, scenario.catalog())?;
        if let Some(advisor) = &scenario.advisor {
            let notice = conversation.start_advisor(advisor, scenario.surface);
            observe(Progress::Notice(&notice.map_err(StartError::Advisor)?));
        }
        Ok(Self { conversation, upstream, tools: scenario.tools.clone() })
    }

    /// The same conversation with another upstream. Starting with `()` checks the settings before
    /// anything is opened.
    pub fn with_upstream<V>(self, upstream: V) -> Session<V> {
        Session { conversation: self.conversation, upstream, tools: self.tools }
    }
}

impl<U: Upstream> Session<U> {
    /// Takes one message or slash command. It is aborted when `interrupt` is ready.
    pub async fn take(
        &mut self,
        turn: &scenario::Turn,
        interrupt: impl Future<Output = ()>,
        mut observe: impl FnMut(Progress<'_>),
    ) -> TurnResult {
        let outcome = self.perform(turn, interrupt, &mut observe).await;
        outcome.inspect_err(|error| observe(Progress::Failed(error)))
    }

    async fn perform(
        &mut self,
        turn: &scenario::Turn,
        interrupt: impl Future<Output = ()>,
        observe: &mut impl FnMut(Progress<'_>),
    ) -> TurnResult {
        let Self { conversation, upstream, tools } = self;
        let mut tell = |notice| {
            observe(Progress::Notice(&notice));
            Ok(None)
        };
        let attempt_loop = match Command::parse(&turn.say)? {
            None => conversation.ask(turn.question()),
            Some(Command::Compact) => conversation.compact().ok_or(TurnError::NothingToCompact)?,
            Some(Command::ToggleThinking) => return tell(conversation.toggle_thinking()?),
            Some(Command::SetThinking(setting)) => {
                return tell(conversation.set_thinking(setting)?);
            }
            Some(Command::ShowAdvisor) => return tell(conversation.advisor_status()),
            Some(Command::SetAdvisor(model)) => {
                return tell(
                    conversation.set_advisor(model.as_deref()).map_err(TurnError::Advisor)?,
                );
            }
            Some(Command::Help) => {
                observe(Progress::Help);
                return Ok(None);
            }
        };
        let attempts = Attempts::new(attempt_loop, upstream, turn.abort_after.as_ref(), observe);
        attempts.run(tools, interrupt).await.map(Some)
    }
}
