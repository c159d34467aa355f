//! A lane is a base URL that leads to whichever run is open in it. A test process has one, so that a
//! client which outlives a test always reaches the current test's run.

use std::collections::HashMap;
use std::sync::Arc;

use super::environment::Approach;
use super::runner::Runner;
use crate::server::Request;

/// Names a request's run, for a process that runs several tests at once. Its value is the run's id,
/// a slash, and how many instructions the test had sent when it made the request.
pub(super) const RUN_HEADER: &str = "x-msgtape-run";

const NO_TEST: &str = "came while no test had a tape open. Give the test a tape, \
                       and make the call inside the test or a fixture of its own";

const MANY_TESTS: &str = "came while several tests had a tape open, and does not say whose it is. \
                          Give its client the base URL of the test's own tape";

#[derive(Debug)]
pub(super) struct Lane {
    pub base_url: String,
    pub runner: Option<Runner>,
    /// By the hosts that they intercept. A proxy stays, since a cached client goes on using it.
    pub approaches: HashMap<Option<Vec<String>>, Arc<Approach>>,
    /// The ids of its open runs.
    pub runs: Vec<String>,
}

impl Lane {
    pub fn new(base_url: String, runner: Option<Runner>) -> Self {
        Self { base_url, runner, approaches: HashMap::new(), runs: Vec::new() }
    }

    /// The id of the run that a request is for, or what is wrong with the request.
    pub fn run_of(&self, request: &Request) -> Result<String, &'static str> {
        let named = request.header(RUN_HEADER).and_then(|value| value.split('/').next());
        // A worker that an earlier test started still names that test's run.
        match (self.runs.iter().find(|id| Some(id.as_str()) == named), &self.runs[..]) {
            (Some(id), _) | (None, [id]) => Ok(id.clone()),
            (None, []) => Err(NO_TEST),
            (None, _) => Err(MANY_TESTS),
        }
    }
}
