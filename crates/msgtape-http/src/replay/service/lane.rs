//! A lane is a base URL that leads to whichever run is open in it. A test process has one, so that a
//! client which outlives a test always reaches the current test's run.

use std::sync::Arc;

use super::{Refusal, Service, Variables};
use crate::replay::lock;
use crate::replay::run::answer::{is_probe, not_replayed};
use crate::server::{Request, Response};

/// Names a request's run, for a process that runs several tests at once. Its value is the run's id,
/// a slash, and how many instructions the test had sent when it made the request.
pub(super) const RUN_HEADER: &str = "x-msgtape-run";

const NO_TEST: &str = "came while no test had a tape open. Give the test a tape, \
                       and make the call inside the test or a fixture of its own";

const MANY_TESTS: &str = "came while several tests had a tape open, and does not say whose it is. \
                          Give its client the base URL of the test's own tape";

#[derive(Debug)]
pub(super) struct Lane {
    pub variables: Arc<Variables>,
    /// The ids of its open runs.
    pub runs: Vec<String>,
}

impl Lane {
    pub fn new(variables: Arc<Variables>) -> Self {
        Self { variables, runs: Vec::new() }
    }
}

impl Service {
    pub(super) async fn answer_in_lane(
        &self,
        id: &str,
        request: Request,
    ) -> Result<Response, Refusal> {
        let run = {
            let mut suite = lock(&self.0.suite);
            let named = request.header(RUN_HEADER).and_then(|value| value.split('/').next());
            let open = suite.lane(id)?.runs.clone();
            // A server or a pool that an earlier test started keeps that test's header.
            match (named.filter(|&id| open.iter().any(|open| open == id)), &open[..]) {
                (Some(id), _) => suite.route(id)?,
                (None, [id]) => suite.route(id)?,
                (None, _) if is_probe(&request) => return Ok(not_replayed()),
                (None, []) => return Ok(suite.refuse_stray(&request, NO_TEST)),
                (None, _) => return Ok(suite.refuse_stray(&request, MANY_TESTS)),
            }
        };
        Ok(run.answer(self, request).await)
    }
}
