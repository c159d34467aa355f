//! The attempt loop: what goes in, and what comes out.

mod backoff;
mod recovery;
mod response;
mod step;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use msgtape_protocol::{Ending, Event};

use crate::compaction::Compaction;
use crate::{
    AdvisorHistory, Attempt, Conversation, Notice, Question, Request, Thinking, ToolCall,
    ToolOutput,
};
use backoff::Hints;
use response::{Response, Verdict};
pub use step::{Failure, Step};

/// One question, from its first request to its answer: retries, strips, fallbacks, resumed pauses
/// and tool rounds included.
///
/// Call [`poll_step`](Self::poll_step) until it gives [`Step::Done`].
///
/// - After [`Step::Send`], call [`handle_head`](Self::handle_head), then
///   [`handle_chunk`](Self::handle_chunk) for each chunk, then [`handle_end`](Self::handle_end).
///   If no response comes, call [`handle_unreachable`](Self::handle_unreachable) instead.
/// - After [`Step::RunTools`], call [`handle_tools`](Self::handle_tools).
/// - To abort at any moment, call `handle_end` with [`Ending::ClientAbort`].
///
/// Input that the turn is not waiting for is ignored.
#[derive(Debug)]
pub struct Turn<'c> {
    conversation: &'c mut Conversation,
    goal: Goal,
    /// How many fallbacks have been taken.
    fallbacks: usize,
    /// How many pauses in a row have been resumed.
    resumes: u32,
    tries: Tries,
    waiting: Waiting,
    steps: VecDeque<Step>,
}

#[derive(Debug)]
enum Goal {
    /// An answer to the question, which is at `start` in the transcript.
    Answer {
        start: usize,
    },
    Summary(Box<Compaction>),
}

/// What the current attempt has used up.
#[derive(Debug, Default)]
struct Tries {
    /// The attempt answers this many transcript entries. Any later ones are replies given up on.
    entries: usize,
    retries: u32,
    stripped: bool,
}

#[derive(Debug, Default)]
enum Waiting {
    Head(Arc<Request>),
    Body(Arc<Request>, Box<Response>),
    Tools,
    #[default]
    Nothing,
}

impl<'c> Turn<'c> {
    pub(crate) fn answer(conversation: &'c mut Conversation, question: Question) -> Self {
        let start = conversation.transcript.entries().len();
        conversation.transcript.push_question(question);
        Self::start(conversation, Goal::Answer { start })
    }

    pub(crate) fn summarise(conversation: &'c mut Conversation, compaction: Compaction) -> Self {
        Self::start(conversation, Goal::Summary(Box::new(compaction)))
    }

    fn start(conversation: &'c mut Conversation, goal: Goal) -> Self {
        let (tries, waiting, steps) = Default::default();
        let mut turn = Self { conversation, goal, fallbacks: 0, resumes: 0, tries, waiting, steps };
        turn.next_attempt();
        turn
    }

    /// The next thing to do or to report. It is `None` while input is awaited, and after the end.
    pub fn poll_step(&mut self) -> Option<Step> {
        self.steps.pop_front()
    }

    /// The response's status and headers.
    pub fn handle_head<'h>(
        &mut self,
        status: u16,
        headers: impl IntoIterator<Item = (&'h str, &'h str)>,
    ) {
        if let Waiting::Head(request) = &self.waiting {
            let response = Response::new(status, Hints::read(headers));
            self.waiting = Waiting::Body(request.clone(), Box::new(response));
        }
    }

    /// The next bytes of the body, which may end anywhere.
    pub fn handle_chunk(&mut self, chunk: &[u8], on_event: impl FnMut(Event<'_>)) {
        if let Waiting::Body(_, response) = &mut self.waiting {
            response.feed(chunk, on_event);
        }
    }

    /// The end of the body. `now` dates a `retry-after`, and its microseconds are the jitter.
    pub fn handle_end(&mut self, ending: Ending, now: SystemTime, on_event: impl FnMut(Event<'_>)) {
        let aborted = ending == Ending::ClientAbort;
        match std::mem::take(&mut self.waiting) {
            Waiting::Body(request, response) => match response.finish(ending, on_event) {
                Verdict::Reply(reply) => self.after_reply(Arc::new(*reply), &request, aborted),
                Verdict::Rejected(_) if aborted => self.finish(Err(Failure::Aborted)),
                Verdict::Rejected(rejection) => self.after_rejection(rejection, &request, now),
            },
            Waiting::Head(_) | Waiting::Tools if aborted => {
                self.steps.retain(|step| matches!(step, Step::Notice(_) | Step::Reply(_)));
                self.finish(Err(Failure::Aborted));
            }
            other => self.waiting = other,
        }
    }

    /// The request got no response at all.
    pub fn handle_unreachable(&mut self, cause: &str, now: SystemTime) {
        if let Waiting::Head(_) = self.waiting {
            let failure = Failure::Unreachable(cause.into());
            if !self.retry(&failure, &Hints::default(), now) {
                self.finish(Err(failure));
            }
        }
    }

    /// The calls that [`Step::RunTools`] asks for, for a caller that runs them ahead.
    pub fn tool_calls(&self) -> Vec<ToolCall<'_>> {
        self.conversation.transcript.open_calls()
    }

    /// Takes the output of each call from `run`.
    pub fn handle_tools(&mut self, run: impl FnMut(ToolCall<'_>) -> ToolOutput) {
        if let Waiting::Tools = self.waiting {
            self.conversation.transcript.push_results(run);
            self.next_attempt();
        }
    }

    fn next_attempt(&mut self) {
        let entries = self.conversation.transcript.entries().len();
        self.tries = Tries { entries, ..Tries::default() };
        self.send();
    }

    /// Chooses the advisor and the thinking afresh, and builds the request.
    fn send(&mut self) {
        let conversation = &*self.conversation;
        let (settings, entries) = match &self.goal {
            Goal::Summary(compaction) => (&compaction.settings, compaction.prompt.entries()),
            Goal::Answer { .. } => {
                (&conversation.settings, &conversation.transcript.entries()[..self.tries.entries])
            }
        };
        let model = settings.fallback_models[..self.fallbacks].last().unwrap_or(&settings.model);
        let advisor =
            settings.advisor.as_ref().map(|name| conversation.choose_advisor(model, name));
        let attempt = Attempt {
            settings,
            catalog: &conversation.catalog,
            model,
            advisor: advisor.clone().and_then(Result::ok),
            history: AdvisorHistory::From(conversation.refusals.entries),
        };
        let request = match attempt.build(entries) {
            Ok(request) => Arc::new(request),
            Err(error) => return self.finish(Err(error.into())),
        };
        let thinks_anyway = conversation.settings.thinking == Thinking::Off
            && conversation.catalog.find(model).is_some_and(|model| model.thinks_by_default);
        let notices = [
            advisor.and_then(Result::err).map(Notice::AdvisorSkipped),
            thinks_anyway.then(|| Notice::ThinksAnyway(model.clone())),
        ];
        for notice in notices.into_iter().flatten() {
            self.steps.extend(self.conversation.once(notice).map(Step::Notice));
        }
        self.steps.push_back(Step::Send(request.clone()));
        self.waiting = Waiting::Head(request);
    }
}
