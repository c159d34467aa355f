//! Inputs generated from a seed.

use msgtape_protocol::StreamWriter;

pub const MODEL: &str = "claude-sonnet-4-6";

/// What the text of a stream is made of.
#[derive(Clone, Copy)]
pub enum Prose {
    Plain,
    /// Quotes, backslashes, line breaks, control characters and CJK.
    Escaped,
}

pub struct Inputs(fastrand::Rng);

impl Inputs {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// About `bytes` of words.
    pub fn words(&mut self, bytes: usize) -> String {
        let letter = |_| if self.0.u8(..6) == 0 { ' ' } else { self.0.lowercase() };
        (0..bytes).map(letter).collect()
    }

    /// A stream of about `bytes`. Plain events average 145 bytes, with the API's padding.
    pub fn stream(&mut self, bytes: usize, prose: Prose) -> String {
        let deltas: Vec<String> = (0..bytes / 145).map(|_| self.delta(prose)).collect();
        let deltas: Vec<&str> = deltas.iter().map(String::as_str).collect();
        let (thinking, text) = deltas.split_at(deltas.len() / 4);
        let signature = self.words(400).replace(' ', "+");
        StreamWriter::new(MODEL)
            .padded()
            .thinking(thinking, &signature)
            .text(text)
            .finish("end_turn")
    }

    fn delta(&mut self, prose: Prose) -> String {
        const AWKWARD: [&str; 12] =
            ["\"", "\\", "\n", "\t", "\u{1}", "潮", "汐", "表", "です", "🌊", "if x ", "é"];
        let length = self.0.usize(5..37);
        match prose {
            Prose::Plain => self.words(length),
            Prose::Escaped => {
                (0..length / 2).map(|_| AWKWARD[self.0.usize(..AWKWARD.len())]).collect()
            }
        }
    }
}
