//! Reports each defect once, and keeps quiet about its consequences.

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use crate::{Defect, DefectKind, Listener, Place};

#[derive(Debug, Default)]
pub(super) struct Defects {
    reported: HashSet<(Discriminant<DefectKind>, Option<u64>)>,
    broken: bool,
    lost_an_event: bool,
}

impl Defects {
    #[cold]
    pub fn report(
        &mut self,
        kind: DefectKind,
        at: Place,
        earlier: Option<Place>,
        listener: &mut impl Listener,
    ) {
        self.broken |= kind.breaks_message();
        let is_consequence = self.lost_an_event && follows_from_a_lost_event(&kind);
        if !is_consequence && self.reported.insert((discriminant(&kind), kind.block())) {
            listener.defect(&Defect { kind, at, earlier });
        }
    }

    /// Reports an event that had to be skipped.
    pub fn lose_event(&mut self, kind: DefectKind, at: Place, listener: &mut impl Listener) {
        self.report(kind, at, None, listener);
        self.lost_an_event = true;
    }

    pub fn broke_the_message(&self) -> bool {
        self.broken
    }
}

fn follows_from_a_lost_event(kind: &DefectKind) -> bool {
    use DefectKind::*;
    matches!(
        kind,
        MissingMessageStart
            | MissingMessageDelta
            | UnexpectedIndex { .. }
            | BlockNotStarted(_)
            | OverlappingBlocks(_)
            | UnclosedBlock(_)
            | InvalidToolInput { .. }
            | Truncated
    )
}
