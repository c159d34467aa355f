//! What a service says when it ends.

use std::cmp::Reverse;
use std::path::PathBuf;

use msgtape_protocol::align::Hunk;
use msgtape_protocol::text::{count, inert};

use super::prune::Unopened;
use crate::replay::{Options, Remedy, Verdict};

/// Items in one list that is only for information.
const LISTED: usize = 20;

/// How everything went, when a service ends.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// Of the run at the root, unless only the control API was used, and of runs left open or called late.
    pub verdicts: Vec<Verdict>,
    /// How many runs were closed with a good verdict.
    pub passed: usize,
    /// How many were closed with a bad one, which it was up to their tests to act on.
    pub failed: usize,
    /// What the recorder said of each tape that it wrote.
    pub(super) recordings: Vec<String>,
    /// Each distinct change that the closed runs passed with, and how many of them had it.
    pub(super) drift: Vec<(Hunk, usize)>,
    /// A tape for each time that an update changed it.
    pub(super) updated: Vec<PathBuf>,
    pub(super) unopened: Unopened,
    /// For the wording of advice.
    pub(super) options: Options,
}

/// The kind of news in a part of a [`Summary`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    /// A count, which tells nothing that the tests have not told.
    Routine,
    /// Something went well.
    Good,
    /// Something is worth a look.
    Notable,
    /// Something failed.
    Bad,
}

impl Summary {
    /// Whether every verdict that no test has seen is good, and every removal worked.
    pub fn is_ok(&self) -> bool {
        self.verdicts.iter().all(Verdict::is_ok) && !matches!(self.unopened, Unopened::Failed(..))
    }

    /// The text for a person, in parts of one or more lines.
    pub fn parts(&self) -> Vec<(Tone, String)> {
        let mut parts = Vec::new();
        for verdict in &self.verdicts {
            parts.push((if verdict.is_ok() { Tone::Good } else { Tone::Bad }, verdict.to_string()));
        }
        let Self { passed, failed, .. } = self;
        if passed + failed > 0 {
            let count =
                format!("runs of tests, not counting sweeps: {passed} passed, {failed} failed");
            parts.push((Tone::Routine, count));
            parts.extend(self.recordings.iter().map(|told| (Tone::Good, told.clone())));
        }
        parts.extend(self.changes());
        parts.extend(self.updates());
        let pruned =
            |tapes| (Tone::Good, listing("pruned, since no run opened them", tapes, usize::MAX));
        match &self.unopened {
            Unopened::Unknown => {}
            Unopened::Named(tapes) if tapes.is_empty() => {}
            Unopened::Named(tapes) => {
                let remedy = self.options.word(&Remedy::Prune);
                let heading = format!("no run opened these tapes, which {remedy} removes");
                parts.push((Tone::Notable, listing(&heading, tapes, LISTED)));
            }
            Unopened::Removed(tapes) if tapes.is_empty() => {
                parts.push((Tone::Good, "nothing to prune: every tape was opened".into()));
            }
            Unopened::Removed(tapes) => parts.push(pruned(tapes)),
            Unopened::Spared(reason) => {
                parts.push((Tone::Notable, format!("nothing was pruned: {reason}")));
            }
            Unopened::Failed(tapes, error) => {
                parts.extend((!tapes.is_empty()).then(|| pruned(tapes)));
                parts.push((Tone::Bad, format!("cannot prune {error}")));
            }
        }
        parts
    }

    pub(super) fn add_drift(&mut self, hunks: &[Hunk]) {
        for hunk in hunks {
            match self.drift.iter_mut().find(|(known, _)| known == hunk) {
                Some((_, runs)) => *runs += 1,
                None => self.drift.push((hunk.clone(), 1)),
            }
        }
    }

    /// The commonest first, and without those that a verdict shows.
    fn changes(&self) -> Vec<(Tone, String)> {
        let is_shown = |hunk| self.verdicts.iter().any(|verdict| verdict.drift.contains(hunk));
        let mut drift = Vec::from_iter(self.drift.iter().filter(|(hunk, _)| !is_shown(hunk)));
        drift.sort_by_key(|(hunk, runs)| (Reverse(*runs), &hunk.pointer));
        let told = |(hunk, runs): &&(Hunk, usize)| {
            let hunk = inert(&hunk.to_string()).replace('\n', "\n  ");
            format!("drift in {}: {hunk}", count(*runs, "run"))
        };
        let more = (drift.len() > LISTED)
            .then(|| format!("drift: and {}", count(drift.len() - LISTED, "more change")));
        drift.iter().take(LISTED).map(told).chain(more).map(|text| (Tone::Notable, text)).collect()
    }

    fn updates(&self) -> Vec<(Tone, String)> {
        let mut tapes = self.updated.clone();
        tapes.sort();
        let repeats = tapes.chunk_by(PartialEq::eq).filter_map(|same| same.get(1).cloned());
        let contested = Vec::from_iter(repeats);
        tapes.dedup();
        let mut parts = Vec::new();
        if !tapes.is_empty() {
            let (tapes_told, remedy) =
                (count(tapes.len(), "tape"), self.options.word(&Remedy::RerecordStale));
            let heading =
                format!("updated {tapes_told} and kept the replies, which {remedy} records again");
            parts.push((Tone::Good, listing(&heading, &tapes, LISTED)));
        }
        if !contested.is_empty() {
            let heading = "several runs changed these tapes, each in its own way, so some may \
                           need a tape of their own";
            parts.push((Tone::Notable, listing(heading, &contested, LISTED)));
        }
        parts
    }
}

fn listing(heading: &str, tapes: &[PathBuf], most: usize) -> String {
    let mut lines = vec![format!("{heading}:")];
    lines.extend(tapes.iter().take(most).map(|tape| format!("  {}", tape.display())));
    lines.extend((tapes.len() > most).then(|| format!("  and {} more", tapes.len() - most)));
    lines.join("\n")
}
