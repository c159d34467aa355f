//! A reply that is served again gets fresh ids and signatures, as the API's would.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Incident, Loss};
use crate::Replay;

const ALPHABET: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// A fresh value is found in later requests by its text, so it must be too long to occur by chance.
const SHORTEST: usize = 16;

impl Replay {
    /// Draws new values for the reply of an incident, unless an error status kept all of it from
    /// the client. The server calls that the client has `kept` stay as they are.
    pub(super) fn reissue(&mut self, nth: usize, kept: &[&str]) {
        let Incident { slot, recovery, .. } = &self.incidents[nth];
        let stored = &self.shelf.stored[*slot];
        let seen = stored.response.as_ref().filter(|_| recovery.lost != Loss::Reply);
        let Some(message) = seen.map(|response| response.reply().message) else { return };
        let bindings = &mut self.shelf.sources[stored.source].bindings;
        let fields = message
            .content
            .iter()
            .flat_map(|block| ["id", "signature"].map(|key| block.fields.text(key)));
        for recorded in
            fields.chain([message.envelope.text("id")]).flatten().filter(|it| !it.is_empty())
        {
            if !kept.contains(&bindings.reissued.get(recorded).map_or(recorded, String::as_str)) {
                let fresh = like(recorded, bindings.originals.len() as u64);
                bindings.originals.push((fresh.clone(), recorded.into()));
                bindings.reissued.insert(recorded.into(), fresh);
            }
        }
    }
}

/// Another value with the same prefix and padding.
fn like(recorded: &str, seed: u64) -> String {
    let prefix = recorded.rfind('_').filter(|&at| at < SHORTEST).map_or("", |at| &recorded[..=at]);
    let padding = &recorded[recorded.trim_end_matches('=').len()..];
    let length = (recorded.len() - prefix.len() - padding.len()).max(SHORTEST) as u64;
    let seed = xxh3_64_with_seed(recorded.as_bytes(), seed);
    let draw = |nth: u64| {
        char::from(ALPHABET[(xxh3_64_with_seed(&nth.to_le_bytes(), seed) % 62) as usize])
    };
    format!("{prefix}{}{padding}", String::from_iter((0..length).map(draw)))
}
