//! The known-failures file.

use crate::{Case, CaseResult, Status, Suite};

/// Cases that are expected to go wrong: an id a line, with `#` before a comment.
#[derive(Debug, Clone, Default)]
pub struct KnownFailures {
    ids: Vec<String>,
    /// The entries that name no case, each with its line.
    unknown: Vec<(usize, String)>,
}

impl KnownFailures {
    /// Reads the entries for a suite. Those of the other suites are left alone, so that one file
    /// can serve them all.
    pub fn parse(text: &str, cases: &[Case]) -> Self {
        let suite = cases.first().and_then(|case| case.id.split('/').next()).unwrap_or_default();
        let mut known = Self::default();
        for (line, entry) in Self::entries(text) {
            let first = entry.split('/').next().unwrap_or_default();
            let is_for_another =
                first != suite && Suite::ALL.iter().any(|other| other.name() == first);
            let names = |case: &&Case| case.id == entry || case.id == format!("{suite}/{entry}");
            match cases.iter().find(names) {
                Some(case) => known.ids.push(case.id.clone()),
                None if is_for_another => {}
                None => known.unknown.push((line, entry.into())),
            }
        }
        known
    }

    /// The entries of a file, each with its line.
    pub fn entries(text: &str) -> impl Iterator<Item = (usize, &str)> {
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let entries = lines.map(|line| line.split('#').next().unwrap_or_default().trim());
        (1..).zip(entries).filter(|(_, entry)| !entry.is_empty())
    }

    /// A stale result for each entry that names no case.
    pub fn unknown(&self) -> impl Iterator<Item = CaseResult> {
        self.unknown.iter().map(|(line, entry)| CaseResult {
            status: Status::Stale,
            reason: Some(format!("line {line} of the known failures names no case")),
            ..CaseResult::named(entry, "An entry of the known failures")
        })
    }

    /// Turns a listed failure into [`Status::Known`], and a listed pass into [`Status::Stale`].
    pub fn apply(&self, result: &mut CaseResult) {
        match result.status {
            _ if !self.ids.contains(&result.id) => {}
            Status::Failed | Status::Advisory => result.status = Status::Known,
            Status::Passed => {
                result.status = Status::Stale;
                result.reason = Some("it passes now: take it out of the known failures".into());
            }
            _ => {}
        }
    }
}
