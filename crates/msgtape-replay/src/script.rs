//! Serves the steps of scripts. A step that is served becomes a slot, so that faults, recovery and
//! the rules treat it as they treat a recorded exchange.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use msgtape_protocol::json::Object;
use msgtape_protocol::script::{Asked, Choice, Player, ScriptError, Serving};
use msgtape_protocol::{Endpoint, Response, Script};
use msgtape_tape::Error;
use msgtape_tape::facts::{Facts, fill};

use crate::call::Call;
use crate::fault::Trap;
use crate::matching::Source;
use crate::shelf::{Slot, Stored};
use crate::{Fault, Loss, Playback, Problem, ProblemKind, Replay, Verdict};

/// One script in one run.
#[derive(Debug, Default)]
pub(crate) struct Scripted {
    player: Player,
    /// By step, the faults of those that have not been served yet.
    faults: HashMap<usize, Fault>,
    /// The replies that are on their way.
    in_flight: HashMap<Slot, Serving>,
    /// Those of them that a fault has stalled, so that their clients are likely to hang up.
    stalled: HashSet<Slot>,
    /// The slot of each reply that broke, oldest first, with its step.
    broken: Vec<(usize, Slot)>,
}

impl Scripted {
    pub fn new(script: Script, facts: &Facts) -> Result<Self, ScriptError> {
        let mut scripted = Self::default();
        scripted.add(script, facts).map(|()| scripted)
    }

    /// Adds steps at the end, with this run's facts in them. A mistake adds none.
    fn add(&mut self, script: Script, facts: &Facts) -> Result<(), ScriptError> {
        let mut faults = Vec::new();
        for (step, at) in script.steps().iter().zip(self.player.steps().len()..) {
            faults.extend(step.parse_fault::<Fault>()?.map(|fault| (at, fault.only_on(at + 1))));
        }
        self.faults.extend(faults);
        let filled = |text: &str| fill(text, |name| facts.get(name)).unwrap_or_else(|| text.into());
        self.player.add(script.filled(filled));
        Ok(())
    }

    fn give_back(&mut self, slot: Slot, serving: Serving, lost: Option<Loss>) {
        self.broken.push((serving.step(), slot));
        match lost {
            Some(Loss::Reply | Loss::Content) => self.player.give_back(serving),
            _ => self.player.give_back(serving.good_enough()),
        }
    }
}

impl Source {
    /// Such as `step 2 (line 7) of weather.yaml`.
    pub fn step_name(&self, step: usize) -> String {
        let name = self.script.as_ref().map(|script| script.player.name(step));
        format!("{} of {}", name.unwrap_or_default(), self.script_name())
    }

    fn script_name(&self) -> String {
        let path = self.path.display().to_string();
        if path.is_empty() { "the script".into() } else { path }
    }
}

impl Replay {
    /// Adds steps to the last script of the run, with `facts` filled in.
    pub fn add_steps(&mut self, script: Script, facts: &Facts) -> Result<(), Error> {
        let mut sources = self.shelf.sources.iter_mut();
        let last = sources.rfind(|source| source.script.is_some());
        let Some((path, Some(scripted))) = last.map(|it| (&it.path, it.script.as_mut())) else {
            let cause = "steps cannot be added to a run that did not start from a script";
            return Err(Error::invalid(self.verdict.tape.as_ref(), cause));
        };
        scripted.add(script, facts).map_err(|mistake| Error::invalid(path, mistake))
    }

    /// The answer of the first script that has one.
    pub(crate) fn follow_script(&mut self, live: &Call, now: Timestamp) -> Option<Playback> {
        self.scripts().next()?;
        match live.endpoint() {
            Endpoint::CountTokens => Some(self.count_tokens(live)),
            _ => {
                let (source, choice) = self.choose_step(live)?;
                Some(self.serve_step(source, choice, live, now))
            }
        }
    }

    /// Whether this may be the retry of a client that has hung up, which the run has yet to learn.
    pub(crate) fn may_retry_a_step(&self, live: &Call) -> bool {
        self.scripts().any(|(_, script)| {
            !script.stalled.is_empty()
                || (!script.in_flight.is_empty() && self.choose_step(live).is_none())
        })
    }

    /// Lets a step answer again if its client hung up.
    pub(crate) fn settle_step(&mut self, slot: Slot, is_kept: bool, lost: Option<Loss>) {
        let source = self.shelf.stored[slot].source;
        let Some(script) = &mut self.shelf.sources[source].script else { return };
        script.stalled.remove(&slot);
        if let Some(serving) = script.in_flight.remove(&slot).filter(|_| !is_kept) {
            script.give_back(slot, serving, lost);
        }
    }

    /// Adds to the tapes' cause of a miss why each script has no answer either.
    pub(crate) fn with_script_causes(&self, live: &Call, of_tapes: String) -> String {
        let has_tapes = self.scripts().count() < self.shelf.sources.len();
        let of_scripts = self.scripts().map(|(source, script)| {
            let why = match script.player.choose(&live.outline) {
                Err(why) if live.endpoint() == Endpoint::Messages => why.to_string(),
                _ => "a script answers only messages and token counts".into(),
            };
            format!("got no reply from {}: {why}", self.shelf.sources[source].script_name())
        });
        let causes = has_tapes.then_some(of_tapes).into_iter().chain(of_scripts);
        Vec::from_iter(causes).join("\nIt ")
    }

    /// Lists the steps that are left as unused. A plain one fails the run.
    pub(crate) fn report_unserved(&self, verdict: &mut Verdict) {
        // As with a tape, a client may give up over a fault that the script does not know of.
        let has_excuse = self.traps[..self.options.faults.len()].iter().any(Trap::has_harmed);
        for (source, Scripted { player, .. }) in self.scripts() {
            let source = &self.shelf.sources[source];
            let left = player.unserved().chain(player.unmet());
            verdict.unused.extend(left.map(|step| source.step_name(step)));
        }
        if let Some(message) = self.unasked_step().filter(|_| verdict.is_ok() && !has_excuse) {
            verdict.problems.push(Problem::new(ProblemKind::Unfinished, &message));
        }
    }

    /// Names the first plain step that is left.
    pub(crate) fn unasked_step(&self) -> Option<String> {
        self.scripts().find_map(|(source, script)| {
            let next = self.shelf.sources[source].step_name(script.player.unserved().next()?);
            Some(format!("the client never asked for {next}"))
        })
    }

    fn scripts(&self) -> impl Iterator<Item = (usize, &Scripted)> {
        let sources = self.shelf.sources.iter().enumerate();
        sources.filter_map(|(nth, source)| Some((nth, source.script.as_ref()?)))
    }

    fn script(&mut self, source: usize) -> &mut Scripted {
        self.shelf.sources[source].script.as_mut().expect("the step was chosen from this script")
    }

    fn choose_step(&self, live: &Call) -> Option<(usize, Choice)> {
        let mut scripts = self.scripts().filter(|_| live.endpoint() == Endpoint::Messages);
        scripts.find_map(|(nth, script)| Some((nth, script.player.choose(&live.outline).ok()?)))
    }

    fn serve_step(
        &mut self,
        source: usize,
        choice: Choice,
        live: &Call,
        now: Timestamp,
    ) -> Playback {
        // The length keeps these ids apart from those of an earlier run that the history holds.
        let seed = (live.outline.messages.len() as u64) << 32 | self.verdict.served as u64;
        let script = self.script(source);
        let (response, mut serving) = script.player.serve(choice, &live.outline, seed);
        let fault = script.faults.remove(&choice.step);
        let retried = script.broken.iter().position(|it| choice.is_retry && it.0 == choice.step);
        let retried = retried.map(|at| script.broken.remove(at).1);
        self.traps.extend(fault.map(Trap::new));

        let recovered = retried.and_then(|slot| Some((slot, self.recover(live, Some(slot), now)?)));
        let (slot, playback) = match recovered {
            Some((slot, playback)) => {
                // Recovery has drawn fresh ids, and may have left out calls that were answered.
                let sent = match playback.claim {
                    Some(_) => playback.response.clone(),
                    None => self.reply(live, slot, None),
                };
                self.script(source).player.amend(&mut serving, &sent.reply().message);
                (slot, playback)
            }
            None => {
                let slot = retried.unwrap_or_else(|| self.new_slot(source, choice.step, live));
                self.note_reaction(live, slot, now);
                let stored = &mut self.shelf.stored[slot];
                (stored.call, stored.response) = (live.clone(), Some(Arc::new(response)));
                (slot, self.play(live, slot, None, now))
            }
        };
        let lost = self.incidents.last().map(|incident| incident.recovery.lost);
        let script = self.script(source);
        if playback.claim.is_some() {
            script.in_flight.insert(slot, serving);
            script.stalled.extend(playback.stalls.first().map(|_| slot));
        } else {
            script.give_back(slot, serving, lost);
        }
        playback
    }

    /// It is on no route, since only the player chooses it.
    fn new_slot(&mut self, source: usize, step: usize, live: &Call) -> Slot {
        let (number, call) = (step + 1, live.clone());
        self.shelf.stored.push(Stored {
            twins: Default::default(),
            source,
            number,
            call,
            response: None,
            was_unanswered: false,
        });
        self.ledger.add()
    }

    fn count_tokens(&mut self, live: &Call) -> Playback {
        self.verdict.requests += 1;
        self.verdict.served += 1;
        let count = Object::default().with("input_tokens", Asked::of(&live.outline).input_tokens);
        Playback::of(Response::json(200, count.to_string()))
    }
}
