//! One server for a whole test suite: a run at its root, and more over the control API.

mod control;
mod library;
mod recording;
mod session;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use msgtape_tape::Error;
use tokio::sync::OnceCell;

pub use recording::Recording;

use super::run::answer::{is_probe, not_replayed};
use super::{Options, Problem, ProblemKind, Verdict, lock};
use crate::server::{Handler, Request, Response};
use library::Library;
use session::Session;

/// Serves tapes and folders of tapes. Clones share one service.
///
/// A request to the root is matched against all the tapes. `POST /_msgtape/runs` opens a run of one
/// tape, with a base URL of its own, and `DELETE` on that URL closes it and gives its verdict.
#[derive(Debug, Clone)]
pub struct Service(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    library: Library,
    options: Options,
    /// Opened by its first request, so that a folder which only has runs is never read whole.
    root: OnceCell<Result<Session, String>>,
    runs: Mutex<Runs>,
}

#[derive(Debug, Default)]
struct Runs {
    open: HashMap<String, Session>,
    /// Each closed run's tape, and how many requests have come for it since.
    closed: HashMap<String, (String, usize)>,
    passed: usize,
    failed: usize,
}

/// How everything went, when a service ends.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// Of the run at the root, unless only the control API was used, and of runs left open or called late.
    pub verdicts: Vec<Verdict>,
    /// How many runs were closed with a good verdict.
    pub passed: usize,
    /// How many were closed with a bad one, which it was up to their tests to act on.
    pub failed: usize,
}

impl Service {
    /// Reads the tapes among `paths`. A folder of tapes is left until it is needed.
    pub fn new(
        paths: &[PathBuf],
        options: Options,
        recording: Option<Recording>,
    ) -> Result<Self, Error> {
        let library = Library::open(paths, &options.rules, recording)?;
        Ok(Self(Arc::new(Shared {
            library,
            options,
            root: OnceCell::new(),
            runs: Mutex::default(),
        })))
    }

    /// Whether any request may go to the upstream.
    pub fn may_record(&self) -> bool {
        self.0.library.may_record()
    }

    /// Ends every run. A recording at the root takes its tape's place only with `success`. It fails if the run
    /// at the root was asked for and could not be opened.
    pub async fn finish(&self, success: bool) -> Result<Summary, String> {
        let Runs { open, closed, passed, failed } = std::mem::take(&mut *lock(&self.0.runs));
        let mut verdicts = Vec::new();
        for session in open.into_values() {
            // Its test never said that it passed, and may have died half way.
            verdicts.push(session.close(false).await);
        }
        let late = closed.into_values().filter(|(_, requests)| *requests > 0);
        verdicts.extend(late.map(|(tape, requests)| {
            let problem =
                Problem::new(ProblemKind::Miss, "a request came after its run was closed");
            Verdict { tape, requests, problems: vec![problem], ..Verdict::default() }
        }));
        verdicts.sort_by(|a, b| a.tape.cmp(&b.tape));
        match self.0.root.get() {
            Some(root) => verdicts.insert(0, root.clone()?.close(success).await),
            None if verdicts.len() + passed + failed == 0 => {
                let (tape, problems) = (self.0.library.to_string(), vec![Problem::no_request()]);
                verdicts.push(Verdict { tape, problems, ..Verdict::default() });
            }
            None => {}
        }
        Ok(Summary { verdicts, passed, failed })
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
            // A task of its own, so that a client which hangs up cannot have it done twice.
            let service = self.clone();
            let _ = tokio::spawn(async move {
                service.0.root.get_or_init(|| service.open_root()).await;
            })
            .await;
        }
        match self.0.root.get() {
            Some(Ok(session)) => session.answer(request).await,
            Some(Err(cause)) => failure(500, cause),
            None => failure(503, "the server is stopping"),
        }
    }

    async fn open_root(&self) -> Result<Session, String> {
        let open = |shared: &Shared| Session::open(shared.library.root()?, shared.options.clone());
        self.blocking(open).await.map_err(|refusal| refusal.cause)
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

impl Handler for Service {
    async fn handle(&self, request: Request) -> Response {
        if request.uri.path().starts_with(control::PREFIX) {
            self.control(request)
                .await
                .unwrap_or_else(|refusal| failure(refusal.status, &refusal.cause))
        } else {
            self.answer_at_root(request).await
        }
    }
}

impl Runs {
    /// The open run with this id. A request for a closed one is counted.
    fn route(&mut self, id: &str) -> Option<Session> {
        if let Some((_, late)) = self.closed.get_mut(id) {
            *late += 1;
        }
        self.open.get(id).cloned()
    }
}

impl Summary {
    /// Whether every verdict that no test has seen is good.
    pub fn is_ok(&self) -> bool {
        self.verdicts.iter().all(Verdict::is_ok)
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
