//! The state of one run.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use msgtape_protocol::outline::{IdMap, Outline};
use msgtape_protocol::{Catalog, Response};
use msgtape_rules::Conversation;
use msgtape_tape::{Error, Tape};

use crate::fault::Trap;
use crate::ledger::Ledger;
use crate::recovery::Incident;
use crate::shelf::{Shelf, Slot};
use crate::{Options, Problem, ProblemKind, Surroundings, Verdict};

/// One replay of some tapes, with its own cursors, faults and verdict.
#[derive(Debug)]
pub struct Replay {
    pub(crate) options: Options,
    pub(crate) surroundings: Surroundings,
    pub(crate) shelf: Shelf,
    pub(crate) ledger: Ledger,
    pub(crate) traps: Vec<Trap>,
    /// What was served, by which the rules judge later requests.
    pub(crate) conversation: Conversation<'static>,
    /// Each time that a fault broke a reply.
    pub(crate) incidents: Vec<Incident>,
    /// By the number of its exchange, each reply as it was first served, before any fault.
    pub(crate) first_replies: BTreeMap<usize, (Slot, Arc<Response>)>,
    /// The live request of each exchange that was served in spite of drift.
    pub(crate) drifted: Vec<(Slot, Outline)>,
    /// The secrets that were known when those requests came.
    pub(crate) keys: HashSet<String>,
    /// The exchanges that went to a request only because they were next.
    pub(crate) given_in_order: HashSet<Slot>,
    /// The exchanges that misses were nearest to.
    pub(crate) missed: HashSet<Slot>,
    /// The changes that misses have shown.
    pub(crate) shown: IdMap<()>,
    /// How many misses only repeated an earlier one.
    pub(crate) repeated_misses: usize,
    pub(crate) verdict: Verdict,
}

impl Replay {
    /// Fails if a var, a pointer or a redaction pattern cannot be used.
    pub fn new(
        tapes: Vec<Tape>,
        mut options: Options,
        surroundings: &Surroundings,
    ) -> Result<Self, Error> {
        let tape = match &tapes[..] {
            [tape] if tape.path.as_os_str().is_empty() => {
                if tape.script.is_some() { "a script" } else { "a tape" }.into()
            }
            [tape] => tape.path.display().to_string(),
            tapes => format!("{} tapes", tapes.len()),
        };
        options.matching = options.matching_in_effect();
        let shelf = Shelf::new(tapes, &options, surroundings)?;
        let repeats =
            (0..shelf.stored.len()).map(|slot| options.repeat || shelf.source_of(slot).is_bare);
        let catalog = options.catalog.unwrap_or_else(Catalog::builtin);
        Ok(Self {
            ledger: Ledger::new(repeats),
            traps: options.faults.iter().cloned().map(Trap::new).collect(),
            conversation: Conversation::new(catalog).allowing(&options.allow),
            options,
            surroundings: surroundings.clone(),
            shelf,
            incidents: Vec::new(),
            first_replies: BTreeMap::new(),
            drifted: Vec::new(),
            keys: HashSet::new(),
            given_in_order: HashSet::new(),
            missed: HashSet::new(),
            shown: IdMap::default(),
            repeated_misses: 0,
            verdict: Verdict { tape, ..Verdict::default() },
        })
    }

    /// Fails the run for a request that the server turned away before it could be decided.
    pub fn turned_away(&mut self, cause: &str) {
        self.verdict.requests += 1;
        self.verdict.add_problem(Problem::new(ProblemKind::Refusal, cause));
    }

    /// How the run has gone so far. A response that is still on its way counts as served.
    pub fn verdict(&mut self) -> Verdict {
        let mut verdict = self.verdict.clone();
        if self.repeated_misses > 0 {
            let more = msgtape_protocol::text::count(self.repeated_misses, "more request");
            verdict.notes.insert(0, format!("{more} missed in the same way"));
        }
        if verdict.requests == 0 {
            verdict.problems.push(Problem::no_request());
        }
        for trap in &self.traps {
            let mut replies = self.first_replies.values();
            let was_whole = replies.len() > 0 && replies.all(|(_, reply)| !reply.is_stream);
            let why = match was_whole && trap.fault.needs_a_stream() {
                true => ": no reply was streamed, and only a stream has that place. Try @body",
                false => "",
            };
            let unfired = |how| {
                Problem::new(ProblemKind::UnfiredFault, &format!("{} {how}{why}", trap.fault))
            };
            verdict.problems.extend(trap.shortfall().map(unfired));
        }
        verdict.recovery =
            self.incidents.iter().map(|incident| incident.recovery.clone()).collect();
        self.report_unused(&mut verdict);
        verdict
    }
}
