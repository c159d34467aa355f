//! The reference client under every fault, on every fixture that it can finish.

use std::path::Path;
use std::time::{Duration, SystemTime};

use msgtape_client::Request;
use msgtape_driver::scenario::Scenario;
use msgtape_driver::{Head, Upstream};
use msgtape_protocol::Ending;
use msgtape_replay::sweep::{Exit, Outcome, Settings, Sweep};
use msgtape_replay::{Fault, Options, Replay, Surroundings};
use msgtape_tape::Tape;

/// The engine as the upstream, with a clock that only waiting moves.
struct Engine<'a> {
    replay: &'a mut Replay,
    now: SystemTime,
    body: Option<Vec<u8>>,
    ending: Ending,
}

impl Upstream for Engine<'_> {
    async fn send(&mut self, request: &Request) -> Result<Head, String> {
        let headers = Some(request.headers().chain([("x-api-key", "dummy")]).collect());
        let body = request.body().to_owned();
        let request = msgtape_tape::Request { headers, ..msgtape_tape::Request::messages(body) };
        let playback = self.replay.decide(&request, self.now.try_into().unwrap(), false).unwrap();
        playback.claim.map(|claim| self.replay.settle(claim, true));
        let response = playback.response;
        (self.body, self.ending) = (Some(response.body.bytes.to_vec()), response.ending);
        let headers = response.headers.iter().map(|(name, value)| (name.into(), value.into()));
        Ok(Head { status: response.status, headers: headers.collect() })
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Ending> {
        self.body.take().ok_or(self.ending)
    }

    async fn wait(&mut self, delay: Duration) {
        self.now += delay;
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}

async fn play(scenario: &Scenario, tape: &Tape, faults: Vec<Fault>) -> (Replay, Exit) {
    let catalog = Some(&*Box::leak(Box::new(scenario.catalog())));
    let options = Options { faults, catalog, ..Options::default() };
    let mut replay = Replay::new(vec![tape.clone()], options, &Surroundings::default()).unwrap();
    let (now, ending) = (SystemTime::UNIX_EPOCH, Ending::Complete);
    let engine = Engine { replay: &mut replay, now, body: None, ending };
    let turns = msgtape_driver::run(scenario, engine, |_| {}).await;
    let has_finished = turns.is_ok_and(|turns| turns.iter().all(Result::is_ok));
    (replay, if has_finished { Exit::Success } else { Exit::Failure })
}

#[tokio::test]
async fn the_reference_client_passes() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    let below =
        |folder: &Path| folder.read_dir().into_iter().flatten().map(|it| it.unwrap().path());
    let (mut swept, mut outcomes, mut failures) = (0, Vec::new(), String::new());
    for folder in below(&fixtures).flat_map(|group| below(&group)).filter(|it| Tape::exists(it)) {
        let scenario = std::fs::read_to_string(folder.join("scenario.toml")).unwrap();
        let (scenario, tape) = (Scenario::parse(&scenario).unwrap(), Tape::open(&folder).unwrap());
        let (mut unharmed, exit) = play(&scenario, &tape, Vec::new()).await;
        if exit != Exit::Success {
            continue;
        }
        assert!(unharmed.verdict().is_ok(), "{}", unharmed.verdict());
        let settings = Settings { all: true, ..Settings::default() };
        let mut sweep = Sweep::new(unharmed.survey(), settings).unwrap();
        while let Some((nth, fault)) = sweep.next_fault() {
            let (mut replay, exit) = play(&scenario, &tape, vec![fault.clone()]).await;
            sweep.add(nth, replay.trial(exit, ""));
        }
        // It gives a broken stream up, and its user's next turn may then be off the tape.
        let is_due = |fault: String| fault.contains("status") || fault.contains("advisor-error");
        let mut due = sweep.entries().filter(|it| is_due(it.fault.to_string()));
        let has_retries_left = !folder.ends_with("recovery/rate-limit");
        if !sweep.is_ok()
            || due.any(|it| has_retries_left && it.trial.outcome != Outcome::Recovered)
        {
            let report = sweep.plain_report("FAULT");
            failures += &format!("{}\n{report}\n\n", folder.display());
        }
        outcomes.extend(sweep.entries().map(|entry| entry.trial.outcome));
        swept += 1;
    }
    let recovered = outcomes.iter().filter(|it| **it == Outcome::Recovered).count();
    println!("{swept} fixtures, {} runs, {recovered} recovered", outcomes.len());
    assert!(failures.is_empty(), "{failures}");
    assert!(swept >= 45);
}
