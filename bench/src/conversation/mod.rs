//! An agent's long conversation, with each request sent once: recorded, replayed and read.

mod agent;
pub mod sweep;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::ensure;
use msgtape_http::server::{self, Body, LOOPBACK, Server};
use msgtape_protocol::Reply;

use crate::process::{Cost, Running};
use crate::{Bench, report};
use agent::Agent;

const TURNS: usize = 300;
const ROUNDS: usize = 5;

/// Where a conversation is recorded, and where it is replayed.
const FOLDERS: [&str; 2] = ["laptop/shop", "runner/work/shop-ci"];

type Work = fn(&Trial) -> anyhow::Result<Cost>;

/// In order: the first makes the tape that the others read.
const WORK: [(&str, Work); 5] = [
    ("`record` (CPU)", |trial| trial.record()),
    ("`check`", |trial| trial.read(&["check", "tape"], 0)),
    ("`show`", |trial| trial.read(&["show", "tape"], 0)),
    ("`diff` with a copy that has one word changed", |trial| trial.diff()),
    ("`replay` up to a first miss (CPU)", |trial| trial.miss()),
];

/// One build of msgtape, and one length of conversation.
struct Trial<'a> {
    bench: &'a Bench,
    msgtape: PathBuf,
    /// It holds the tapes, and the agent's folders.
    folder: PathBuf,
    turns: usize,
}

pub fn replay(bench: &mut Bench) -> anyhow::Result<()> {
    let trial = Trial::new(bench, &bench.options.msgtape, TURNS)?;
    trial.record()?;
    let rounds = (0..ROUNDS).map(|_| Ok([trial.replay()?, trial.llmposter()?]));
    let rounds = rounds.collect::<anyhow::Result<Vec<_>>>()?;
    let [ours, theirs] = [0, 1].map(|side| Cost::median(rounds.iter().map(|round| round[side])));
    report::table("Replaying a conversation", &["Work", "msgtape", "llmposter", "Ratio"]);
    let sizes =
        Vec::from_iter(trial.agent(1)?.requests().map(|request| request.len() as f64 / 1e6));
    let (last, all) = (sizes[TURNS - 1], sizes.iter().sum::<f64>());
    let name = format!("{TURNS} requests that grow to {last:.1} MB, {all:.0} MB in all (CPU)");
    report::row(&[name, ours.to_string(), theirs.to_string(), ours.times_faster_than(theirs)]);
    Ok(())
}

pub fn tape(bench: &mut Bench) -> anyhow::Result<()> {
    report::table("Recording it and reading its tape", &["Work", "msgtape", "Baseline", "Ratio"]);
    let builds = [Some(&bench.options.msgtape), bench.options.baseline.as_ref()];
    let trials = builds.into_iter().flatten().map(|msgtape| Trial::new(bench, msgtape, TURNS));
    let trials = trials.collect::<anyhow::Result<Vec<_>>>()?;
    for (name, work) in WORK {
        let costs = trials.iter().map(|trial| trial.median(work));
        let costs = costs.collect::<anyhow::Result<Vec<_>>>()?;
        let baseline = costs.get(1).map(|&old| [old.to_string(), costs[0].times_faster_than(old)]);
        report::row(
            &[&[name.into(), costs[0].to_string()][..], &baseline.unwrap_or_default()].concat(),
        );
    }
    Ok(())
}

pub fn growth(bench: &mut Bench) -> anyhow::Result<()> {
    let lengths = [TURNS, TURNS * 10];
    let columns = lengths.map(|turns| format!("{turns} turns"));
    report::table("A conversation ten times as long", &["Work", &columns[0], &columns[1]]);
    let [short, long] = lengths.map(|turns| Trial::new(bench, &bench.options.msgtape, turns));
    let (short, long) = (short?, long?);
    for (name, work) in WORK.into_iter().chain([("`replay` (CPU)", (|it| it.replay()) as Work)]) {
        report::row(&[name.into(), short.median(work)?.to_string(), work(&long)?.to_string()]);
    }
    Ok(())
}

impl<'a> Trial<'a> {
    fn new(bench: &'a Bench, msgtape: &Path, turns: usize) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir_in(&bench.scratch)?.keep();
        Ok(Self { bench, msgtape: msgtape.into(), folder, turns })
    }

    fn median(&self, work: Work) -> anyhow::Result<Cost> {
        let costs = (0..ROUNDS).map(|_| work(self)).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Cost::median(costs))
    }

    fn agent(&self, place: usize) -> anyhow::Result<Agent> {
        let folder = self.folder.join(FOLDERS[place]);
        std::fs::create_dir_all(&folder)?;
        Ok(Agent::new(self.bench.seed, &folder, self.turns))
    }

    /// A server of the tape, in one of the agent's folders.
    fn server(&self, verb: &str, place: usize) -> Command {
        let mut command = self.bench.program(&self.msgtape);
        command.current_dir(self.folder.join(FOLDERS[place]));
        command.arg(verb).arg(self.folder.join("tape"));
        command
    }

    fn record(&self) -> anyhow::Result<Cost> {
        let agent = self.agent(0)?;
        let replies = Mutex::new(agent.replies.clone().into_iter());
        let _runtime = self.bench.runtime.enter();
        let upstream = Server::bind(LOOPBACK, move |_: server::Request| {
            let reply = replies.lock().expect("no holder panics").next().unwrap_or_default();
            async { server::Response::event_stream(Body::whole(reply)) }
        })?;
        let _ = std::fs::remove_dir_all(self.folder.join("tape"));
        let mut command = self.server("record", 0);
        command.args(["--upstream", &upstream.base_url()]);
        let recorder = Running::start(command)?;
        let cost =
            self.converse(&agent, &recorder, |turn, body| body == agent.replies[turn].as_bytes())?;
        ensure!(recorder.stop()?.success(), "the recording failed");
        Ok(cost)
    }

    /// Each reply has to name the new folder, and the run has to pass.
    fn replay(&self) -> anyhow::Result<Cost> {
        let agent = self.agent(1)?;
        let server = Running::start(self.server("replay", 1))?;
        let content = |body: &[u8]| Reply::from_stream(body).message.content;
        let is_right =
            |turn: usize, body: &[u8]| content(body) == content(agent.replies[turn].as_bytes());
        let cost = self.converse(&agent, &server, is_right)?;
        ensure!(server.stop()?.success(), "the replay failed");
        Ok(cost)
    }

    /// It gives every request one reply, of as many events as ours have.
    fn llmposter(&self) -> anyhow::Result<Cost> {
        let (agent, text) = (self.agent(1)?, "tide ".repeat(100));
        let server = Running::start(self.bench.llmposter(&text)?)?;
        self.converse(&agent, &server, |_, body| Reply::from_stream(body).message.text() == text)
    }

    fn converse(
        &self,
        agent: &Agent,
        server: &Running,
        is_right: impl Fn(usize, &[u8]) -> bool,
    ) -> anyhow::Result<Cost> {
        let mut connection = self.bench.connect(&server.base_url)?;
        for (turn, request) in agent.requests().enumerate() {
            let (status, body) = connection.ask(request)?;
            let is_right = status == 200 && is_right(turn, &body);
            ensure!(is_right, "turn {turn} got {status}: {}", String::from_utf8_lossy(&body));
        }
        server.cost()
    }

    /// The request is the conversation's last, with one word changed.
    fn miss(&self) -> anyhow::Result<Cost> {
        let request = self.agent(0)?.last_request().replacen("Working folder", "Current folder", 1);
        let server = Running::start(self.server("replay", 0))?;
        let (status, body) = self.bench.connect(&server.base_url)?.ask(request)?;
        let is_shown = String::from_utf8_lossy(&body).contains("Current folder");
        ensure!((400..500).contains(&status) && is_shown, "the miss does not show the change");
        server.cost()
    }

    fn diff(&self) -> anyhow::Result<Cost> {
        let copy = self.folder.join("changed");
        if std::fs::create_dir(&copy).is_ok() {
            for file in std::fs::read_dir(self.folder.join("tape"))? {
                let file = file?;
                let text = std::fs::read_to_string(file.path())?;
                let text = text.replacen("Working folder", "Current folder", 1);
                std::fs::write(copy.join(file.file_name()), text)?;
            }
        }
        self.read(&["diff", "tape", "changed"], 1)
    }

    fn read(&self, args: &[&str], status: i32) -> anyhow::Result<Cost> {
        self.bench
            .cost(self.bench.program(&self.msgtape).current_dir(&self.folder).args(args), status)
    }
}
