//! A running hash of what precedes a reply, to tell whether its signatures still hold.

use msgtape_protocol::Block;
use msgtape_protocol::json::Field;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Each part is hashed once, with the hash so far as its seed, so a whole history takes linear time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub fn then(self, part: &str) -> Self {
        Self(xxh3_64_with_seed(part.as_bytes(), self.0))
    }

    pub fn then_block(self, block: &Block) -> Self {
        let values = block.fields.iter().map(|(_, Field::Text(text) | Field::Raw(text))| text);
        values.fold(self, |so_far, value| so_far.then(value))
    }
}
