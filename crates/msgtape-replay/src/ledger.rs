//! Which exchanges a run has used up.

use crate::shelf::Slot;

/// For each slot, how often it was served.
#[derive(Debug, Clone)]
pub(crate) struct Ledger(Vec<Account>);

#[derive(Debug, Clone, Copy)]
struct Account {
    uses: u64,
    /// Uses that are given back if the client hangs up.
    in_flight: u64,
    repeats: bool,
}

impl Ledger {
    /// A ledger with one slot for each item, which says whether it may be served again.
    pub fn new(repeats: impl Iterator<Item = bool>) -> Self {
        Self(repeats.map(|repeats| Account { uses: 0, in_flight: 0, repeats }).collect())
    }

    /// Opens the next slot.
    pub fn add(&mut self) -> Slot {
        self.0.push(Account { uses: 0, in_flight: 0, repeats: false });
        self.0.len() - 1
    }

    /// The first candidate that is unused, or else the least used of those that repeat.
    pub fn choose(&self, candidates: impl Iterator<Item = Slot>) -> Option<Slot> {
        let mut again: Option<Slot> = None;
        for slot in candidates {
            let Account { uses, repeats, .. } = self.0[slot];
            if uses == 0 {
                return Some(slot);
            }
            if repeats && again.is_none_or(|best| uses < self.0[best].uses) {
                again = Some(slot);
            }
        }
        again
    }

    pub fn is_used(&self, slot: Slot) -> bool {
        self.0[slot].uses > 0
    }

    pub fn can_serve(&self, slot: Slot) -> bool {
        self.0[slot].uses == 0 || self.0[slot].repeats
    }

    /// Counts a reply as used that was broken, and yet was good enough for its client.
    pub fn mark_used(&mut self, slot: Slot) {
        self.0[slot].uses = self.0[slot].uses.max(1);
    }

    pub fn is_in_flight(&self, slot: Slot) -> bool {
        self.0[slot].in_flight > 0
    }

    /// Equal for two slots that have been served alike.
    pub fn standing(&self, slot: Slot) -> u64 {
        self.0[slot].uses << 1 | u64::from(self.is_in_flight(slot))
    }

    /// Counts a use whose response is on its way.
    pub fn claim(&mut self, slot: Slot) {
        self.0[slot].uses += 1;
        self.0[slot].in_flight += 1;
    }

    /// Ends a claim, and gives its use back unless it is `kept`.
    pub fn settle(&mut self, slot: Slot, kept: bool) {
        self.0[slot].in_flight -= 1;
        self.0[slot].uses -= u64::from(!kept);
    }
}
