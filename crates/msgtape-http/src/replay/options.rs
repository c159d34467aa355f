//! How a run matches and serves.

use std::str::FromStr;

use msgtape_protocol::Catalog;
use msgtape_tape::matching::Rules;

use super::{Fault, Pace, Problem};

/// A run's settings. The default matches by content and serves each exchange once, at once.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// What is served when no request is equal.
    pub matching: Match,
    /// What to ignore, vary and redact, besides what each tape says.
    pub rules: Rules,
    /// Whether equal requests start over when they have used up their answers.
    pub repeat: bool,
    /// Whether an unused exchange fails the run.
    pub strict: bool,
    /// How fast responses are sent.
    pub pace: Pace,
    /// What is to go wrong.
    pub faults: Vec<Fault>,
    /// The models by which requests are judged, if not the built-in ones.
    pub catalog: Option<&'static Catalog>,
    /// Is told of each miss and refusal as it happens.
    pub on_problem: Option<fn(&Problem)>,
}

/// What is served for a valid request that equals no recorded one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Match {
    /// An exchange whose request means the same.
    #[default]
    Content,
    /// The next unused exchange of that method and path.
    Order,
}

impl FromStr for Match {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "content" => Ok(Self::Content),
            "order" => Ok(Self::Order),
            _ => Err(format!("{text:?} is not a way to match: use content or order")),
        }
    }
}
