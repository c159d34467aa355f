//! Picks, from many recorded requests, the few that are worth comparing with a live one in full.
//!
//! Lining up two texts takes long, and a parallel job has thousands of requests at the same step.
//! So they are ranked first by how many phrases of three words only one of the two has. The ranking
//! answers nothing: those that it picks are compared like any others.

use std::collections::{BTreeMap, BTreeSet};

use msgtape_protocol::canonical::Policy;
use msgtape_protocol::outline::{Id, IdMap, Outline, Part};

use super::{FEW, Place};
use crate::shelf::{Slot, Stored};

/// A request that differs in this many times as many phrases as the nearest is no rival to it.
const FAR: usize = 6;

/// A request this near is always a rival, since one long word can outweigh many phrases.
const NEAR: usize = 24;

/// Messages that are read at each end of a conversation.
const ENDS: usize = 2;

/// The recorded requests of one route that have one number of the assistant's turns.
#[derive(Debug, Default)]
pub(crate) struct Peers {
    slots: Vec<Slot>,
    /// By field, for those in which the requests differ. It is filled when it is first needed.
    fields: Option<BTreeMap<String, Versions>>,
}

/// The values that one field has.
#[derive(Debug, Default)]
struct Versions {
    /// The version in each of the requests.
    used: Vec<usize>,
    /// How many phrases each version has.
    sizes: Vec<usize>,
    /// The versions that have each phrase.
    holders: IdMap<Vec<u32>, u64>,
}

impl Peers {
    pub fn add(&mut self, slot: Slot) {
        self.slots.push(slot);
        self.fields = None;
    }

    /// All that are the nearest, and a few of the next, in recorded order.
    pub fn shortlist(&mut self, live: &Outline, stored: &[Stored]) -> Vec<Slot> {
        if self.slots.len() <= FEW {
            return self.slots.clone();
        }
        let fields = self.fields.get_or_insert_with(|| {
            index(&Vec::from_iter(self.slots.iter().map(|&slot| &stored[slot].call.outline)))
        });
        let mut ranked = Vec::from_iter(self.slots.iter().map(|&slot| (0, slot)));
        for (key, versions) in fields {
            let distances = versions.distances(&phrases(live, key));
            for ((distance, _), &version) in ranked.iter_mut().zip(&versions.used) {
                *distance += distances[version];
            }
        }
        let least = ranked.iter().map(|&(distance, _)| distance).min().unwrap_or_default();
        ranked.retain(|&(distance, _)| distance <= NEAR.max(least * FAR));
        ranked.sort_unstable();
        ranked.truncate(ranked.partition_point(|&(distance, _)| distance == least) + FEW);
        let mut slots = Vec::from_iter(ranked.into_iter().map(|(_, slot)| slot));
        slots.sort_unstable();
        slots
    }
}

impl Versions {
    fn distances(&self, live: &[u64]) -> Vec<usize> {
        let (mut shared, mut everywhere) = (vec![0; self.sizes.len()], 0);
        for holders in live.iter().filter_map(|phrase| self.holders.get(phrase)) {
            if holders.len() == shared.len() {
                everywhere += 1;
            } else {
                holders.iter().for_each(|&version| shared[version as usize] += 1);
            }
        }
        let distance =
            |(size, shared): (&usize, usize)| live.len() + size - 2 * (shared + everywhere);
        self.sizes.iter().zip(shared).map(distance).collect()
    }
}

fn index(requests: &[&Outline]) -> BTreeMap<String, Versions> {
    let keys = requests.iter().flat_map(|request| &request.fields).map(|(key, _)| &**key);
    let keys = BTreeSet::from_iter(keys.chain(["messages"]));
    let versions = |key: &str| {
        let (mut versions, mut numbers) = (Versions::default(), IdMap::default());
        for request in requests {
            let id = parts(request, key).iter().fold(Id::default(), |id, it| id.then(it.id()));
            let version = *numbers.entry(id).or_insert_with(|| {
                let (version, phrases) = (versions.sizes.len(), phrases(request, key));
                versions.sizes.push(phrases.len());
                for phrase in phrases {
                    versions.holders.entry(phrase).or_default().push(version as u32);
                }
                version
            });
            versions.used.push(version);
        }
        (numbers.len() > 1).then(|| (key.into(), versions))
    };
    keys.into_iter().filter_map(versions).collect()
}

fn parts<'a>(request: &'a Outline, key: &str) -> Vec<&'a Part> {
    if key != "messages" {
        return Vec::from_iter(request.field(key));
    }
    let mut messages = request.messages.to_vec();
    if messages.len() > 2 * ENDS {
        messages.drain(ENDS..messages.len() - ENDS);
    }
    messages
}

/// The hash of each run of three words, once.
fn phrases(request: &Outline, key: &str) -> Vec<u64> {
    let place = if key == "messages" { Place::Message(0) } else { Place::Field(key) };
    let mut phrases = Vec::new();
    for value in parts(request, key).iter().filter_map(|part| place.read(part, Policy::SAME)) {
        let (json, mut before) = (value.to_string(), [0u64; 2]);
        for word in json.split_inclusive(|it: char| !it.is_ascii_alphanumeric()) {
            let word = Id::of(word).short();
            phrases.push(before[0].rotate_left(2) ^ before[1].rotate_left(1) ^ word);
            before = [before[1], word];
        }
    }
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}
