//! What follows a response: the next round, a retry, a strip, a fallback or the end.

use std::sync::Arc;
use std::time::SystemTime;

use msgtape_protocol::{ApiError, Reply};

use super::backoff::Hints;
use super::response::Rejection;
use super::{Failure, Goal, Step, Tries, Turn, Waiting};
use crate::advisor::Blame;
use crate::compaction::Compaction;
use crate::{Notice, Request};

/// A server that pauses more often than this in a row is taken to be stuck.
const MOST_RESUMES: u32 = 20;

impl Turn<'_> {
    pub(super) fn after_reply(&mut self, reply: Arc<Reply>, request: &Request, aborted: bool) {
        let round = &reply.round;
        let is_answer = matches!(self.goal, Goal::Answer { .. });
        if is_answer && (round.complete || !reply.message.content.is_empty()) {
            self.conversation.transcript.push_reply(reply.clone(), Some(request));
        }
        self.steps.push_back(Step::Reply(reply.clone()));
        if !aborted && reason_to_fall_back(&reply).is_some_and(|cause| self.fall_back(cause)) {
            return;
        }
        let has_calls = is_answer && !self.tool_calls().is_empty();
        let is_paused = is_answer && round.stop_reason.as_deref() == Some("pause_turn");
        if aborted && (!round.complete || has_calls || is_paused) {
            self.finish(Err(Failure::Aborted));
        } else if !round.complete {
            self.finish(Err(Failure::Incomplete(reply)));
        } else if has_calls {
            self.resumes = 0;
            self.waiting = Waiting::Tools;
            self.steps.push_back(Step::RunTools);
        } else if is_paused {
            self.resume();
        } else {
            self.conclude(reply);
        }
    }

    pub(super) fn after_rejection(
        &mut self,
        rejection: Rejection,
        sent: &Request,
        now: SystemTime,
    ) {
        let Rejection { status, error, hints } = rejection;
        // An unknown advisor may be reported like an unknown model, with a 404.
        if matches!(status, 400 | 404) && self.strip_advisor(&error, sent) {
            return;
        }
        let refuses_model = matches!(status, 403 | 404) && names_model(&error, sent);
        let failure = Failure::Rejected { status, error };
        let recovered = (hints.allow_retry(status) && self.retry(&failure, &hints, now))
            || ((refuses_model || matches!(status, 429 | 500..))
                && self.fall_back(failure.to_string()));
        if !recovered {
            self.finish(Err(failure));
        }
    }

    pub(super) fn retry(&mut self, failure: &Failure, hints: &Hints, now: SystemTime) -> bool {
        if self.tries.retries >= self.conversation.settings.max_retries {
            return false;
        }
        let delay = hints.delay(self.tries.retries, now);
        self.tries.retries += 1;
        let notice = Notice::Retry { cause: failure.to_string(), delay };
        self.steps.extend([Step::Notice(notice), Step::Wait(delay)]);
        self.send();
        true
    }

    pub(super) fn finish(&mut self, outcome: Result<Arc<Reply>, Failure>) {
        if let Goal::Answer { start } = self.goal
            && outcome.as_ref().is_err_and(|failure| *failure != Failure::Aborted)
        {
            // If the question itself was at fault, keeping it would fail every later turn.
            let Self { conversation, .. } = self;
            if conversation.transcript.entries()[start..].iter().all(|own| own.received().is_none())
            {
                conversation.transcript.truncate(start);
                conversation.refusals.entries = conversation.refusals.entries.min(start);
            }
        }
        self.waiting = Waiting::Nothing;
        self.steps.push_back(Step::Done(outcome));
    }

    /// `retry:advisor-strip`, at most once an attempt.
    fn strip_advisor(&mut self, error: &ApiError, sent: &Request) -> bool {
        let Some(advisor) = sent.advisor() else { return false };
        let Some(blame) = Blame::of(&error.message, advisor) else { return false };
        self.conversation.refusals.learn(blame, sent.model(), advisor, self.tries.entries);
        if std::mem::replace(&mut self.tries.stripped, true) {
            return false;
        }
        let without_tool = blame != Blame::Content;
        self.steps
            .push_back(Step::Notice(Notice::AdvisorStrip { error: error.clone(), without_tool }));
        self.send();
        true
    }

    /// The fallback model serves the rest of the turn.
    fn fall_back(&mut self, cause: String) -> bool {
        let Some(model) = self.conversation.settings.fallback_models.get(self.fallbacks) else {
            return false;
        };
        self.steps.push_back(Step::Notice(Notice::Fallback { cause, model: model.clone() }));
        self.fallbacks += 1;
        self.tries = Tries { entries: self.tries.entries, ..Tries::default() };
        self.send();
        true
    }

    fn resume(&mut self) {
        if self.resumes == MOST_RESUMES {
            return self.finish(Err(Failure::StillPaused(MOST_RESUMES)));
        }
        self.resumes += 1;
        self.steps.push_back(Step::Notice(Notice::Resume));
        self.next_attempt();
    }

    fn conclude(&mut self, reply: Arc<Reply>) {
        if let Goal::Summary(compaction) = &self.goal {
            let Some(summary) = Compaction::summary(&reply) else {
                return self.finish(Err(Failure::NoSummary));
            };
            self.conversation.transcript.replace_with_summary(compaction.entries, summary);
            let refused = &mut self.conversation.refusals.entries;
            *refused = refused.saturating_sub(compaction.entries - 1);
            self.steps.push_back(Step::Notice(Notice::Compacted(compaction.turns)));
        }
        self.finish(Ok(reply));
    }
}

fn reason_to_fall_back(reply: &Reply) -> Option<String> {
    match (&reply.round.error, reply.round.stop_reason.as_deref()) {
        (Some(error), _) if error.error_type == "overloaded_error" => Some(error.to_string()),
        (_, Some("refusal")) => Some("the model refused".into()),
        _ => None,
    }
}

/// A 404 for a wrong base URL is no reason to try another model.
fn names_model(error: &ApiError, sent: &Request) -> bool {
    error.message.contains(sent.model()) || error.message.to_lowercase().contains("model")
}
