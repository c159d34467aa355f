//! Answers a test's requests, and keeps them for the test to read.

use std::sync::{Arc, Mutex, MutexGuard};

#[cfg(feature = "record")]
use msgtape_http::replay::SoloRecording;
use msgtape_http::replay::{Run, Verdict};
use msgtape_http::server::{Handler, Request, Response, Server};
use msgtape_tape::lock;

#[derive(Debug, Clone)]
pub(super) struct Responder {
    pub session: Session,
    log: Arc<Mutex<Vec<Request>>>,
}

#[derive(Debug, Clone)]
pub(super) enum Session {
    Replay(Run),
    #[cfg(feature = "record")]
    Record(SoloRecording),
}

impl Responder {
    pub fn new(session: Session) -> Self {
        Self { session, log: Arc::default() }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log().clone()
    }

    fn log(&self) -> MutexGuard<'_, Vec<Request>> {
        lock(&self.log)
    }
}

impl Handler for Responder {
    async fn handle(&self, request: Request) -> Response {
        self.log().push(request.clone());
        match &self.session {
            Session::Replay(run) => run.handle(request).await,
            #[cfg(feature = "record")]
            Session::Record(recording) => recording.handle(request).await,
        }
    }

    fn refused(&self, request: &Request, cause: &str) {
        match &self.session {
            Session::Replay(run) => run.refused(request, cause),
            #[cfg(feature = "record")]
            Session::Record(recording) => recording.refused(request, cause),
        }
    }
}

impl Session {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Replay(run) => Some(run),
            #[cfg(feature = "record")]
            Self::Record(_) => None,
        }
    }

    /// A tape is replaced or updated only with `success`.
    pub async fn close(self, server: Server, success: bool) -> Verdict {
        match self {
            Self::Replay(run) => {
                drop(server);
                let mut verdict = run.verdict();
                for tape in run.update(success, &mut verdict) {
                    verdict.add_note(format!("updated {}, and kept its replies", tape.display()));
                }
                verdict
            }
            #[cfg(feature = "record")]
            Self::Record(recording) => {
                server.stop().await;
                recording.close(success).await
            }
        }
    }
}
