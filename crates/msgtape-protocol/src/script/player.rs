//! Decides which step answers a request. It has no I/O, clock or source of randomness.

use std::cell::LazyCell;

use super::asked::{self, UserTurn};
use super::step::{Subject, Written};
use super::{Asked, Script, Step, fit};
use crate::json::{Document, Json, quote};
use crate::outline::{Messages, Outline};
use crate::{Block, BlockKind, Message, Response, text};

/// How much of the user's message a miss shows.
const SHOWN_CHARS: usize = 300;

/// One run through a script: which steps have been served, and what the next request owes.
///
/// A request goes to the first of these that takes it:
/// 1. a step whose reply broke, if the request asks for that reply again;
/// 2. a step whose `when` it meets;
/// 3. the next plain step, or a `repeat` step that comes just before that one.
///
/// ```
/// use msgtape_protocol::Script;
/// use msgtape_protocol::outline::Outliner;
/// use msgtape_protocol::script::Player;
///
/// let request = br#"{"model":"m","messages":[{"role":"user","content":"Hello"}]}"#;
/// let request = Outliner::default().outline(request).unwrap();
/// let mut player = Player::new(Script::from(["Hi."]));
///
/// let (response, _) = player.serve(player.choose(&request)?, &request, 1);
/// assert_eq!(response.reply().message.text(), "Hi.");
/// assert!(player.choose(&request).is_err());
/// # Ok::<(), msgtape_protocol::script::Unanswered>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Player {
    steps: Vec<Step>,
    is_served: Vec<bool>,
    /// The steps with a `when`.
    conditional: Vec<usize>,
    /// No plain step before this one can be served any more.
    position: usize,
    /// The calls that the next plain step needs the results of, and the step that made them.
    owed: (usize, Vec<Block>),
    broken: Vec<Serving>,
}

/// A step that may answer a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    /// The step's place in the script, from 0.
    pub step: usize,
    /// Whether it was served before, and its reply broke.
    pub is_retry: bool,
}

/// A reply that was sent. Give it back to the player if it did not arrive whole.
#[derive(Debug, Clone)]
pub struct Serving {
    step: usize,
    /// The messages that it answered.
    messages: Messages,
    /// Its calls to client tools, if their results are owed.
    calls: Vec<Block>,
    is_good_enough: bool,
}

impl Serving {
    /// The step's place in the script, from 0.
    pub fn step(&self) -> usize {
        self.step
    }

    /// Says that its client may do without what it lost, as when that is only `message_stop`.
    #[must_use]
    pub fn good_enough(self) -> Self {
        Self { is_good_enough: true, ..self }
    }
}

/// Why no step answers a request, in a sentence for each step that came close.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unanswered(String);

/// The parts of one request that steps are held against.
struct Question<'a> {
    request: &'a Outline,
    turn: UserTurn,
    tools: LazyCell<Option<Document<'a>>, Box<dyn FnOnce() -> Option<Document<'a>> + 'a>>,
}

impl Player {
    /// At the start of `script`.
    pub fn new(script: Script) -> Self {
        let mut player = Self::default();
        player.add(script);
        player
    }

    /// Adds steps at the end.
    pub fn add(&mut self, script: Script) {
        for step in script.steps {
            self.conditional.extend((!step.is_plain()).then_some(self.steps.len()));
            self.is_served.push(false);
            self.steps.push(step);
        }
    }

    /// All the steps, served or not.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Such as `step 2 (line 7)`.
    pub fn name(&self, step: usize) -> String {
        let line = self.steps[step].line.map(|line| format!(" (line {line})"));
        format!("step {}{}", step + 1, line.unwrap_or_default())
    }

    /// The plain steps that have yet to be served. A run fails if any is left.
    pub fn unserved(&self) -> impl Iterator<Item = usize> {
        self.left().filter(|&step| self.steps[step].is_plain())
    }

    /// The `when` steps without `repeat` that no request has met.
    pub fn unmet(&self) -> impl Iterator<Item = usize> {
        self.left().filter(|&step| !self.steps[step].is_plain())
    }

    /// The step that answers `request`. Nothing changes until it is [served](Self::serve).
    pub fn choose(&self, request: &Outline) -> Result<Choice, Unanswered> {
        let question = Question::new(request);
        let fresh = self.choose_fresh(&question);
        let is_asked_again = |broken: &&Serving| {
            // A longer conversation may have moved on, if a later step says what it waits for.
            let has_moved_on = request.messages.len() > broken.messages.len()
                && fresh.as_ref().is_ok_and(|&step| {
                    let Step { when, expect, .. } = &self.steps[step];
                    let has_whole_text = broken.is_good_enough && broken.calls.is_empty();
                    has_whole_text || (step != broken.step && when.len() + expect.len() > 0)
                });
            !has_moved_on
                && question.repeats(broken)
                && question.meets(&self.steps[broken.step], &[Subject::System, Subject::Tool])
                && question.check_calls(&self.steps[broken.step]).is_ok()
        };
        match self.broken.iter().find(is_asked_again) {
            Some(broken) => Ok(Choice { step: broken.step, is_retry: true }),
            None => fresh.map(|step| Choice { step, is_retry: false }),
        }
    }

    /// Uses the step, and renders its reply with the ids and signatures of `seed`.
    pub fn serve(&mut self, choice: Choice, request: &Outline, seed: u64) -> (Response, Serving) {
        let (step, asked) = (&self.steps[choice.step], Asked::of(request));
        let mut calls = Vec::new();
        if step.status == 200 && step.stop.as_deref().is_none_or(|stop| stop == "tool_use") {
            calls.extend(step.to_message(&asked, seed).blocks(BlockKind::ToolUse).cloned());
        }
        // A forced call is how clients get structured output, and they send no result for it.
        calls.retain(|_| !forces_a_call(request));
        let mut messages = request.messages.clone();
        if let Some(at) =
            self.broken.iter().position(|it| choice.is_retry && it.step == choice.step)
        {
            messages = self.broken.remove(at).messages;
        }
        let position = choice.step + usize::from(!step.repeat);
        if step.is_plain() && position >= self.position {
            self.position = position;
            self.broken.retain(|broken| broken.messages.len() >= messages.len());
            // The request that follows an error is a retry, and owes what this one did.
            if step.status == 200 {
                self.owed = (choice.step, calls.clone());
            }
        }
        self.is_served[choice.step] = true;
        (
            step.response(&asked, seed),
            Serving { step: choice.step, messages, calls, is_good_enough: false },
        )
    }

    /// Learns that `sent` took the place of the rendered reply, with other ids or fewer calls.
    pub fn amend(&mut self, serving: &mut Serving, sent: &Message) {
        if !serving.calls.is_empty() {
            serving.calls = sent.blocks(BlockKind::ToolUse).cloned().collect();
        }
        if self.owed.0 == serving.step {
            self.owed.1.clone_from(&serving.calls);
        }
    }

    /// Lets a step answer again after its reply broke: the same request, or one that goes on from it.
    pub fn give_back(&mut self, serving: Serving) {
        self.broken.push(serving);
    }

    fn left(&self) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(|&step| !self.is_served[step] && !self.steps[step].repeat)
    }

    fn choose_fresh(&self, question: &Question<'_>) -> Result<usize, Unanswered> {
        use Subject::{Model, System, Tool, User};
        let mut reasons = Vec::new();
        let reason = |step, why: String| format!("{} {why}", self.name(step));
        for &at in &self.conditional {
            let step = &self.steps[at];
            if !question.meets(step, &[User, System, Model, Tool]) {
                continue;
            }
            let is_open = step.repeat || !self.is_served[at];
            let used = || "has answered once, and has no `repeat`".to_owned();
            match is_open.then_some(()).ok_or_else(used).and_then(|()| question.check_calls(step)) {
                Err(why) => reasons.push(reason(at, why)),
                Ok(()) => {
                    let failed = |why| Unanswered(reason(at, why));
                    return question.check_expect(step).map(|()| at).map_err(failed);
                }
            }
        }
        let candidates = self.plain_candidates();
        if candidates.is_empty() {
            reasons.push(self.exhausted(question));
        }
        for at in candidates {
            let step = &self.steps[at];
            let checked = self.check_results(question).and_then(|()| question.check_calls(step));
            match checked.and_then(|()| question.check_expect(step)) {
                Ok(()) => return Ok(at),
                Err(why) => reasons.push(reason(at, why)),
            }
        }
        Err(Unanswered(reasons.join("; ")))
    }

    /// The next plain step and the `repeat` steps before it. One with an `expect` is tried first,
    /// and then the latest, so that a step which repeats does not shut out those after it.
    fn plain_candidates(&self) -> Vec<usize> {
        let mut candidates = Vec::new();
        for at in (self.position..self.steps.len()).filter(|&at| self.steps[at].is_plain()) {
            candidates.push(at);
            if !self.steps[at].repeat {
                break;
            }
        }
        candidates.sort_by_key(|&at| (self.steps[at].expect.is_empty(), std::cmp::Reverse(at)));
        candidates
    }

    fn check_results(&self, question: &Question<'_>) -> Result<(), String> {
        let (caller, calls) = &self.owed;
        // A call that repeats starts each new conversation, where no result is owed.
        let is_fresh_start = question.turn.results.is_empty() && self.position == *caller;
        match calls.iter().find(|call| question.result_of(call).is_none()) {
            Some(call) if !is_fresh_start => Err(format!(
                "needs the result of the call that step {} made to `{}`, and the request has none",
                caller + 1,
                call.fields.text("name").unwrap_or_default(),
            )),
            _ => Ok(()),
        }
    }

    fn exhausted(&self, question: &Question<'_>) -> String {
        let state = match self.steps.len() {
            0 => "the script has no steps",
            all if all == self.conditional.len() => "no `when` of the script fits",
            _ => "the script has no step left",
        };
        format!("{state} for a request whose newest user message is {}", question.shown())
    }
}

impl<'a> Question<'a> {
    fn new(request: &'a Outline) -> Self {
        let tools = Box::new(|| request.field("tools").map(|tools| tools.document()));
        Self { request, turn: UserTurn::of(&request.messages), tools: LazyCell::new(tools) }
    }

    /// Whether the step's `when` holds, as far as it is about `subjects`.
    fn meets(&self, step: &Step, subjects: &[Subject]) -> bool {
        let mut conditions = step.when.iter().filter(|(subject, _)| subjects.contains(subject));
        conditions.all(|(subject, text)| match subject {
            Subject::User => self.turn.text.contains(text),
            Subject::System => asked::field_text(self.request, "system").contains(text),
            Subject::Model => asked::field_text(self.request, "model").contains(text),
            Subject::Tool => self.tool(text).is_some(),
        })
    }

    /// Whether this is the request that `broken` answered, or one that goes on from it without
    /// having run the reply's calls.
    fn repeats(&self, broken: &Serving) -> bool {
        let (start, _) = self.request.messages.split(|it| it.len() <= broken.messages.len());
        let has_run = |call| self.result_of(call) == Some(false);
        start.len() == broken.messages.len()
            && UserTurn::of(start).text.starts_with(&UserTurn::of(&broken.messages).text)
            && (broken.calls.is_empty() || !broken.calls.iter().all(has_run))
    }

    fn check_expect(&self, step: &Step) -> Result<(), String> {
        let Some(missing) = step.expect.iter().find(|text| !self.turn.text.contains(*text)) else {
            return Ok(());
        };
        Err(format!(
            "expects {} in the newest user message, which is {}",
            quote(missing),
            self.shown()
        ))
    }

    fn check_calls(&self, step: &Step) -> Result<(), String> {
        step.blocks.iter().try_for_each(|block| match block {
            Written::Advice(_) | Written::AdvisorError(_) => self.offered("advisor").map(drop),
            Written::Tool { name, input } => {
                let Some(schema) = self.offered(name)?.get("input_schema") else { return Ok(()) };
                let input = input.to_string();
                let input = Document::parse(&input).map_err(|error| error.to_string())?;
                fit::check(input.root(), schema).map_err(|misfit| {
                    format!("calls `{name}` with an input that does not fit its schema: {misfit}")
                })
            }
            _ => Ok(()),
        })
    }

    fn offered(&self, name: &str) -> Result<Json<'_>, String> {
        self.tool(name).ok_or_else(|| {
            let tools = self.tools.iter().flat_map(|tools| tools.root().items());
            let names = Vec::from_iter(tools.filter_map(|tool| tool.text("name")));
            match &names[..] {
                [] => format!("calls `{name}`, but the request for {} has no tools", self.shown()),
                _ => {
                    format!("calls `{name}`, but the request offers only `{}`", names.join("`, `"))
                }
            }
        })
    }

    fn tool(&self, name: &str) -> Option<Json<'_>> {
        asked::tool(self.tools.as_ref()?.root(), name)
    }

    /// Whether the call's result is an error, if the request has that result.
    fn result_of(&self, call: &Block) -> Option<bool> {
        let result = self.turn.results.iter().find(|(id, _)| call.call_id() == Some(id));
        result.map(|(_, is_error)| *is_error)
    }

    fn shown(&self) -> String {
        quote(&text::clip(&self.turn.text, SHOWN_CHARS))
    }
}

fn forces_a_call(request: &Outline) -> bool {
    let choice = request.field("tool_choice").map(|choice| choice.document());
    choice.is_some_and(|choice| choice.root().is_type("tool") || choice.root().is_type("any"))
}
