//! Makes each synthetic fixture's tape by running its scenario against its script.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use msgtape_driver::scenario::Scenario;
use msgtape_driver::{Head, Upstream};
use msgtape_http::replay::Fault;
use msgtape_protocol::json::{Document, Object, compact};
use msgtape_protocol::outline::Outliner;
use msgtape_protocol::script::Player;
use msgtape_protocol::{Ending, Exchange, Request, Response, Script};
use msgtape_tape::{Manifest, Origin, Overwrite, Tape};

use crate::workspace::root;

const SCRIPT: &str = "script.yaml";

/// Fields to lay over each request, for a tape of a request that the client would never build.
const OVERRIDES: &str = "request-overrides.json";

const SOURCE: &str = "generated from script.yaml, which a model wrote; ids, signatures and token counts are invented";

/// Answers from a script, and keeps each exchange as far as the client read it.
#[derive(Default)]
struct Scripted {
    player: Player,
    overrides: Object,
    /// Makes one fixture's ids differ from another's.
    seed: u64,
    exchanges: Vec<Exchange>,
    unread: VecDeque<Vec<u8>>,
    failure: Option<anyhow::Error>,
}

/// Writes the tapes that are stale, or with `check` fails on the first. A tape that has since been
/// recorded is left alone.
pub fn generate(check: bool) -> anyhow::Result<()> {
    for folder in scripted_folders()? {
        let name = folder.strip_prefix(root())?.to_string_lossy().replace('\\', "/");
        let stored = Tape::open(&folder).unwrap_or_default();
        if stored.manifest.origin == Some(Origin::Recorded) {
            continue;
        }
        let tape = make_tape(&folder, &name).with_context(|| format!("{name}/{SCRIPT}"))?;
        if stored.exchanges.iter().map(essence).ne(tape.exchanges.iter().map(essence)) {
            ensure!(!check, "{name} is stale: run `cargo xtask codegen`");
            tape.save(&folder, Overwrite::Tape)?;
        }
    }
    Ok(())
}

fn scripted_folders() -> anyhow::Result<Vec<PathBuf>> {
    let files = walkdir::WalkDir::new(root().join("fixtures")).sort_by_file_name().into_iter();
    let files: Vec<_> = files.collect::<Result<_, _>>()?;
    let scripts = files.iter().filter(|file| file.file_name() == SCRIPT);
    Ok(scripts.filter_map(|script| script.path().parent().map(Into::into)).collect())
}

fn make_tape(folder: &Path, name: &str) -> anyhow::Result<Tape> {
    let mut upstream = Scripted {
        player: Player::new(Script::parse(&std::fs::read_to_string(folder.join(SCRIPT))?)?),
        seed: name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(257) ^ u64::from(byte)),
        ..Scripted::default()
    };
    if folder.join(OVERRIDES).exists() {
        let text = std::fs::read_to_string(folder.join(OVERRIDES))?;
        upstream.overrides = Document::parse(&text).context(OVERRIDES)?.root().into();
    }
    let scenario = Scenario::read(folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(msgtape_driver::run(&scenario, &mut upstream, |_| {}))?;
    upstream.failure.map_or(Ok(()), Err)?;
    if let Some(step) = upstream.player.unserved().next() {
        return Err(anyhow!("the scenario never asks for {}", upstream.player.name(step)));
    }
    let (origin, source) = (Some(Origin::Synthetic), Some(SOURCE.into()));
    let manifest = Manifest { origin, source, ..Manifest::default() };
    Ok(Tape { manifest, exchanges: upstream.exchanges, ..Tape::default() })
}

/// What must be equal, whichever version of the format holds it.
fn essence(exchange: &Exchange) -> impl PartialEq {
    let body = exchange.request.body.as_ref().map(|body| body.bytes()).unwrap_or_default();
    let request = Document::from_bytes(&body).ok().map(|document| compact(document.root()));
    let response = exchange.response.as_ref().map(|response| {
        let mut headers = Vec::from_iter(response.headers.iter());
        headers.sort();
        (response.status, headers, &response.body.bytes, response.ending)
    });
    (request, exchange.request.betas(), response)
}

impl Scripted {
    fn respond(&mut self, body: &str) -> anyhow::Result<Response> {
        let request = Outliner::default().outline(body.as_bytes()).context("not a request")?;
        let choice = self.player.choose(&request)?;
        let seed = self.seed.wrapping_mul(1000).wrapping_add(self.exchanges.len() as u64);
        let (response, _) = self.player.serve(choice, &request, seed);
        let Some(fault) = self.player.steps()[choice.step].parse_fault::<Fault>()? else {
            return Ok(response);
        };
        let mut broken = fault.applied_to(&response).context("the reply has no such place")?;
        broken.chunks.clear();
        // Replay ends a cut body properly. The fixtures show the rougher case of a lost connection.
        if fault.to_string().starts_with("cut@") {
            broken.ending = Ending::ClosedEarly;
        }
        Ok(broken)
    }

    fn response(&mut self) -> Option<&mut Response> {
        self.exchanges.last_mut()?.response.as_mut()
    }
}

impl Upstream for &mut Scripted {
    async fn send(&mut self, request: &msgtape_client::Request) -> Result<Head, String> {
        let response = self
            .respond(request.body())
            .map_err(|cause| self.failure.get_or_insert(cause).to_string())?;
        let events = String::from_utf8_lossy(&response.body.bytes);
        self.unread = events.split_inclusive("\n\n").map(Vec::from).collect();
        let headers = response.headers.iter().map(|(name, value)| (name.into(), value.into()));
        let head = Head { status: response.status, headers: headers.collect() };

        let mut body = Object::from(Document::parse(request.body()).expect("JSON").root());
        self.overrides.iter().for_each(|(key, value)| body.set(key, value.clone()));
        let headers = Some(request.headers().collect());
        let request = Request { headers, ..Request::messages(body.to_string()) };
        let number = self.exchanges.len() + 1;
        self.exchanges.push(Exchange { number, request, response: Some(response) });
        Ok(head)
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        let ending = self.response().map_or(Ending::Complete, |response| response.ending);
        self.unread.pop_front().ok_or(ending)
    }

    fn hang_up(&mut self) {
        let unread: usize = self.unread.drain(..).map(|event| event.len()).sum();
        if let Some(response) = self.response().filter(|_| unread > 0) {
            response.body.bytes.truncate(response.body.bytes.len() - unread);
            response.ending = Ending::ClientAbort;
        }
    }

    async fn wait(&mut self, _: Duration) {}

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }
}
