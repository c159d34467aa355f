//! The settings that would make a request match. Each is tried before it is named.

use jiff::Timestamp;
use msgtape_protocol::align::{Change, changed_words};
use msgtape_protocol::canonical::{Policy, Value};
use msgtape_protocol::outline::IdMap;
use regex::Regex;

use crate::call::Call;
use crate::matching::{Choice, Depth, Fit, Shapes};
use crate::varies::is_near_date;
use crate::{Match, Remedy, Replay};

/// More pointers than this are no narrow remedy.
const MOST_POINTERS: usize = 3;

/// A var's pattern starts with this many bytes, at most, of the text before its number.
const LEAD: usize = 24;

impl Replay {
    pub(super) fn advice(&mut self, live: &Call, nearest: &Fit, now: Timestamp) -> String {
        if nearest.drift().next().is_none() {
            return format!(
                "\nIt means the same, so {} serves it.",
                self.word(&Remedy::MatchContent)
            );
        }
        let steps = if self.options.matching < Match::Conversation {
            self.shelf.same_step(live, &self.ledger, now)
        } else {
            Vec::new()
        };
        let mut text = match self.shelf.choose(&steps, live, &self.ledger, now) {
            Choice::One(_) if self.incidents.is_empty() => format!(
                "\nIf the change is meant, use {} to accept it, which needs no key.",
                self.word(&Remedy::Update)
            ),
            _ => format!("\n{}", self.record_again(nearest.slot)),
        };
        let source = self.shelf.source_of(nearest.slot);
        let is_drifting = |name: &str| {
            nearest
                .drift()
                .any(|it| it.old.as_ref().is_some_and(|old| old.to_string().contains(name)))
        };
        let unset = source
            .leeway
            .facts
            .iter()
            .filter(|fact| fact.now.is_none() && fact.then.has_placeholder());
        for fact in unset.filter(|fact| is_drifting(&fact.in_recording)) {
            let remedy = self.word(&Remedy::Set(fact.name.clone()));
            text += &format!(
                "\nThe tape has the fact {}, which this run lacks; {remedy} gives it.",
                fact.name
            );
        }
        let remedies =
            self.var_for(live, nearest, now).or_else(|| self.pointers_for(live, nearest, now));
        if let Some(remedies) = remedies {
            let remedies = Vec::from_iter(remedies.iter().map(|remedy| self.word(remedy)));
            text += &format!(
                "\nIf it varies between runs, {} makes this request match.",
                remedies.join(" ")
            );
        }
        text
    }

    /// A var for a number that changed inside a text.
    fn var_for(&mut self, live: &Call, nearest: &Fit, now: Timestamp) -> Option<Vec<Remedy>> {
        let Change { old: Some(Value::Text(old)), new: Some(Value::Text(new)), .. } =
            nearest.drift().next()?
        else {
            return None;
        };
        let first = changed_words(old, new).into_iter().next()?;
        let is_number =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let before = &old[..first.old.start];
        let word = before.trim_end_matches(|it: char| !it.is_alphabetic() && it != '\n');
        let lead = &before[word.trim_end_matches(char::is_alphabetic).len()..];
        if !is_number(&old[first.old])
            || !is_number(&new[first.new.clone()])
            || is_near_date(new, first.new)
            || !(2..=LEAD).contains(&lead.len())
        {
            return None;
        }
        let (name, pattern) = ("NUMBER".to_owned(), format!(r"{}\d+", regex::escape(lead)));
        let tape = self.shelf.stored[nearest.slot].source;
        self.shelf.sources[tape].leeway.vars.push((name.clone(), Regex::new(&pattern).ok()?));
        let would_match = self.would_match(live, nearest, &[], now);
        self.shelf.sources[tape].leeway.vars.pop();
        would_match.then(|| vec![Remedy::Var { name, pattern }])
    }

    /// Pointers to settings that changed. What the model reads is never narrow enough to ignore.
    fn pointers_for(&self, live: &Call, nearest: &Fit, now: Timestamp) -> Option<Vec<Remedy>> {
        let pointers = Vec::from_iter(nearest.drift().map(|change| change.pointer.clone()));
        let is_setting = |pointer: &String| {
            !pointer.is_empty()
                && !["/messages", "/system"].iter().any(|it| pointer.starts_with(it))
        };
        (pointers.len() <= MOST_POINTERS
            && pointers.iter().all(is_setting)
            && self.would_match(live, nearest, &pointers, now))
        .then(|| pointers.into_iter().map(Remedy::Ignore).collect())
    }

    fn would_match(&self, live: &Call, nearest: &Fit, more: &[String], now: Timestamp) -> bool {
        let source = self.shelf.source_of(nearest.slot);
        let mut comparer = source.comparer(Policy::SAME, now);
        let ignore = [comparer.ignore, more].concat();
        comparer.ignore = &ignore;
        let drifting = IdMap::<()>::from_iter(
            nearest.parts.iter().filter(|it| !it.drift.is_empty()).map(|it| (it.pair, ())),
        );
        let mut pairs = source.pairs(
            &self.shelf.stored[nearest.slot].call.outline,
            &live.outline,
            &mut Shapes::default(),
        );
        pairs.retain(|pair| drifting.contains_key(&pair.id()));
        let parts = Option::<Vec<_>>::from_iter(
            pairs.iter().map(|pair| comparer.compare(pair, Depth::UntilDrift)),
        );
        self.ledger.can_serve(nearest.slot)
            && nearest.conflict.is_none()
            && parts.is_some_and(|parts| {
                source.bindings.conflict(parts.iter().flat_map(|it| &it.renamings)).is_none()
            })
    }
}
