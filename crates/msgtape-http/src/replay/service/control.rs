//! The control API: opens runs, routes requests to them, and closes them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use hyper::{Method, Uri};
use msgtape_protocol::json::{Document, Kind};
use msgtape_tape::{TapeName, Var};
use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{Refusal, Service, Shared};
use crate::replay::{Fault, Mode, Options, Verdict, lock};
use crate::server::{Request, Response};

pub(super) const PREFIX: &str = "/_msgtape/";
const RUNS: &str = "/_msgtape/runs";

/// Each open run holds its tape in memory, so a suite that never closes them must be stopped.
const OPEN_RUNS: usize = 10_000;

/// The body of `POST /_msgtape/runs`. What it leaves out is as the server was started.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    tape: String,
    faults: Option<Vec<String>>,
    vars: Option<BTreeMap<String, String>>,
    ignore: Option<Vec<String>>,
    #[serde(rename = "match")]
    matching: Option<String>,
    pace: Option<PaceSpelling>,
    repeat: Option<bool>,
    strict: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "pace must be a string or a number")]
enum PaceSpelling {
    Name(String),
    Speed(f64),
}

#[derive(Serialize)]
struct Opened<'a> {
    id: &'a str,
    base_url: String,
    mode: Mode,
}

#[derive(Serialize)]
struct Told<'a> {
    ok: bool,
    #[serde(flatten)]
    verdict: &'a Verdict,
    report: String,
}

impl Service {
    pub(super) async fn control(&self, mut request: Request) -> Result<Response, Refusal> {
        let unknown = || {
            Refusal::new(
                404,
                format!("the control API is POST {RUNS}, and GET or DELETE {RUNS}/ID"),
            )
        };
        let rest = request.uri.path().strip_prefix(RUNS).ok_or_else(unknown)?;
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        let (id, path) = rest.split_once('/').unwrap_or((rest, ""));
        match (&request.method, id, path) {
            (&Method::POST, "", "") => self.open(&request).await,
            (_, "", _) => Err(unknown()),
            (&Method::DELETE, id, "") => self.close(id, &request).await,
            (&Method::GET, id, "") => {
                let session = lock(&self.0.runs).open.get(id).cloned().ok_or_else(no_such_run)?;
                Ok(told(&session.so_far()))
            }
            (_, id, path) => {
                let session = lock(&self.0.runs).route(id).ok_or_else(no_such_run)?;
                let query =
                    request.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
                request.uri = Uri::try_from(format!("/{path}{query}")).map_err(|_| unknown())?;
                Ok(session.answer(request).await)
            }
        }
    }

    async fn open(&self, request: &Request) -> Result<Response, Refusal> {
        // Browsers put this header on every POST, and a web page has no business with local tapes.
        if request.headers.contains_key("origin") {
            return Err(Refusal::new(403, "a run cannot be opened from a web page"));
        }
        let host = request
            .header("host")
            .ok_or_else(|| Refusal::new(400, "the host header is missing"))?;
        let opening = Opening::read(&request.body).map_err(|cause| Refusal::new(400, cause))?;
        let (id, mode) = self.blocking(move |shared| shared.open_run(opening)).await?;
        Ok(json(201, &Opened { base_url: format!("http://{host}{RUNS}/{id}"), id: &id, mode }))
    }

    async fn close(&self, id: &str, request: &Request) -> Result<Response, Refusal> {
        let success = match request.uri.query() {
            None | Some("" | "failed=false") => true,
            Some("failed=true") => false,
            Some(_) => return Err(Refusal::new(400, "the only query is failed=true")),
        };
        let session = lock(&self.0.runs).open.remove(id).ok_or_else(no_such_run)?;
        // A task of its own, so that a recording is finished even if the client hangs up.
        let closing = tokio::spawn(async move { session.close(success).await });
        let verdict = closing.await.map_err(|panic| Refusal::new(500, panic))?;
        let mut runs = lock(&self.0.runs);
        *if verdict.is_ok() { &mut runs.passed } else { &mut runs.failed } += 1;
        runs.closed.insert(id.into(), (verdict.tape.clone(), 0));
        Ok(told(&verdict))
    }
}

impl Shared {
    fn open_run(&self, opening: Opening) -> Result<(String, Mode), Refusal> {
        if lock(&self.runs).open.len() >= OPEN_RUNS {
            return Err(Refusal::new(
                429,
                format!("the limit of {OPEN_RUNS} open runs is reached"),
            ));
        }
        let name: TapeName = opening.tape.parse().map_err(|error| Refusal::new(400, error))?;
        let options = opening.over(&self.options).map_err(|cause| Refusal::new(400, cause))?;
        let session = Session::open(self.library.named(&name)?, options)?;
        let (id, mode) = (unguessable_id(), session.mode());
        lock(&self.runs).open.insert(id.clone(), session);
        Ok((id, mode))
    }
}

impl Opening {
    fn read(body: &[u8]) -> Result<Self, String> {
        let document =
            Document::from_bytes(body).map_err(|error| format!("the body is not JSON: {error}"))?;
        if document.root().kind() != Kind::Object {
            return Err(r#"the body must be an object such as {"tape": "login"}"#.into());
        }
        serde_json::from_slice(body).map_err(|error| error.to_string())
    }

    fn over(self, defaults: &Options) -> Result<Options, String> {
        // The verdict goes to the test, which shows it with its own failure.
        let mut options = Options { on_problem: None, ..defaults.clone() };
        for fault in self.faults.unwrap_or_default() {
            options.faults.push(fault.parse::<Fault>().map_err(|error| error.to_string())?);
        }
        let vars = self.vars.into_iter().flatten();
        options.rules.vars.extend(vars.map(|(name, pattern)| Var { name, pattern }));
        options.rules.ignore.extend(self.ignore.into_iter().flatten());
        options.rules.check()?;
        options.matching = self.matching.map_or(Ok(options.matching), |name| name.parse())?;
        options.pace = match self.pace {
            Some(PaceSpelling::Name(name)) => name.parse()?,
            Some(PaceSpelling::Speed(speed)) => speed.to_string().parse()?,
            None => options.pace,
        };
        options.repeat = self.repeat.unwrap_or(options.repeat);
        options.strict = self.strict.unwrap_or(options.strict);
        Ok(options)
    }
}

/// A run's URL is the only key to it. `RandomState` is seeded by the operating system.
fn unguessable_id() -> String {
    let keyed = RandomState::new();
    format!("{:016x}{:016x}", keyed.hash_one(0), keyed.hash_one(1))
}

fn told(verdict: &Verdict) -> Response {
    json(200, &Told { ok: verdict.is_ok(), report: verdict.to_string(), verdict })
}

fn no_such_run() -> Refusal {
    Refusal::new(404, "there is no such run; it may have been closed")
}

fn json(status: u16, body: &impl Serialize) -> Response {
    Response::json(status, serde_json::to_vec(body).expect("our own structs always serialise"))
}
