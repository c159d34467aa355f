//! What a service says when it ends.

use std::path::PathBuf;

use super::prune::Unopened;
use crate::replay::Verdict;

/// Tapes named in one list that is only for information.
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
    pub(super) unopened: Unopened,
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
            let count = format!("runs closed by tests: {passed} passed, {failed} failed");
            parts.push((Tone::Routine, count));
            parts.extend(self.recordings.iter().map(|told| (Tone::Good, told.clone())));
        }
        let pruned =
            |tapes| (Tone::Good, listing("pruned, since no run opened them", tapes, usize::MAX));
        match &self.unopened {
            Unopened::Unknown => {}
            Unopened::Named(tapes) if tapes.is_empty() => {}
            Unopened::Named(tapes) => {
                let heading = "no run opened these tapes, which --prune removes";
                parts.push((Tone::Notable, listing(heading, tapes, LISTED)));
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
}

fn listing(heading: &str, tapes: &[PathBuf], most: usize) -> String {
    let mut lines = vec![format!("{heading}:")];
    lines.extend(tapes.iter().take(most).map(|tape| format!("  {}", tape.display())));
    lines.extend((tapes.len() > most).then(|| format!("  and {} more", tapes.len() - most)));
    lines.join("\n")
}
