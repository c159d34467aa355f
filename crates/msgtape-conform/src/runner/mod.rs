//! Puts cases to a subject.

mod evidence;
mod readiness;
mod screen;
mod stage;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use msgtape_http::server::LOOPBACK;
use msgtape_protocol::json::Field;
use msgtape_tape::redact::Redactor;

use crate::case::{Talk, Variant};
use crate::check::{Judgement, Miss, Trial};
use crate::observation::Observation;
use crate::result::one_line;
use crate::upstream::{ScriptedUpstream, is_chat};
use crate::{Case, CaseResult, Client, Front, Status, Suite};
use readiness::Readiness;
use stage::Stage;

/// A subject that has answered a first call, and is ready for the cases of its suite.
pub struct Runner {
    stage: Stage,
    /// The model that a canary asks for.
    model: String,
    /// The limit for each call.
    timeout: Duration,
    readiness: Readiness,
    loss: Option<String>,
    software: Option<String>,
    redactor: Redactor,
    has_hidden_upstream: bool,
}

/// The suite cannot run. The text holds no key, but may quote the subject.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub(crate) String);

impl Runner {
    /// Starts the scripted upstream on a free loopback port, and has the client call it once.
    pub async fn client(
        client: impl Client + 'static,
        timeout: Duration,
    ) -> Result<Self, StartError> {
        let stage = Stage::Client(Box::new(client), ScriptedUpstream::bind(LOOPBACK)?);
        Self::start(stage, crate::DEFAULT_MODEL, timeout, Redactor::default()).await
    }

    /// Makes sure that the server answers a plain request for `model`.
    pub async fn server(front: Front, model: &str, timeout: Duration) -> Result<Self, StartError> {
        let redactor = front.redactor();
        Self::start(Stage::Server(front, Vec::new()), model, timeout, redactor).await
    }

    /// Makes sure that the gateway passes a plain request for `model` on to `upstream`. That call
    /// also tells whether it translates, and so decides the [`suite`](Self::suite).
    pub async fn gateway(
        front: Front,
        upstream: ScriptedUpstream,
        model: &str,
        timeout: Duration,
    ) -> Result<Self, StartError> {
        let redactor = front.redactor();
        Self::start(Stage::Gateway { front, upstream, translates: false }, model, timeout, redactor)
            .await
    }

    /// Says whether a server translates for an upstream of its own, which the suite cannot see.
    /// If so, it is not blamed for what that upstream decides.
    #[must_use]
    pub fn translating(self, translates: bool) -> Self {
        Self { has_hidden_upstream: translates, ..self }
    }

    /// The suite whose cases fit the subject.
    pub fn suite(&self) -> Suite {
        self.stage.suite()
    }

    /// What the subject called itself in the headers of its first call, if anything.
    pub fn software(&self) -> Option<&str> {
        self.software.as_deref()
    }

    /// Runs the case's variants, up to the first that goes wrong.
    pub async fn run(&mut self, case: &Case) -> CaseResult {
        let mut undecided = None;
        for variant in &case.variants {
            match self.try_variant(case, variant).await {
                (Ok(()), _) => {}
                (Err(miss @ Miss::Wrong(_)), seen) => {
                    self.loss = self.find_loss(&seen).await;
                    if let Some(loss) = &self.loss {
                        return CaseResult::undecided(case, loss);
                    }
                    undecided = Some((variant, miss, seen));
                    break;
                }
                (Err(miss), seen) => drop(undecided.get_or_insert((variant, miss, seen))),
            }
        }
        if let Some(why) = self.find_unhealthy_call(case).await {
            return CaseResult::undecided(case, &one_line(&self.redacted(&why)));
        }
        match undecided {
            Some((variant, miss, seen)) => self.result(case, variant, miss, seen),
            None => CaseResult::passed(case),
        }
    }

    /// Says that the server or gateway went away, if it did. Further cases would tell nothing.
    pub fn loss(&self) -> Option<&str> {
        self.loss.as_deref()
    }

    async fn start(
        stage: Stage,
        model: &str,
        timeout: Duration,
        redactor: Redactor,
    ) -> Result<Self, StartError> {
        let readiness = Readiness::Ready;
        let mut runner = Self {
            stage,
            model: model.into(),
            timeout,
            readiness,
            loss: None,
            software: None,
            redactor,
            has_hidden_upstream: false,
        };
        let seen = runner.canary().await.map_err(|why| StartError(runner.redacted(&why)))?;
        runner.software = seen.software().map(|name| one_line(&runner.redacted(name)));
        if let Stage::Gateway { translates, .. } = &mut runner.stage {
            *translates = seen.received.iter().any(|call| is_chat(&call.exchange.request.path));
        }
        Ok(runner)
    }

    /// A subject that fails the healthy call too has not noticed a fault, and does not buffer.
    async fn find_unhealthy_call(&mut self, case: &Case) -> Option<String> {
        let first = case.needs_healthy_call.then(|| &case.variants[0].steps[0])?;
        match self.try_variant(case, &Variant { steps: vec![first.healthy()] }).await {
            (Err(Miss::Wrong(_)), seen) => Some(format!(
                "the same call fails with a healthy reply too: {}",
                seen.last()?.summary()
            )),
            _ => None,
        }
    }

    async fn converse(&mut self, case: &Case, variant: &Variant) -> (Judgement, Vec<Observation>) {
        let (mut talk, mut seen, mut alarm) = (self.new_talk(), Vec::new(), None);
        for step in &variant.steps {
            seen.push(self.stage.perform(step, &mut talk, self.timeout).await);
            let (now, before) = seen.split_last().expect("one was just added");
            let trial = Trial { step, talk: &talk, seen: now, earlier: before.last() };
            let verdict = screen::screen(self.stage.suite(), case, trial)
                .and_then(|()| step.expect.iter().try_for_each(|check| check.judge(trial)));
            match verdict {
                Err(Miss::Wrong(mismatch)) if self.is_left_to_upstream(case, now) => {
                    let why = format!("the upstream decides this, and is not seen ({mismatch})");
                    return (Err(Miss::Inconclusive(why)), seen);
                }
                Err(miss) => return (Err(miss), seen),
                Ok(()) => alarm = alarm.or(trial.false_alarm().map(|it| (it, seen.len()))),
            }
            // Servers and translators make ids and blocks of their own, which must go back to them.
            let own =
                now.message().filter(|_| matches!(self.suite(), Suite::Server | Suite::Translator));
            talk.add_reply(own.cloned().unwrap_or_else(|| step.reply.message()));
        }
        let Some((alarm, steps)) = alarm else { return (Ok(()), seen) };
        seen.truncate(steps);
        (Err(Miss::Unwise(alarm)), seen)
    }

    /// An error status is the translator's to answer for, but a 200 may only have been passed on.
    fn is_left_to_upstream(&self, case: &Case, seen: &Observation) -> bool {
        let is_accepted = seen.response.as_ref().is_some_and(|response| response.status == 200);
        self.has_hidden_upstream && case.upstream_decides && is_accepted
    }

    /// A server's prompts have no nonce, so that cases can share a response and its tokens.
    fn new_talk(&self) -> Talk {
        Talk::new((!matches!(self.stage, Stage::Server(..))).then(nonce))
    }

    fn result(
        &self,
        case: &Case,
        variant: &Variant,
        miss: Miss,
        seen: Vec<Observation>,
    ) -> CaseResult {
        let shown = |text: &str| one_line(&self.redacted(text));
        let nth = seen.len().saturating_sub(1);
        let step = &variant.steps[nth];
        let variant = Some(shown(&step.in_words(nth, self.suite())));
        let base = CaseResult { variant, ..CaseResult::passed(case) };
        let is_advice = case.advisory || matches!(miss, Miss::Unwise(_));
        match (miss, &case.feature) {
            (Miss::Inconclusive(why), _) => {
                CaseResult { status: Status::Inconclusive, reason: Some(shown(&why)), ..base }
            }
            (Miss::Unsupported(why), feature) => {
                let why =
                    feature.as_ref().map_or_else(|| why.clone(), |name| format!("{name}: {why}"));
                CaseResult { status: Status::Unsupported, reason: Some(shown(&why)), ..base }
            }
            (Miss::Wrong(mismatch) | Miss::Unwise(mismatch), _) => {
                let mismatch = mismatch.edited(|text| self.redacted(text));
                CaseResult {
                    status: if is_advice { Status::Advisory } else { Status::Failed },
                    cause: Some(mismatch.cause(&step.reply.peculiarity())),
                    mismatch: Some(mismatch.clipped()),
                    answered: seen
                        .last()
                        .filter(|_| !step.abort)
                        .map(|seen| shown(&answered(seen))),
                    evidence: evidence::tapes(&case.id, self.suite(), seen, &self.redactor),
                    ..base
                }
            }
        }
    }

    fn redacted(&self, text: &str) -> String {
        self.redactor.hide(text).into_owned()
    }
}

/// What the subject gave, with the blocks themselves where it gave a message.
fn answered(seen: &Observation) -> String {
    let Some(message) = seen.message() else { return seen.summary() };
    let stop = message.envelope.text("stop_reason").unwrap_or("null");
    format!("a success, with stop reason {stop} and {}", Field::array(&message.content))
}

fn nonce() -> String {
    format!("case-{:016x}", RandomState::new().hash_one(()))
}
