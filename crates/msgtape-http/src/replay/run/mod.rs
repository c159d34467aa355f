//! One replay of some tapes, with its own cursors, faults and verdict.

pub(super) mod answer;
mod serve;
mod unanswered;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use msgtape_tape::matching::{Bindings, Matcher};
use msgtape_tape::{Error, Tape};
use tokio::sync::Notify;

use super::fault::Trap;
use super::history::History;
use super::ledger::Ledger;
use super::miss::{exchange_name, is_bare};
use super::{Options, Problem, ProblemKind, Verdict, lock};
use crate::server::{Handler, Request, Response};

/// How long a request waits to learn that the client gave up the response which holds its exchange.
/// A retry can overtake the news of the hang-up before it.
const HANG_UP_WAIT: Duration = Duration::from_millis(500);

/// Answers requests from tapes. Clones share one run.
///
/// To see the requests too, call [`answer`](Self::answer) from a handler of your own.
///
/// ```
/// use msgtape_http::replay::{Options, ProblemKind, Run};
/// use msgtape_http::server::{LOOPBACK, Server};
/// use msgtape_tape::Tape;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let run = Run::new(vec![Tape::default()], Options::default())?;
/// let server = Server::bind(LOOPBACK, run.clone())?;
/// server.stop().await;
/// assert_eq!(run.verdict().problems[0].kind, ProblemKind::NoRequest);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Run(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    matcher: Matcher,
    options: Options,
    state: Mutex<State>,
    /// Apart from `state`, since judging takes time. Never lock `state` while holding it.
    history: Mutex<History>,
    /// Woken when an exchange is given back.
    released: Notify,
}

#[derive(Debug)]
struct State {
    ledger: Ledger,
    traps: Vec<Trap>,
    /// By tape.
    bindings: HashMap<usize, Bindings>,
    verdict: Verdict,
}

/// A response, and how long to wait before its headers.
struct Answer(Response, Duration);

impl Run {
    /// Fails if a var, a pointer or a redaction pattern cannot be used.
    pub fn new(mut tapes: Vec<Tape>, options: Options) -> Result<Self, Error> {
        let tape = match &tapes[..] {
            [tape] if tape.path.as_os_str().is_empty() => "a tape".into(),
            [tape] => tape.path.display().to_string(),
            tapes => format!("{} tapes", tapes.len()),
        };
        tapes.iter_mut().for_each(unanswered::fill_in);
        let matcher = Matcher::new(tapes, &options.rules, |name| std::env::var(name).ok())?;
        let repeats = |slot| options.repeat || is_bare(&matcher.tapes()[matcher.tape_of(slot)]);
        let state = State {
            ledger: Ledger::new(matcher.slots().map(repeats)),
            traps: options.faults.iter().cloned().map(Trap::new).collect(),
            bindings: HashMap::new(),
            verdict: Verdict { tape, ..Verdict::default() },
        };
        let (history, released) = (History::new(options.catalog).into(), Notify::new());
        Ok(Self(Arc::new(Shared { matcher, options, state: state.into(), history, released })))
    }

    /// The recording, a refusal or a miss.
    pub async fn answer(&self, request: Request) -> Response {
        crate::edge::translate(self, request, |request| self.answer_first_party(request)).await
    }

    async fn answer_first_party(&self, request: Request) -> Response {
        let mut deadline = None;
        let Answer(response, delay) = loop {
            let released = self.0.released.notified();
            let may_wait = deadline.is_none_or(|deadline| tokio::time::Instant::now() < deadline);
            if let Some(answer) = self.decide(&request, may_wait) {
                break answer;
            }
            let deadline = *deadline.get_or_insert(tokio::time::Instant::now() + HANG_UP_WAIT);
            let _ = tokio::time::timeout_at(deadline, released).await;
        };
        drop(request);
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        response
    }

    /// How the run has gone so far. A response still on its way counts as served.
    pub fn verdict(&self) -> Verdict {
        let Shared { matcher, options, .. } = &*self.0;
        let state = lock(&self.0.state);
        let mut verdict = state.verdict.clone();
        let unused = matcher.slots().filter(|&slot| {
            matcher.exchange(slot).response.is_some() && !state.ledger.is_used(slot)
        });
        verdict.unused = unused.map(|slot| exchange_name(matcher, slot)).collect();
        if verdict.requests == 0 {
            verdict.problems.push(Problem::no_request());
        }
        for trap in &state.traps {
            let unfired =
                |how| Problem::new(ProblemKind::UnfiredFault, &format!("{} {how}", trap.fault));
            verdict.problems.extend(trap.shortfall().map(unfired));
        }
        if options.strict && !verdict.unused.is_empty() {
            let message = "the run is strict, and not every exchange was used";
            verdict.problems.push(Problem::new(ProblemKind::Unused, message));
        }
        verdict
    }
}

impl Handler for Run {
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send {
        self.answer(request)
    }

    fn refused(&self, _: &Request, cause: &str) {
        let verdict = &mut lock(&self.0.state).verdict;
        verdict.requests += 1;
        verdict.add_problem(Problem::new(ProblemKind::Refusal, cause));
    }
}
