//! Puts cases to a subject.

mod evidence;
mod readiness;
mod screen;
mod stage;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use msgtape_http::server::LOOPBACK;
use msgtape_tape::redact::{Keys, Redactor};

use crate::case::{Talk, Variant};
use crate::check::{Miss, Trial, Verdict};
use crate::observation::Observation;
use crate::outcome::clip;
use crate::upstream::ScriptedUpstream;
use crate::{Case, Client, Front, Mismatch, Outcome, Status};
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
    redactor: Redactor,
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

    /// Makes sure that the gateway passes a plain request for `model` on to `upstream`.
    pub async fn gateway(
        front: Front,
        upstream: ScriptedUpstream,
        model: &str,
        timeout: Duration,
    ) -> Result<Self, StartError> {
        let redactor = front.redactor();
        Self::start(Stage::Gateway(front, upstream), model, timeout, redactor).await
    }

    /// Runs the case's variants, up to the first that goes wrong.
    pub async fn run(&mut self, case: &Case) -> Outcome {
        let mut undecided = None;
        for variant in &case.variants {
            match self.try_variant(case, variant).await {
                (Ok(()), _) => {}
                (Err(miss @ Miss::Wrong(_)), seen) => {
                    self.loss = self.find_loss(&seen).await;
                    return match &self.loss {
                        Some(loss) => Outcome::undecided(case, loss),
                        None => self.outcome(case, variant, miss, seen),
                    };
                }
                (Err(miss), _) => drop(undecided.get_or_insert((variant, miss))),
            }
        }
        match undecided {
            Some((variant, miss)) => self.outcome(case, variant, miss, Vec::new()),
            None => Outcome::passed(&case.id, &case.title),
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
        let mut runner =
            Self { stage, model: model.into(), timeout, readiness, loss: None, redactor };
        match runner.canary().await {
            Ok(()) => Ok(runner),
            Err(why) => Err(StartError(runner.redacted(&why))),
        }
    }

    async fn converse(&mut self, case: &Case, variant: &Variant) -> (Verdict, Vec<Observation>) {
        let (mut talk, mut seen) = (self.new_talk(), Vec::new());
        for step in &variant.steps {
            seen.push(self.stage.perform(step, &mut talk, self.timeout).await);
            let (now, before) = seen.split_last().expect("one was just added");
            let trial = Trial { step, talk: &talk, seen: now, earlier: before.last() };
            let verdict = screen::screen(self.stage.suite(), case, trial)
                .and_then(|()| step.expect.iter().try_for_each(|check| check.judge(trial)));
            if verdict.is_err() {
                return (verdict, seen);
            }
            let from_model = now.message().filter(|_| now.received.is_empty());
            talk.add_reply(from_model.cloned().unwrap_or_else(|| step.reply.message()));
        }
        (Ok(()), seen)
    }

    /// A server's prompts have no nonce, so that cases can share a response and its tokens.
    fn new_talk(&self) -> Talk {
        Talk::new((!matches!(self.stage, Stage::Server(..))).then(nonce))
    }

    fn outcome(
        &self,
        case: &Case,
        variant: &Variant,
        miss: Miss,
        seen: Vec<Observation>,
    ) -> Outcome {
        let shown = |text: &str| Some(clip(&self.redacted(text), 0));
        let (status, reason, mismatch) = match miss {
            Miss::Inconclusive(why) => (Status::Inconclusive, shown(&why), None),
            Miss::Unsupported(why) => (Status::Unsupported, shown(&why), None),
            Miss::Wrong(Mismatch { at, expected, observed }) => {
                let [at, expected, observed] =
                    [at, expected, observed].map(|text| self.redacted(&text));
                let status = if case.advisory { Status::Advisory } else { Status::Failed };
                (status, None, Some(Mismatch { at, expected, observed }.clipped()))
            }
        };
        let is_named = case.variants.len() > 1 && !variant.label.is_empty();
        let variant = is_named.then(|| clip(&variant.label, 0));
        let evidence = evidence::tapes(&case.id, self.stage.suite(), seen, &self.redactor);
        Outcome {
            status,
            reason,
            variant,
            mismatch,
            evidence,
            ..Outcome::passed(&case.id, &case.title)
        }
    }

    fn redacted(&self, text: &str) -> String {
        self.redactor.text(text, &Keys::default()).into_owned()
    }
}

fn nonce() -> String {
    format!("case-{:016x}", RandomState::new().hash_one(()))
}
