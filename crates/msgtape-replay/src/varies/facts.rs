//! Facts that filling in a tape's placeholders does not settle.

use super::Kind;
use super::leeway::FactPair;
use super::site::{Found, Reading, Site, Start};

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let facts = &site.texts.context.leeway.facts;
    let found = facts.iter().filter_map(|fact| {
        site.find(fact.in_recording.len(), |start| {
            start.old.starts_with(&fact.in_recording).then(|| read(fact, facts, start))?
        })
    });
    found.max_by_key(|found| found.old.len())
}

fn read(fact: &FactPair, facts: &[FactPair], Start { new, .. }: Start<'_>) -> Option<Reading> {
    // Two facts that were equal, such as the working folder and the repository, share a placeholder.
    let twins = facts.iter().filter(|other| other.then == fact.then);
    let values = twins.filter_map(|twin| twin.now.as_deref());
    let moved = values.filter(|&value| value != fact.in_recording && new.starts_with(value));
    let moved = moved.map(|value| (Kind::Fact, value.len()));
    let unchanged = fact.then.starts(new).map(|length| (Kind::Unchanged, length));
    let unchanged = unchanged.filter(|_| fact.then.has_placeholder());
    let (kind, length) = moved.chain(unchanged).max_by_key(|(_, length)| *length)?;
    Some((kind, fact.in_recording.len(), length))
}
