//! Which of several exchanges that fit a request answers it. No answer may cross to another request.

use std::collections::BTreeSet;

use jiff::Timestamp;
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::Document;

use super::{Depth, Fit};
use crate::call::Call;
use crate::ledger::Ledger;
use crate::shelf::{Shelf, Slot};
use crate::varies::Kind;

#[derive(Debug)]
pub(crate) enum Choice {
    One(Fit),
    /// These two fit equally well, and their replies differ.
    Ambiguous(Slot, Slot),
    /// The request is this one, which has been served.
    Used(Slot),
    None,
}

impl Shelf {
    pub fn choose(&self, fits: &[Fit], live: &Call, ledger: &Ledger, now: Timestamp) -> Choice {
        let fits = Vec::from_iter(
            fits.iter().filter(|it| it.conflict.is_none() && self.status(it.slot).is_some()),
        );
        let mut best =
            Vec::from_iter(fits.iter().copied().filter(|fit| ledger.can_serve(fit.slot)));
        if fits.len() > 1 {
            self.narrow(&mut best, &fits, live, ledger, now);
        }
        let Some(slot) = ledger.choose(best.iter().map(|fit| fit.slot)) else {
            let used = fits.iter().rev().filter(|fit| !ledger.can_serve(fit.slot));
            return used
                .min_by_key(|fit| fit.renamings().count())
                .map_or(Choice::None, |fit| Choice::Used(fit.slot));
        };
        let chosen =
            best.iter().find(|fit| fit.slot == slot).expect("the ledger chooses among these");
        let is_rival = |other: &&&Fit| {
            ledger.can_serve(other.slot) && !other.renamings().eq(chosen.renamings())
        };
        match best.iter().filter(is_rival).find(|other| self.replies_differ(chosen, other)) {
            Some(other) => Choice::Ambiguous(slot, other.slot),
            None => Choice::One(Fit::clone(chosen)),
        }
    }

    fn narrow(
        &self,
        best: &mut Vec<&Fit>,
        all: &[&Fit],
        live: &Call,
        ledger: &Ledger,
        now: Timestamp,
    ) {
        // A value that is on the tape matches itself before any other. A date may have moved onto
        // one whose exchange is used up.
        let renamed = |fit: &'_ Fit, with_dates: bool| {
            let counted = fit.renamings().filter(|it| with_dates || it.kind != Kind::Date);
            BTreeSet::from_iter(counted.map(|it| it.new.clone()))
        };
        let fewest = |can_serve: bool| {
            let others = all.iter().filter(|other| ledger.can_serve(other.slot) == can_serve);
            others.map(|other| renamed(other, can_serve)).min_by_key(BTreeSet::len)
        };
        for (other, with_dates) in [(fewest(true), true), (fewest(false), false)] {
            let is_beaten = |ours: BTreeSet<_>| {
                other.as_ref().is_some_and(|it| it.len() < ours.len() && it.is_subset(&ours))
            };
            best.retain(|fit| !is_beaten(renamed(fit, with_dates)));
        }
        let recorded = |fit: &Fit| &self.stored[fit.slot].call;
        prefer(best, |fit| fit.is_exact);
        prefer(best, |fit| recorded(fit).other_betas(live).is_none());
        prefer(best, |fit| recorded(fit).is_stream() == live.is_stream());
        prefer(best, |fit| self.fits_without_vars(fit, live, now));
    }

    /// A var's pattern may be wider than what varies.
    fn fits_without_vars(&self, fit: &Fit, live: &Call, now: Timestamp) -> bool {
        if !fit.renamings().any(|it| matches!(it.kind, Kind::Var(_))) {
            return true;
        }
        let source = self.source_of(fit.slot);
        let mut comparer = source.comparer(Policy::SAME, now);
        comparer.context.uses_vars = false;
        let pairs = source.pairs(
            &self.stored[fit.slot].call.outline,
            &live.outline,
            &mut Default::default(),
        );
        pairs.iter().all(|pair| comparer.compare(pair, Depth::UntilDrift).is_some())
    }

    /// An error and the retry that followed it keep their order.
    fn replies_differ(&self, a: &Fit, b: &Fit) -> bool {
        [a, b].iter().all(|fit| self.status(fit.slot) == Some(200)) && self.gist(a) != self.gist(b)
    }

    /// What a reply would say in this run, less its ids and signatures.
    fn gist(&self, fit: &Fit) -> Option<Value> {
        let response = self.stored[fit.slot].response.as_ref()?;
        let content = response.reply().message.content;
        let json = match content.is_empty() {
            true => String::from_utf8_lossy(&response.body.bytes).into_owned(),
            false => msgtape_protocol::json::Field::array(content).to_string(),
        };
        let policy = Policy { fields: &["id", "signature", "tool_use_id"], ..Policy::SAME };
        let mut gist = Document::parse(&json).map_or(Value::Text(json.clone()), |it| {
            Value::of(it.root(), Position::Content, policy)
        });
        gist.change_text(&mut |text| {
            Some(
                fit.renamings()
                    .fold(text.into(), |text: String, it| text.replace(&it.old, &it.new)),
            )
        });
        Some(gist)
    }
}

/// Keeps only those that are `wanted`, if any is.
fn prefer(fits: &mut Vec<&Fit>, wanted: impl Fn(&Fit) -> bool) {
    if fits.len() > 1 && fits.iter().any(|fit| wanted(fit)) {
        fits.retain(|fit| wanted(fit));
    }
}
