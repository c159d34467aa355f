//! The control API: its routes, and the JSON of its answers.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hyper::Method;
use msgtape_protocol::json::{Document, Kind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::environment::Approach;
use super::lane::Lane;
use super::opening::Opening;
use super::test_run::TestRun;
use super::{Owner, Refusal, Runner, Service};
use crate::replay::{Mode, Verdict, lock};
use crate::server::{CONTROL_PREFIX, Request, Response};

#[derive(Serialize)]
struct Opened<'a> {
    id: &'a str,
    base_url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<Mode>,
    env: &'a BTreeMap<String, Option<String>>,
}

#[derive(Serialize)]
struct Told<'a> {
    ok: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
    report: String,
}

/// The body of `POST /_msgtape/lanes`, if it has one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LaneOpening {
    runner: Option<Runner>,
}

/// The body of `POST /_msgtape/suite`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extent {
    /// Why only a part of the suite ran, unless all of it did.
    partial: Option<String>,
}

impl Service {
    pub(super) async fn control(&self, request: Request) -> Result<Response, Refusal> {
        let uri = request.uri.clone();
        let [kind, id, path] = segments(uri.path());
        // Browsers put this header on every POST, and a web page has no business with local tapes.
        if id.is_empty() && request.headers.contains_key("origin") {
            return Err(Refusal::new(403, "a run cannot be opened from a web page"));
        }
        let run = || lock(&self.0.suite).run(id);
        match (&request.method, kind, id, path) {
            (&Method::POST, "runs", "", "") => self.open_run(&request).await,
            (&Method::POST, "lanes", "", "") => self.open_lane(&request),
            (&Method::POST, "suite", "", "") => {
                let Extent { partial } = read(&request.body, r#"{"partial": null}"#)?;
                lock(&self.0.suite).hear_extent(partial);
                Ok(done())
            }
            (&Method::POST, "sweeps", "", "") => {
                let (id, opening) =
                    (unguessable_id(), read(&request.body, r#"{"repeat": "FAULT"}"#)?);
                lock(&self.0.suite).sweeps.open(id.clone(), opening);
                Ok(json(201, &BTreeMap::from([("id", id)])))
            }
            (_, _, "", _) => Err(unknown()),
            (&Method::POST, "sweeps", _, "") => {
                let end = read(&request.body, r#"{"exit": "success"}"#)?;
                Ok(json(200, &lock(&self.0.suite).sweeps.advance(id, &end)?))
            }
            (&Method::GET, "runs", _, "") => Ok(told(&run()?.so_far())),
            (&Method::DELETE, "runs", _, "") => self.close_run(id, uri.query()).await,
            (&Method::GET, "runs", _, "requests") => {
                let run = lock(&self.0.suite).open_or_recent(id)?;
                Ok(json(200, &run.requests()))
            }
            (&Method::POST, "runs", _, "steps") => {
                run()?.add_steps(self, &request.body).await.map(|()| done())
            }
            (&Method::POST, "runs", _, "expect") => run()?.expect(&request.body).map(|()| done()),
            (_, "runs" | "lanes", _, _) => Ok(self.answer_client(request).await),
            _ => Err(unknown()),
        }
    }

    async fn open_run(&self, request: &Request) -> Result<Response, Refusal> {
        let opening: Opening = read(&request.body, r#"{"tape": "login"}"#)?;
        let id = unguessable_id();
        let base_url = url_of(request, "runs", &id)?;
        lock(&self.0.suite).check_room()?;
        let intercepted = self.intercepted(opening.intercept.as_ref());
        let approach = match &opening.lane {
            Some(lane) => self.approach_to_lane(lane, intercepted)?,
            None => self.approach(&base_url, intercepted.as_deref())?,
        };
        let run = TestRun::open(self, opening, approach.clone()).await?;
        let mode = run.mode();
        lock(&self.0.suite).add_run(id.clone(), run);
        Ok(json(201, &Opened { id: &id, base_url, mode, env: &approach.variables }))
    }

    fn open_lane(&self, request: &Request) -> Result<Response, Refusal> {
        let id = unguessable_id();
        let base_url = url_of(request, "lanes", &id)?;
        let LaneOpening { runner } = match &request.body[..] {
            [] => LaneOpening::default(),
            body => read(body, r#"{"runner": "node"}"#)?,
        };
        // pytest's flags reach only a server that it has started.
        let runner = match (runner, self.0.settings.owner) {
            (Some(Runner::Pytest), Owner::Command | Owner::Person) => Some(Runner::Python),
            _ => runner,
        };
        lock(&self.0.suite).add_lane(id.clone(), Lane::new(base_url.clone(), runner));
        let approach = self.approach_to_lane(&id, self.intercepted(None))?;
        Ok(json(201, &Opened { id: &id, base_url, mode: None, env: &approach.variables }))
    }

    fn approach_to_lane(
        &self,
        id: &str,
        intercepted: Option<Vec<String>>,
    ) -> Result<Arc<Approach>, Refusal> {
        let mut suite = lock(&self.0.suite);
        let lane = suite.lane(id)?;
        if let Some(approach) = lane.approaches.get(&intercepted) {
            return Ok(approach.clone());
        }
        let approach = self.approach(&lane.base_url, intercepted.as_deref())?;
        lane.approaches.insert(intercepted, approach.clone());
        Ok(approach)
    }

    async fn close_run(&self, id: &str, query: Option<&str>) -> Result<Response, Refusal> {
        let success = match query {
            None | Some("" | "failed=false") => true,
            Some("failed=true") => false,
            Some(_) => return Err(Refusal::new(400, "the only query is failed=true")),
        };
        let (run, service) = (lock(&self.0.suite).take_run(id)?, self.clone());
        // A task of its own, so that a recording is finished even if the client hangs up.
        let closing = tokio::spawn(async move {
            let verdict = run.close(&service, success).await;
            lock(&service.0.suite).count(&run, &verdict, success);
            verdict
        });
        Ok(told(&closing.await.map_err(|panic| Refusal::new(500, panic))?))
    }
}

/// Of a path below the prefix: `runs` or the like, an id, and the rest. Any may be empty.
pub(super) fn segments(path: &str) -> [&str; 3] {
    let mut segments = path.strip_prefix(CONTROL_PREFIX).unwrap_or_default().splitn(3, '/');
    [(); 3].map(|()| segments.next().unwrap_or_default())
}

/// Reads a body that must be an object, as in `example`.
pub(super) fn read<T: DeserializeOwned>(body: &[u8], example: &str) -> Result<T, Refusal> {
    let document = Document::from_bytes(body)
        .map_err(|error| Refusal::new(400, format!("the body is not JSON: {error}")))?;
    if document.root().kind() != Kind::Object {
        return Err(Refusal::new(400, format!("the body must be an object such as {example}")));
    }
    parse(body)
}

/// A package wrote the JSON, so a place in it would tell its user nothing.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| {
        let place = format!(" at line {} column {}", error.line(), error.column());
        Refusal::new(400, error.to_string().trim_end_matches(&place))
    })
}

fn url_of(request: &Request, kind: &str, id: &str) -> Result<String, Refusal> {
    let host =
        request.header("host").ok_or_else(|| Refusal::new(400, "the host header is missing"))?;
    Ok(format!("http://{host}{CONTROL_PREFIX}{kind}/{id}"))
}

/// A run's URL is the only key to it. `RandomState` is seeded by the operating system.
fn unguessable_id() -> String {
    let keyed = RandomState::new();
    format!("{:016x}{:016x}", keyed.hash_one(0), keyed.hash_one(1))
}

fn told(verdict: &Verdict) -> Response {
    json(200, &Told { ok: verdict.is_ok(), report: verdict.to_string(), verdict })
}

fn done() -> Response {
    Response::json(200, "{}")
}

fn unknown() -> Refusal {
    let routes = format!(
        "POST {CONTROL_PREFIX}runs opens a run, and DELETE {CONTROL_PREFIX}runs/ID closes it"
    );
    Refusal::new(404, format!("the control API has no such call; {routes}"))
}

fn json(status: u16, body: &impl Serialize) -> Response {
    Response::json(status, serde_json::to_vec(body).expect("our own structs always serialise"))
}
