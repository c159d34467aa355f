//! Leads a client's request to its run.

use std::sync::Arc;

use hyper::Uri;

use super::control::segments;
use super::suite::Suite;
use super::test_run::TestRun;
use super::{Refusal, Service, failure};
use crate::replay::lock;
use crate::replay::run::{is_probe, not_replayed};
use crate::server::{Request, Response};

enum Destination {
    Run(Arc<TestRun>),
    /// The request came to a lane that has no run for it. This says what happened.
    Nowhere(&'static str),
}

impl Service {
    /// Answers a request below the base URL of a run or a lane.
    pub(super) async fn answer_client(&self, mut request: Request) -> Response {
        let destination = destination(&mut lock(&self.0.suite), &request);
        let [_, _, path] = segments(request.uri.path());
        let query = request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        request.uri = Uri::try_from(format!("/{path}{query}")).unwrap_or_default();
        match destination {
            Ok(Destination::Run(run)) => run.answer(self, request).await,
            Ok(Destination::Nowhere(_)) if is_probe(&request) => not_replayed(),
            Ok(Destination::Nowhere(how)) => lock(&self.0.suite).refuse_stray(&request, how),
            Err(refusal) => failure(refusal.status, &refusal.cause),
        }
    }

    /// Fails the run of a request that the server itself has refused, as for its size.
    pub(super) fn note_refusal(&self, request: &Request, cause: &str) {
        let mut suite = lock(&self.0.suite);
        match destination(&mut suite, request) {
            Ok(Destination::Run(run)) => run.note_refusal(request, cause),
            Ok(Destination::Nowhere(how)) => suite.note_stray(how),
            Err(_) => {}
        }
    }
}

fn destination(suite: &mut Suite, request: &Request) -> Result<Destination, Refusal> {
    let id = match segments(request.uri.path()) {
        ["lanes", lane, _] => match suite.lane(lane)?.run_of(request) {
            Ok(id) => id,
            Err(happened) => return Ok(Destination::Nowhere(happened)),
        },
        [_, run, _] => run.into(),
    };
    suite.route(&id).map(Destination::Run)
}
