//! Decides which recorded request a live one is.
//!
//! Two requests are compared part by part, and each pair of parts only once in a run. Every
//! difference is the same by [`canonical`](msgtape_protocol::canonical), or
//! [varies](crate::varies), or is drift.

mod choice;
mod index;
mod pairs;
mod part;
mod shapes;
mod shortlist;
mod source;
mod step;

use std::sync::Arc;

use msgtape_protocol::align::Change;

pub(crate) use choice::Choice;
pub(crate) use index::Index;
pub(crate) use pairs::{Pair, Place, field_pairs, message_pairs};
pub(crate) use part::{Depth, PartFit};
pub(crate) use shapes::Shapes;
pub(crate) use shortlist::Peers;
pub(crate) use source::Source;
pub(crate) use step::Distance;

use crate::shelf::Slot;
use crate::varies::Renaming;

/// Up to this many requests are simply tried one by one.
const FEW: usize = 8;

/// How a live request compares with a recorded one.
#[derive(Debug, Clone)]
pub(crate) struct Fit {
    pub slot: Slot,
    /// Those that no request has been served with yet, and those that drift.
    pub parts: Vec<Arc<PartFit>>,
    /// Whether each message was compared with the one at the same place.
    pub is_in_step: bool,
    /// Whether the JSON and the betas are equal.
    pub is_exact: bool,
    /// Why its renamings cannot all hold, if they cannot.
    pub conflict: Option<String>,
}

impl Fit {
    /// The fit of an exchange that has no request to compare.
    pub fn blind(slot: Slot) -> Self {
        Self { slot, parts: Vec::new(), is_in_step: false, is_exact: false, conflict: None }
    }

    pub fn renamings(&self) -> impl Iterator<Item = &Renaming> {
        self.parts.iter().flat_map(|part| &part.renamings)
    }

    pub fn drift(&self) -> impl Iterator<Item = &Change> {
        self.parts.iter().flat_map(|part| &part.drift)
    }
}
