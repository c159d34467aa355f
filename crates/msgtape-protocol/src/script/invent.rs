//! Made-up ids and signatures in the API's shapes.

use xxhash_rust::xxh3::xxh3_64_with_seed;

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const ID_CHARS: usize = 22;
const SIGNATURE_CHARS: usize = 224;

/// Gives the same values for the same seed.
pub(super) struct Inventor {
    seed: u64,
    drawn: u64,
}

impl Inventor {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    /// Such as `toolu_01kAswRVEby7LrNzaTt2yXBs`.
    pub fn id(&mut self, prefix: &str) -> String {
        format!("{prefix}_01{}", self.draw(ID_CHARS, &ALPHABET[..62]))
    }

    /// Base64 that stands for a signature or for encrypted content.
    pub fn opaque(&mut self) -> String {
        self.draw(SIGNATURE_CHARS, ALPHABET)
    }

    fn draw(&mut self, length: usize, alphabet: &[u8]) -> String {
        let next = |_| {
            self.drawn += 1;
            let hash = xxh3_64_with_seed(&self.drawn.to_le_bytes(), self.seed);
            char::from(alphabet[(hash % alphabet.len() as u64) as usize])
        };
        (0..length).map(next).collect()
    }
}
