//! One tape in one run: its rules, the values that the run has bound, and what was compared.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use msgtape_protocol::canonical::Policy;
use msgtape_protocol::json;
use msgtape_protocol::outline::{IdMap, Outline, Part};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Error, Manifest, Tape};

use super::part::{Comparer, Depth, PartFit};
use super::{Fit, Pair, Shapes, field_pairs, message_pairs};
use crate::script::Scripted;
use crate::varies::{Bindings, Census, Context, Kind, Leeway};
use crate::{Options, Surroundings};

#[derive(Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Whether it is a response file alone.
    pub is_bare: bool,
    pub script: Option<Scripted>,
    pub leeway: Leeway,
    pub bindings: Bindings,
    pub census: Census,
    ignore: Vec<String>,
    /// The pairs of parts that fit, and whether a request was served with them.
    compared: IdMap<(Arc<PartFit>, bool)>,
    /// The pairs that drift, for the current request only: new bindings may explain them later.
    drifting: IdMap<Arc<PartFit>>,
    /// The pairs of message lists that were served without drift.
    settled: IdMap<()>,
    /// Whether pairs of parts, and of lists, are equal JSON.
    exact: IdMap<bool>,
}

impl Source {
    pub fn new(
        tape: Tape,
        is_bare: bool,
        options: &Options,
        surroundings: &Surroundings,
    ) -> Result<Self, Error> {
        let Tape { path, manifest, script, .. } = tape;
        let script = script.map(|script| Scripted::new(script, &options.facts)).transpose();
        let script = script.map_err(|mistake| Error::invalid(&path, mistake))?;
        let rules = options.rules.after(&manifest);
        let vars = rules.check().and_then(|()| rules.compiled_vars());
        let vars = vars.map_err(|cause| Error::invalid(&path, cause))?;
        let redactor = Redactor::new(&rules.redact, surroundings.variable.unwrap_or(|_| None));
        let redactor = redactor.map_err(|error| Error::invalid(&path, error))?;
        let leeway = Leeway::new(
            &manifest,
            &options.facts,
            vars,
            (redactor, &rules.redact),
            &surroundings.started,
        );
        Ok(Self {
            bindings: Bindings::new(&leeway),
            path,
            manifest,
            is_bare,
            script,
            leeway,
            census: Census::default(),
            ignore: rules.ignore,
            compared: IdMap::default(),
            drifting: IdMap::default(),
            settled: IdMap::default(),
            exact: IdMap::default(),
        })
    }

    /// Whether its rules let a request have any number of messages.
    pub fn ignores_messages(&self) -> bool {
        self.ignore.iter().any(|pointer| {
            pointer.matches('/').count() <= 2
                && (pointer.starts_with("/messages") || pointer.starts_with("/*"))
        })
    }

    /// Call it before each request.
    pub fn forget_drift(&mut self) {
        self.drifting.clear();
    }

    /// Forgets which values stand for which, as when the client is run anew.
    pub fn start_over(&mut self) {
        self.bindings.start_over(&self.leeway);
        self.census.start_over();
        self.compared.clear();
        self.settled.clear();
    }

    /// The pairs of two requests that are not settled. Messages come first, newest first, since
    /// that is where two requests most likely differ.
    pub fn pairs<'a>(
        &self,
        old: &'a Outline,
        new: &'a Outline,
        shapes: &mut Shapes,
    ) -> Vec<Pair<'a>> {
        let mut pairs = message_pairs((&old.messages, &new.messages), shapes, |id| {
            self.settled.contains_key(&id)
        });
        pairs.reverse();
        pairs.extend(field_pairs(old, new));
        pairs
    }

    /// How the pairs compare, less those that were served without drift. It is `None` if one drifts
    /// and `depth` does not allow that.
    pub fn compare(
        &mut self,
        pairs: &[Pair<'_>],
        depth: Depth,
        now: Timestamp,
    ) -> Option<Vec<Arc<PartFit>>> {
        let mut parts = Vec::new();
        for pair in pairs {
            let (part, was_served) = self.compare_one(pair, depth, now)?;
            if depth == Depth::UntilDrift && !part.drift.is_empty() {
                return None;
            }
            parts.extend((!was_served || !part.drift.is_empty()).then_some(part));
        }
        Some(parts)
    }

    pub fn compare_one(
        &mut self,
        pair: &Pair<'_>,
        depth: Depth,
        now: Timestamp,
    ) -> Option<(Arc<PartFit>, bool)> {
        let id = pair.id();
        let known = self.compared.get(&id).cloned();
        if let Some(known) = known.or_else(|| Some((self.drifting.get(&id)?.clone(), false))) {
            return Some(known);
        }
        let part = Arc::new(self.comparer(Policy::SAME, now).compare(pair, depth)?);
        match part.drift.is_empty() {
            true => drop(self.compared.insert(id, (part.clone(), false))),
            false => drop(self.drifting.insert(id, part.clone())),
        }
        Some((part, false))
    }

    /// Whether two requests are equal JSON, once placeholders are filled in.
    pub fn is_exact(
        &mut self,
        old: &Outline,
        new: &Outline,
        shapes: &mut Shapes,
        now: Timestamp,
    ) -> bool {
        if old.messages.len() != new.messages.len()
            || !field_pairs(old, new).all(|it| self.is_equal(&it, now))
        {
            return false;
        }
        let is_known = |id| self.exact.get(&id) == Some(&true);
        let pairs = message_pairs((&old.messages, &new.messages), shapes, is_known);
        let is_exact = pairs.iter().rev().all(|pair| self.is_equal(pair, now));
        let lists = old.messages.starts().zip(new.messages.starts()).take(pairs.len());
        self.exact
            .extend(lists.filter(|_| is_exact).map(|(old, new)| (old.id().then(new.id()), true)));
        is_exact
    }

    /// Why the renamings of these parts cannot hold in this run, if they cannot.
    pub fn conflict(&mut self, parts: &[Arc<PartFit>]) -> Option<String> {
        if let Some(renaming) =
            self.bindings.conflict(parts.iter().flat_map(|part| &part.renamings))
        {
            return Some(format!(
                "{} cannot stand for {}: one of them is paired with another value",
                renaming.new, renaming.old
            ));
        }
        let counted = Vec::from_iter(
            parts.iter().filter_map(|part| Some((part.counted.as_ref()?, &part.renamings[..]))),
        );
        let value = self.census.conflict(&self.leeway, &counted)?;
        Some(format!("{value} is as recorded in one place, and not in another"))
    }

    /// Makes a fit's renamings hold for the rest of the run, and gives the parts that are new.
    pub fn commit(&mut self, fit: &Fit, (old, new): (&Outline, &Outline)) -> Vec<Arc<PartFit>> {
        let mut fresh = Vec::new();
        for part in &fit.parts {
            if self
                .compared
                .insert(part.pair, (part.clone(), true))
                .is_some_and(|(_, was_served)| was_served)
            {
                continue;
            }
            part.renamings.iter().for_each(|renaming| self.bindings.learn(renaming));
            part.counted.iter().for_each(|live| self.census.note(live, &part.renamings));
            fresh.push(part.clone());
        }
        self.bindings.note_moved(new);
        if fit.is_in_step && fit.drift().all(|change| !change.pointer.starts_with("/messages/")) {
            let mut lists = old.messages.starts().zip(new.messages.starts());
            lists.all(|(old, new)| self.settled.insert(old.id().then(new.id()), ()).is_none());
        }
        fresh
    }

    pub fn comparer(&self, policy: Policy, now: Timestamp) -> Comparer<'_> {
        let context = Context {
            leeway: &self.leeway,
            bindings: &self.bindings,
            now,
            uses_vars: true,
            is_tool_result: false,
        };
        Comparer {
            context,
            policy,
            ignore: if policy == Policy::EXACT { &[] } else { &self.ignore },
        }
    }

    fn is_equal(&mut self, pair: &Pair<'_>, now: Timestamp) -> bool {
        if pair.old.map(|it| it.id()) == pair.new.map(|it| it.id()) {
            return true;
        }
        if let Some(&known) = self.exact.get(&pair.id()) {
            return known;
        }
        let part = self.comparer(Policy::EXACT, now).compare(pair, Depth::UntilDrift);
        let is_placeholder = |kind: &Kind| matches!(kind, Kind::Secret | Kind::Unchanged);
        let is_equal = part
            .is_some_and(|part| part.renamings.iter().all(|it| is_placeholder(&it.kind)))
            && pair.old.map(numbers) == pair.new.map(numbers);
        self.exact.insert(pair.id(), is_equal);
        is_equal
    }
}

/// The numbers of a part as they are spelled. The API may refuse `1.0` where it took `1`.
fn numbers(part: &Part) -> Vec<String> {
    let document = part.document();
    let numbers = document.root().walk().filter(|value| value.kind() == json::Kind::Number);
    let mut numbers = Vec::from_iter(numbers.map(|number| number.raw().to_owned()));
    numbers.sort_unstable();
    numbers
}
