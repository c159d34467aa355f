//! The lifecycle of a response's blocks, kept by index because real servers overlap them.

use std::collections::BTreeMap;

use super::defects::Defects;
use super::open_block::OpenBlock;
use crate::json::Json;
use crate::sse::Frame;
use crate::{BlockEnd, BlockKind, BlockRef, DefectKind, Delta, Event, Listener, Place};

#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// In the order started.
    open: Vec<OpenBlock>,
    /// Where each block in `content` stopped.
    stopped: BTreeMap<u64, Place>,
    started: usize,
    withdrawn: usize,
    /// The latest index named by a start, or by an event for a block that had none.
    latest_index: Option<u64>,
    /// The wire index of each advisor call without a result, by id and ordinal.
    unanswered: BTreeMap<(String, usize), u64>,
    /// Held back until the stop reason shows whether it explains them.
    bad_inputs: Vec<(DefectKind, Place)>,
}

impl Blocks {
    pub fn current_type(&self) -> Option<&str> {
        self.open.last().map(|open| open.block.type_name())
    }

    pub fn current_start(&self) -> Option<Place> {
        self.open.last().map(|open| open.started_at)
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    pub fn start(
        &mut self,
        index: u64,
        payload: Json<'_>,
        at: Place,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        self.check_index(index, at, defects, listener);
        if let Some(earlier) = self.open.last_mut() {
            earlier.overlapped_by.get_or_insert((index, at));
        }
        let open = OpenBlock::start(self.started, index, payload, at, listener);
        if open.id.kind == BlockKind::AdvisorCall {
            self.unanswered.insert((open.call_id().into(), open.id.ordinal), index);
        }
        self.started += 1;
        self.latest_index = Some(index);
        self.open.push(open);
    }

    #[inline]
    pub fn delta(
        &mut self,
        index: u64,
        delta: Delta<'_>,
        frame: &Frame<'_>,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        match self.open.iter_mut().rfind(|open| open.id.index == index) {
            Some(open) if delta.fits(open.id.kind) => open.apply(delta, listener),
            Some(open) => {
                let (delta_type, block_type) = (delta.type_name(), open.block.type_name().into());
                let kind = DefectKind::DeltaTypeMismatch { index, delta_type, block_type };
                defects.report(kind, frame.into(), Some(open.started_at), listener);
                open.lost_a_delta = true;
            }
            None => self.report_not_open(index, frame.into(), defects, listener),
        }
    }

    pub fn stop(
        &mut self,
        index: u64,
        end: BlockEnd,
        at: Place,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        let Some(open) = self.take(index) else {
            return self.report_not_open(index, at, defects, listener);
        };
        // Only now is it known that the block overlapped, and did not just lose its stop.
        if let Some((later, later_at)) = open.overlapped_by {
            let kind = DefectKind::OverlappingBlocks(later);
            defects.report(kind, later_at, Some(open.started_at), listener);
        }
        if end == BlockEnd::Withdrawn {
            self.withdrawn += 1;
        } else {
            self.stopped.insert(index, at);
        }
        self.close(open, end, listener);
    }

    /// At `message_stop`. An abrupt stop reason explains an open last block and bad tool input.
    pub fn report_unfinished(
        &mut self,
        abrupt: bool,
        at: Place,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        for open in &self.open {
            if !(abrupt && open.id.ordinal + 1 == self.started) {
                let kind = DefectKind::UnclosedBlock(open.id.index);
                defects.report(kind, at, Some(open.started_at), listener);
            }
        }
        for (kind, started_at) in self.bad_inputs.drain(..).filter(|_| !abrupt) {
            defects.report(kind, started_at, None, listener);
        }
    }

    /// Ends every open block and unanswered advisor call.
    pub fn close_all(&mut self, calls_are_pending: bool, listener: &mut impl Listener) {
        for open in std::mem::take(&mut self.open) {
            self.close(open, BlockEnd::Cut, listener);
        }
        let mut calls = Vec::from_iter(std::mem::take(&mut self.unanswered));
        calls.sort_by_key(|((_, ordinal), _)| *ordinal);
        for ((id, _), index) in calls {
            listener.event(if calls_are_pending {
                Event::AdvisorPending { index, id: &id }
            } else {
                Event::AdvisorInterrupted { index, id: &id }
            });
        }
    }

    fn check_index(
        &mut self,
        index: u64,
        at: Place,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        let expected = (self.started - self.withdrawn) as u64;
        let follows_latest =
            self.latest_index.is_some_and(|latest| index.checked_sub(1) == Some(latest));
        if let Some(displaced) = self.take(index) {
            defects.report(
                DefectKind::IndexReused(index),
                at,
                Some(displaced.started_at),
                listener,
            );
            self.close(displaced, BlockEnd::Cut, listener);
        } else if let Some(&stop) = self.stopped.get(&index) {
            defects.report(DefectKind::IndexReused(index), at, Some(stop), listener);
        } else if index != expected && !follows_latest {
            defects.report(
                DefectKind::UnexpectedIndex { expected, found: index },
                at,
                None,
                listener,
            );
        }
    }

    #[cold]
    fn report_not_open(
        &mut self,
        index: u64,
        at: Place,
        defects: &mut Defects,
        listener: &mut impl Listener,
    ) {
        if let Some(&stop) = self.stopped.get(&index) {
            return defects.report(
                DefectKind::BlockAlreadyStopped(index),
                at,
                Some(stop),
                listener,
            );
        }
        self.latest_index = Some(index);
        defects.lose_event(DefectKind::BlockNotStarted(index), at, listener);
    }

    fn take(&mut self, index: u64) -> Option<OpenBlock> {
        let position = self.open.iter().rposition(|open| open.id.index == index)?;
        Some(self.open.remove(position))
    }

    fn close(&mut self, mut open: OpenBlock, end: BlockEnd, listener: &mut impl Listener) {
        let BlockRef { index, ordinal, kind } = open.id;
        if let Err(cause) = open.end(end, listener)
            && end == BlockEnd::Stopped
            && !open.lost_a_delta
        {
            self.bad_inputs.push((DefectKind::InvalidToolInput { index, cause }, open.started_at));
        }
        let id = open.call_id();
        if kind == BlockKind::AdvisorResult {
            let call = self.unanswered.range((id.into(), 0)..=(id.into(), usize::MAX)).next();
            if let Some(key) = call.map(|(key, _)| key.clone()) {
                self.unanswered.remove(&key);
            }
        } else if end == BlockEnd::Withdrawn
            && self.unanswered.remove(&(id.into(), ordinal)).is_some()
        {
            listener.event(Event::AdvisorInterrupted { index, id });
        }
    }
}
