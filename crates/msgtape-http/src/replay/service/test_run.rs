//! A run that a test opened over the control API.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use msgtape_protocol::Script;
use msgtape_tape::TapeName;
use tokio::sync::watch;

use super::environment::Approach;
use super::expected::Expected;
use super::lane::RUN_HEADER;
use super::library::Task;
use super::opening::Opening;
use super::requests::{Listed, RequestLog};
use super::session::{LazySession, Session};
use super::{Refusal, Service, Shared, control, failure};
use crate::replay::run::{is_probe, not_replayed};
use crate::replay::{Mode, Options, Problem, ProblemKind, Run, Verdict, lock};
use crate::server::{Request, Response};

/// How long a request waits for the steps and expectations that its test sent before it.
const INSTRUCTION_WAIT: Duration = Duration::from_secs(5);

const STEPS_TOO_LATE: &str = "the run has already turned to its tape. A test has either a tape or \
                              scripted replies, so give the first reply before the first request";

#[derive(Debug)]
pub(super) struct TestRun {
    pub lane: Option<String>,
    pub sweep: Option<String>,
    _approach: Arc<Approach>,
    tape: Option<TapeName>,
    options: Options,
    session: LazySession,
    expected: Mutex<Expected>,
    log: Mutex<RequestLog>,
    /// Requests that were turned away before they reached a session.
    turned_away: Mutex<Vec<Problem>>,
    /// How many calls have added steps or expectations.
    instructions: watch::Sender<usize>,
}

impl TestRun {
    pub async fn open(
        service: &Service,
        opening: Opening,
        approach: Arc<Approach>,
    ) -> Result<Arc<Self>, Refusal> {
        let bad = |cause| Refusal::new(400, cause);
        let tape = opening.tape().map_err(bad)?;
        let mut options = opening.options(&service.0.options).map_err(bad)?;
        if let Some(lane) = &opening.lane
            && let Some(runner) = lock(&service.0.suite).lane(lane)?.runner
        {
            options.wording = Some(runner.wording());
        }
        if let Some(sweep) = &opening.sweep
            && let Some(fault) = lock(&service.0.suite).sweeps.fault(sweep)?
        {
            // What a harmed run sends must never be written into a tape.
            options.matching = options.matching_in_effect();
            options.update = false;
            options.faults.push(fault);
        }
        let session = match tape.clone() {
            _ if !opening.needs_its_tape() => LazySession::default(),
            Some(name) => {
                let options = options.clone();
                let open = move |shared: &Shared| match shared.library.named(&name)? {
                    Task::Busy(_) => Ok(LazySession::default()),
                    task => Session::open(task, options).map(LazySession::from),
                };
                service.blocking(open).await?
            }
            None => return Err(bad("a run needs a tape, a test or a script".into())),
        };
        let run = Self {
            lane: opening.lane,
            sweep: opening.sweep,
            _approach: approach,
            tape,
            options,
            session,
            expected: opening.expect.into(),
            log: Mutex::default(),
            turned_away: Mutex::default(),
            instructions: watch::Sender::new(0),
        };
        if let Some(script) = opening.script {
            run.play(service, script.get().as_bytes()).await?;
        }
        Ok(run.into())
    }

    /// Known once the tape has been opened.
    pub fn mode(&self) -> Option<Mode> {
        self.session.get()?.as_ref().ok().map(Session::mode)
    }

    /// The tape that the test needs, which a test with steps of its own does not.
    pub fn tape(&self) -> Option<&TapeName> {
        self.tape.as_ref().filter(|_| !matches!(self.session.get(), Some(Ok(Session::Script(_)))))
    }

    /// What has answered it, unless that is the upstream.
    pub fn replay(&self) -> Option<Run> {
        match self.session.get()? {
            Ok(Session::Replay(run) | Session::Script(run)) => Some(run.clone()),
            _ => None,
        }
    }

    pub fn label(&self) -> String {
        self.tape.as_ref().map_or("a test".into(), TapeName::to_string)
    }

    pub async fn add_steps(&self, service: &Service, script: &[u8]) -> Result<(), Refusal> {
        let added = self.play(service, script).await;
        self.instructions.send_modify(|count| *count += 1);
        added
    }

    pub fn expect(&self, body: &[u8]) -> Result<(), Refusal> {
        let more = control::read(body, r#"{"no_request": true}"#);
        let added = more.map(|more| lock(&self.expected).add(more));
        self.instructions.send_modify(|count| *count += 1);
        added
    }

    pub async fn answer(&self, service: &Service, mut request: Request) -> Response {
        // A JavaScript test that does not await `reply` sends its steps and its request side by side.
        let header = request.headers.remove(RUN_HEADER);
        if let Some(sent) = header.and_then(|it| it.to_str().ok()?.split_once('/')?.1.parse().ok())
        {
            let mut instructions = self.instructions.subscribe();
            let arrived = instructions.wait_for(|&count| count >= sent);
            let _ = tokio::time::timeout(INSTRUCTION_WAIT, arrived).await;
        }
        if is_probe(&request) {
            return match self.session.get() {
                Some(Ok(session)) => session.answer(request).await,
                _ => not_replayed(),
            };
        }
        let place = lock(&self.log).add(&request);
        let response = match self.session_for(service, &request).await {
            Ok(session) => session.answer(request).await,
            Err(cause) => {
                self.turn_away(Problem::new(ProblemKind::Miss, &cause));
                failure(422, &cause)
            }
        };
        lock(&self.log).answered(place, response.status.as_u16());
        response
    }

    /// Learns of a request that the server itself has refused.
    pub fn note_refusal(&self, request: &Request, cause: &str) {
        lock(&self.log).add(request);
        self.turn_away(Problem::new(ProblemKind::Refusal, cause));
    }

    pub fn requests(&self) -> Vec<Listed> {
        lock(&self.log).listed()
    }

    /// The misses and refusals so far. All else is known only at the end.
    pub fn so_far(&self) -> Verdict {
        let session = self.session.get().and_then(|session| session.as_ref().ok());
        let mut verdict = self.with_turned_away(session.map(Session::so_far));
        lock(&self.expected).excuse(&mut verdict);
        verdict
    }

    /// The tape is replaced or updated only with `success`.
    pub async fn close(&self, service: &Service, success: bool) -> Verdict {
        let (expected, rejected) =
            (lock(&self.expected).clone(), lock(&self.log).count_with_status(400));
        let judge = |verdict: Option<Verdict>| {
            let mut verdict = self.with_turned_away(verdict);
            if verdict.requests == 0 && verdict.is_ok() {
                verdict.add_problem(Problem::no_request());
            }
            expected.judge(&mut verdict, rejected);
            verdict
        };
        match self.session.get() {
            Some(Ok(session)) => {
                session.close_judged(service, success, |verdict| judge(Some(verdict))).await
            }
            _ => judge(None),
        }
    }

    /// The first steps make it a scripted run, which uses no tape.
    async fn play(&self, service: &Service, script: &[u8]) -> Result<(), Refusal> {
        let script: Script = control::parse(script)?;
        let options = self.options.clone();
        let open = |_: &Shared| Ok(Session::Script(Run::new(vec![Script::new().into()], options)?));
        let Ok(Session::Script(run)) = self.session.open(service, open).await.cloned() else {
            return Err(Refusal::new(409, STEPS_TOO_LATE));
        };
        // A step's placeholders may have Git asked for the machine's facts.
        let add = move |_: &Shared| run.add_steps(script).map_err(|it| Refusal::new(400, it.cause));
        service.blocking(add).await
    }

    async fn session_for(&self, service: &Service, request: &Request) -> Result<&Session, String> {
        if lock(&self.expected).forbids_requests() {
            let (method, path) = (&request.method, request.uri.path());
            return Err(format!("{method} {path} came, and the test expects no request"));
        }
        let (tape, options) = (self.tape.clone(), self.options.clone());
        // The rules can refuse a request without any tape.
        let needs_no_tape = lock(&self.expected).has_refusals();
        let open = move |shared: &Shared| {
            let task = match tape.map(|name| shared.library.named_when_free(&name)) {
                None | Some(Ok(Task::Missing(_))) if needs_no_tape => Task::nothing(),
                None => return Err(Refusal::new(404, "the test names no tape, and gave no reply")),
                Some(task) => task?,
            };
            Session::open(task, options)
        };
        self.session.open(service, open).await.map_err(String::from)
    }

    fn turn_away(&self, problem: Problem) {
        let mut turned_away = lock(&self.turned_away);
        if !turned_away.contains(&problem) {
            turned_away.push(problem);
        }
    }

    fn with_turned_away(&self, verdict: Option<Verdict>) -> Verdict {
        let mut verdict = verdict.unwrap_or_else(|| Verdict::of(self.label(), 0));
        for problem in lock(&self.turned_away).iter() {
            verdict.requests = verdict.requests.max(lock(&self.log).len());
            verdict.add_problem(problem.clone());
        }
        verdict
    }
}
