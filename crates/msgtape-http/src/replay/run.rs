//! Runs the replay engine behind a server: the clock, the machine's facts, and the one lock.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};
use msgtape_protocol::Script;
use msgtape_replay::sweep::{Exit, Survey, Trial};
use msgtape_replay::{
    Options, Pace, Playback, Problem, ProblemKind, Replay, Surroundings, Verdict,
};
use msgtape_tape::redact::{self, Keys};
use msgtape_tape::{Error, Locator, RequestBody, Tape};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::{lock, play};
use crate::server::{Delivery, Handler, PATIENCE, Request, Response, decline_control};

static SECRETS: LazyLock<Keys> = LazyLock::new(|| Keys::of_environment(&redact::environment()));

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
    replay: Mutex<Replay>,
    options: Options,
    /// Woken when an exchange is given back.
    released: Notify,
}

impl Run {
    /// Fails if a var, a pointer, a redaction pattern or a step's fault cannot be used. A
    /// [`Script`] is given as a tape: `vec![script.into()]`.
    pub fn new(tapes: Vec<Tape>, mut options: Options) -> Result<Self, Error> {
        let has_facts = |tape: &Tape| {
            !tape.manifest.facts.is_empty() || tape.script.iter().any(Script::has_placeholder)
        };
        if options.update || tapes.iter().any(has_facts) {
            options.facts = options.facts.with_machine(options.folder.as_deref());
        }
        let variable = |name: &str| std::env::var(name).ok();
        let surroundings = Surroundings {
            started: ZonedDateTime::now(),
            variable: Some(variable),
            secrets: Some(|| SECRETS.clone()),
            locate: Some(locate),
        };
        let replay = Replay::new(tapes, options.clone(), &surroundings)?.into();
        Ok(Self(Arc::new(Shared { replay, options, released: Notify::new() })))
    }

    /// Adds steps to the end of the run's script. It fails if the run has none.
    pub fn add_steps(&self, script: Script) -> Result<(), Error> {
        let mut facts = self.0.options.facts.clone();
        if script.has_placeholder() {
            facts = facts.with_machine(self.0.options.folder.as_deref());
        }
        lock(&self.0.replay).add_steps(script, &facts)
    }

    /// The recording, a refusal or a miss.
    pub async fn answer(&self, request: Request) -> Response {
        crate::edge::translate(self, request, |request| self.answer_first_party(request)).await
    }

    /// How the run has gone so far. A response still on its way counts as served.
    pub fn verdict(&self) -> Verdict {
        lock(&self.0.replay).verdict()
    }

    /// Where the replies that were served could have been harmed.
    pub fn survey(&self) -> Survey {
        lock(&self.0.replay).survey()
    }

    /// How the client fared under the last of the run's faults. `output` is what it printed.
    pub fn trial(&self, exit: Exit, output: &str) -> Trial {
        lock(&self.0.replay).trial(exit, output)
    }

    /// Under [`Options::update`], writes the requests that drifted into their tapes, if the test had
    /// `success` and the run has passed. It gives the tapes that changed, and blocks on the disk.
    pub fn update(&self, success: bool, verdict: &mut Verdict) -> Vec<PathBuf> {
        if !self.0.options.update || verdict.drift.is_empty() {
            return Vec::new();
        }
        if !success || !verdict.is_ok() {
            verdict.add_note("no tape is updated, since the test or its run failed".into());
            return Vec::new();
        }
        self.write_updates().unwrap_or_else(|error| {
            let message = format!("cannot update {error}");
            verdict.add_problem(Problem::new(ProblemKind::Recording, &message));
            Vec::new()
        })
    }

    fn write_updates(&self) -> Result<Vec<PathBuf>, Error> {
        let updates = lock(&self.0.replay).updates(&self.0.options.facts, Timestamp::now());
        let mut changed = Vec::new();
        for update in updates {
            if !Tape::exists(&update.path) {
                let cause = "only a tape can be updated; `msgtape import` makes one of this file";
                return Err(Error::invalid(&update.path, cause));
            }
            changed.extend(
                Tape::rewrite(&update.path, |tape| update.apply(tape))?.then_some(update.path),
            );
        }
        Ok(changed)
    }

    async fn answer_first_party(&self, request: Request) -> Response {
        let mut playback = self.decide(request).await;
        let Options { pace, on_problem, .. } = self.0.options;
        if let Some((tell, problem)) = on_problem.zip(playback.problem.as_ref()) {
            tell(problem);
        }
        let (claim, shared) = (playback.claim.take(), self.0.clone());
        let response = play(&playback, pace).on_delivery(move |delivery| {
            if claim
                .is_some_and(|claim| lock(&shared.replay).settle(claim, delivery == Delivery::Full))
            {
                shared.released.notify_waiters();
            }
        });
        let wait = wait_for_headers(&playback, pace);
        if !wait.is_zero() {
            sleep(wait).await;
        }
        response
    }

    async fn decide(&self, request: Request) -> Playback {
        let request = msgtape_protocol::Request::from(request);
        let mut deadline = None;
        loop {
            let released = self.0.released.notified();
            let may_wait = deadline.is_none_or(|deadline| Instant::now() < deadline);
            if let Some(playback) =
                lock(&self.0.replay).decide(&request, Timestamp::now(), may_wait)
            {
                return playback;
            }
            let _ =
                timeout_at(*deadline.get_or_insert(Instant::now() + HANG_UP_WAIT), released).await;
        }
    }
}

fn locate(body: &RequestBody, pointer: &str) -> Option<String> {
    let located = Locator::default().locate(body, pointer);
    Some(format!("{}:{}", located.file.path.file_name()?.display(), located.line()))
}

fn wait_for_headers(playback: &Playback, pace: Pace) -> Duration {
    if playback.is_withheld { PATIENCE } else { pace.scale(playback.response.headers_at) }
}

impl Handler for Run {
    async fn handle(&self, request: Request) -> Response {
        match decline_control(&request) {
            Some(declined) => declined,
            None => self.answer(request).await,
        }
    }

    fn refused(&self, _: &Request, cause: &str) {
        lock(&self.0.replay).turned_away(cause);
    }
}

/// Whether a request, such as `HEAD /`, only asks if the server is there.
#[cfg(feature = "record")]
pub(super) fn is_probe(request: &Request) -> bool {
    msgtape_replay::is_probe(request.method.as_str(), request.uri.path())
}

#[cfg(feature = "record")]
pub(super) fn not_replayed() -> Response {
    play(&Playback::not_replayed(), Pace::Instant)
}
