//! Recording for a Rust test, which has a server of its own in place of a run of a suite's.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::claims::Claims;
use super::library::{Library, Task};
use super::session::Session;
use super::{Recording, Service, SuiteSettings};
use crate::replay::{Options, Verdict};
use crate::server::{Handler, Request, Response};

/// The tests of one process are one suite, in which only the first to pass records a shared tape.
static CLAIMS: LazyLock<Arc<Claims>> = LazyLock::new(Arc::default);

/// The recording of one test's tape. Clones share it.
#[derive(Debug, Clone)]
pub struct SoloRecording(Service, Session);

impl SoloRecording {
    /// Starts it, or gives `None` if `recording` does not select the tape. It blocks while another
    /// test records that tape.
    pub fn start(
        tape: &Path,
        recording: Recording,
        options: &Options,
    ) -> Result<Option<Self>, String> {
        let library = Library::alone(recording, CLAIMS.clone());
        let session = match library.at_when_free(tape).map_err(|refusal| refusal.cause)? {
            Task::Replay(_) | Task::Missing(_) => return Ok(None),
            task => Session::open(task, options.clone()).map_err(|refusal| refusal.cause)?,
        };
        Ok(Some(Self(Service::of(library, options.clone(), SuiteSettings::default()), session)))
    }

    /// Ends it. Only with `success` does the recording become the tape.
    pub async fn close(&self, success: bool) -> Verdict {
        self.1.close(&self.0, success).await
    }
}

impl Handler for SoloRecording {
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send {
        self.1.answer(request)
    }

    fn refused(&self, request: &Request, cause: &str) {
        self.1.refused(request, cause);
    }
}
