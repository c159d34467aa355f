//! One server for a whole test suite: a run at its root, and more over the control API.

mod claims;
mod control;
mod environment;
mod expected;
mod lane;
mod library;
mod naming;
mod opening;
mod prune;
mod recording;
mod requests;
mod route;
mod runner;
mod session;
mod solo;
mod suite;
mod summary;
mod sweeps;
mod test_run;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use msgtape_tape::Error;

pub use naming::TestId;
pub use recording::Recording;
pub use runner::Runner;
pub use solo::SoloRecording;
pub use summary::{Summary, Tone};

use super::run::{is_probe, not_replayed};
use super::{Options, Problem, Verdict, lock};
use crate::environment::{Credentials, Environment};
use crate::server::{CONTROL_PREFIX, Handler, Request, Response};
use library::Library;
use session::{LazySession, Session};
use suite::Suite;

/// Serves tapes and folders of tapes. Clones share one service.
///
/// A request to the root is matched against all the tapes. `POST /_msgtape/runs` opens a run of one
/// tape, with a base URL of its own, and `DELETE` on that URL closes it and gives its verdict.
#[derive(Debug, Clone)]
pub struct Service(Arc<Shared>);

/// What a [`Service`] does besides replaying. No request to it can change these.
#[derive(Debug, Clone)]
pub struct SuiteSettings {
    /// Which tapes are recorded, if any.
    pub recording: Option<Recording>,
    /// Whether the tapes that no run opened are removed after a whole suite has passed.
    pub prune: bool,
    /// Who started the server.
    pub owner: Owner,
    /// If every run and lane is to have an intercepting proxy, its hosts besides the built-in ones.
    pub intercept: Option<Vec<String>>,
}

/// Who started a server, which decides what its end means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// It ends with a command. If that passes, it ran the whole suite, unless its tests say otherwise.
    Command,
    /// It ends on a signal, so only a test runner can say that the whole suite has run.
    Person,
    /// As `Person`. Its paths are folders of tapes, which need not exist, and it has no run at its root.
    Package,
}

#[derive(Debug)]
struct Shared {
    library: Library,
    options: Options,
    settings: SuiteSettings,
    /// Opened by its first request, so that a folder which only has runs is never read whole.
    root: LazySession,
    suite: Mutex<Suite>,
    /// Made for the first run or lane.
    environment: OnceLock<std::io::Result<Environment>>,
}

impl Default for SuiteSettings {
    fn default() -> Self {
        Self { recording: None, prune: false, owner: Owner::Command, intercept: None }
    }
}

impl Service {
    /// Reads the tapes among `paths`. A folder of tapes is left until it is needed.
    pub fn new(
        paths: &[PathBuf],
        options: Options,
        settings: SuiteSettings,
    ) -> Result<Self, Error> {
        let library = Library::open(paths, &options.rules, &settings)?;
        Ok(Self::of(library, options, settings))
    }

    fn of(library: Library, options: Options, settings: SuiteSettings) -> Self {
        let (root, suite, environment) = Default::default();
        Self(Arc::new(Shared { library, options, settings, root, suite, environment }))
    }

    /// Whether any request may go to the upstream.
    pub fn may_record(&self) -> bool {
        self.0.library.may_record()
    }

    /// Whether its clients need their own credentials.
    pub fn credentials(&self) -> Credentials {
        if self.may_record() { Credentials::Kept } else { Credentials::Withheld }
    }

    /// Ends every run. Only with `success` does a recording at the root take its tape's place, and are
    /// tapes pruned. It fails if the run at the root was asked for and could not be opened.
    pub async fn finish(&self, success: bool) -> Result<Summary, String> {
        let open: Vec<_> = lock(&self.0.suite).open_runs();
        let mut verdicts = Vec::new();
        for run in open {
            // Its test never said that it passed, and may have died half way.
            verdicts.push(run.close(self, false).await);
        }
        verdicts.extend(lock(&self.0.suite).strays());
        verdicts.sort_by(|a, b| a.tape.cmp(&b.tape));

        let has_tests = lock(&self.0.suite).has_tests();
        match self.0.root.get() {
            Some(Ok(Session::Record(capture))) if has_tests => {
                verdicts.insert(0, capture.abandon(OUTSIDE_ANY_RUN).await);
            }
            Some(root) => verdicts.insert(0, root.clone()?.close(self, success).await),
            None if lock(&self.0.suite).has_runs() || self.0.settings.owner == Owner::Package => {}
            None => {
                let verdict = Verdict::of(self.0.library.to_string(), 0);
                verdicts.push(verdict.with_problem(Problem::no_request()));
            }
        }

        let suite = std::mem::take(&mut *lock(&self.0.suite));
        let has_passed = success && verdicts.iter().all(Verdict::is_ok);
        let used = Vec::from_iter(verdicts.iter().flat_map(|it| it.used_tapes.clone()));
        let unopened = prune::unopened(&self.0, &suite, &used, has_passed);
        Ok(Summary { verdicts, unopened, options: self.0.options.clone(), ..suite.summary })
    }

    async fn answer_at_root(&self, request: Request) -> Response {
        if is_from_foreign_page(&request) {
            return failure(403, "requests from other sites' web pages are not served");
        }
        if self.0.root.get().is_none() {
            // A test runner that waits for the server to be up has not asked for the root's run.
            if is_probe(&request) && !self.0.library.names_a_tape() {
                return not_replayed();
            }
            let mut suite = lock(&self.0.suite);
            if self.0.settings.owner == Owner::Package
                || (suite.has_tests() && self.0.library.has_vacancy())
            {
                return suite.refuse_stray(&request, OUTSIDE_ANY_RUN);
            }
        }
        let open = |shared: &Shared| Session::open(shared.library.root()?, shared.options.clone());
        match self.0.root.open(self, open).await {
            Ok(session) => session.answer(request).await,
            Err(cause) => failure(500, cause),
        }
    }

    /// Keeps the disk off the threads that answer other runs.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let shared = self.0.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&shared)).await;
        outcome.unwrap_or_else(|panic| Err(Refusal::new(500, panic)))
    }
}

const OUTSIDE_ANY_RUN: &str = "came outside any test's run, so it is neither replayed nor recorded. \
                               Give its client the base URL of the test's run";

impl Handler for Service {
    async fn handle(&self, request: Request) -> Response {
        if request.uri.path().starts_with(CONTROL_PREFIX) {
            self.control(request)
                .await
                .unwrap_or_else(|refusal| failure(refusal.status, &refusal.cause))
        } else {
            self.answer_at_root(request).await
        }
    }

    fn refused(&self, request: &Request, cause: &str) {
        match self.0.root.get() {
            _ if request.uri.path().starts_with(CONTROL_PREFIX) => {
                self.note_refusal(request, cause)
            }
            Some(Ok(session)) => session.refused(request, cause),
            _ => lock(&self.0.suite).note_stray(&format!("was refused: {cause}")),
        }
    }
}

/// Why a run cannot be opened or reached.
#[derive(Debug)]
struct Refusal {
    status: u16,
    cause: String,
}

impl Refusal {
    fn new(status: u16, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(if error.kind == msgtape_tape::ErrorKind::NotFound { 404 } else { 422 }, error)
    }
}

/// Whether a browser sends this for another site, which could spoil the run with misses or, by
/// pointing its own name at this machine, read the tape from their diffs.
fn is_from_foreign_page(request: &Request) -> bool {
    let is_rebound = |origin: &str| {
        let authority = origin.trim_start_matches("http://");
        let is_local =
            authority.parse::<SocketAddr>().is_ok() || authority.starts_with("localhost:");
        request.header("host") == Some(authority) && !is_local
    };
    request.header("sec-fetch-site") == Some("cross-site")
        || request.header("origin").is_some_and(is_rebound)
}

fn failure(status: u16, cause: &str) -> Response {
    Response::error(status, format!("msgtape: {cause}")).without_retry()
}
