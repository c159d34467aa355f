//! Canaries: plain calls that tell a subject that is not ready from one that is wrong.

use std::time::Duration;

use msgtape_driver::scenario::JsonObject;
use msgtape_protocol::json::{Object, quote};
use tokio::time::{Instant, sleep};

use super::stage::Stage;
use super::{Runner, nonce};
use crate::case::{Step, Talk, Variant};
use crate::check::{Judgement, Miss};
use crate::observation::Observation;
use crate::result::one_line;
use crate::{Answer, Case, Suite};

/// What an adapter gets, beyond the time-out, to load its libraries.
const START_UP: Duration = Duration::from_secs(10);

const COOLING_POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Readiness {
    Ready,
    /// The last call may have left the subject unable to take the next.
    Doubtful,
    /// A gateway did not come back in time, so it is not waited for again.
    Cooling,
}

impl Runner {
    /// Runs a variant on a subject that is known to be ready.
    pub(super) async fn try_variant(
        &mut self,
        case: &Case,
        variant: &Variant,
    ) -> (Judgement, Vec<Observation>) {
        if let Err(miss) = self.await_readiness().await {
            return (Err(miss), Vec::new());
        }
        let mut result = self.converse(case, variant).await;
        let is_gateway = matches!(self.stage, Stage::Gateway { .. });
        // A request that went nowhere may have met a cool-down that began or ended just then.
        if is_gateway && result.1.last().is_some_and(|seen| seen.received.is_empty()) {
            self.readiness = Readiness::Doubtful;
            result = match self.await_readiness().await {
                Ok(()) => self.converse(case, variant).await,
                Err(miss) => return (Err(miss), Vec::new()),
            };
        }
        let is_shaken = match self.stage.suite() {
            Suite::Client => result.1.last().is_some_and(|seen| seen.answer.is_err()),
            Suite::Gateway | Suite::Translator => variant.steps.iter().any(Step::scripts_failure),
            Suite::Server => false,
        };
        self.readiness = if is_shaken { Readiness::Doubtful } else { Readiness::Ready };
        result
    }

    /// A plain call that shows the subject alive, streamed or not, or else why it cannot be tested.
    pub(super) async fn canary(&mut self) -> Result<Observation, String> {
        let streamed = self.plain_call(true).await;
        if self.is_alive(&streamed) {
            return Ok(streamed);
        }
        if streamed.response.is_some() {
            let whole = self.plain_call(false).await;
            if self.is_alive(&whole) {
                return Ok(whole);
            }
        }
        Err(self.explain(streamed))
    }

    /// Says that the subject went away, if a case's last call broke off and a plain one now gets
    /// no response.
    pub(super) async fn find_loss(&mut self, seen: &[Observation]) -> Option<String> {
        let suite = self.stage.suite();
        if suite == Suite::Client || !seen.last()?.broke_off() {
            return None;
        }
        let request = JsonObject(Object::default().with("max_tokens", 1));
        let step = Step { model: quote(&self.model), request, ..Step::default() };
        // The nonce keeps an earlier response from standing in for this one.
        let probe = self.stage.perform(&step, &mut Talk::new(Some(nonce())), self.timeout).await;
        let is_silent = probe.response.is_none() && probe.received.is_empty();
        match probe.answer {
            Err(why) | Ok(Answer::Error(why)) if is_silent => {
                Some(format!("the {} went away: {}", suite.name(), one_line(&self.redacted(&why))))
            }
            _ => None,
        }
    }

    async fn await_readiness(&mut self) -> Judgement {
        if self.readiness == Readiness::Ready {
            return Ok(());
        }
        let waits = self.readiness == Readiness::Doubtful;
        let deadline = Instant::now() + self.timeout;
        loop {
            let seen = self.plain_call(true).await;
            // A subject that has gone altogether is not cooling down: `find_loss` tells of it.
            let Some(response) = seen.response.filter(|_| seen.received.is_empty()) else {
                return Ok(());
            };
            if !waits || Instant::now() >= deadline {
                self.readiness = Readiness::Cooling;
                return Err(Miss::Inconclusive(format!(
                    "the gateway is cooling down: it answers {} without calling the upstream",
                    response.status
                )));
            }
            sleep(COOLING_POLL).await;
        }
    }

    async fn plain_call(&mut self, stream: bool) -> Observation {
        let step = Step { model: quote(&self.model), stream, ..Step::default() };
        let is_client = self.stage.suite() == Suite::Client;
        let limit = if is_client { self.timeout + START_UP } else { self.timeout };
        let mut talk = self.new_talk();
        self.stage.perform(&step, &mut talk, limit).await
    }

    fn is_alive(&self, seen: &Observation) -> bool {
        match self.stage.suite() {
            Suite::Client => seen.answer.is_ok() && !seen.received.is_empty(),
            Suite::Server => seen.response.as_ref().is_some_and(|response| response.status == 200),
            Suite::Gateway | Suite::Translator => !seen.received.is_empty(),
        }
    }

    fn explain(&self, seen: Observation) -> String {
        let answer = match seen.answer {
            Err(why) if self.stage.suite() == Suite::Client && !seen.received.is_empty() => {
                return format!("the client made its first call, but flushed no answer: {why}");
            }
            Err(why) if self.stage.suite() == Suite::Client => {
                return format!("the client did not answer its first call: {why}");
            }
            Err(why) => return why,
            Ok(Answer::Message(_) | Answer::Incomplete(_) | Answer::Recovered(..)) => {
                "a message".into()
            }
            Ok(Answer::Error(why) | Answer::Unsupported(why)) => one_line(&self.redacted(&why)),
        };
        match &self.stage {
            Stage::Client(..) => format!(
                "the client sent no request with the prompt to ANTHROPIC_BASE_URL/v1/messages, \
                 and answered: {answer}"
            ),
            Stage::Server(..) => format!(
                "the server refuses a plain request (are the URL, model and key right?): {answer}"
            ),
            Stage::Gateway { upstream, .. } => match seen.unplayed {
                Some(path) => format!(
                    "the gateway called {path}, but the suite plays only the Messages API and \
                     chat completions: set its upstream to one of these"
                ),
                None => format!(
                    "the gateway sent no request with the prompt to /v1/messages or \
                     /v1/chat/completions at {}, and answered: {answer}",
                    upstream.base_url()
                ),
            },
        }
    }
}
