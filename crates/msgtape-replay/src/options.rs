//! How a run matches and serves.

use std::path::PathBuf;
use std::str::FromStr;

use jiff::ZonedDateTime;
use msgtape_protocol::{Catalog, RequestBody};
use msgtape_rules::Rule;
use msgtape_tape::facts::Facts;
use msgtape_tape::matching::Rules;
use msgtape_tape::redact::Keys;

use crate::{Fault, Pace, Problem, Remedy};

/// A run's settings. The default matches by content and serves each exchange once, at once.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// How close a request must be to a recorded one.
    pub matching: Match,
    /// What to ignore, vary and redact, besides what each tape says.
    pub rules: Rules,
    /// The facts that the user names. The machine's are added by whoever starts the run.
    pub facts: Facts,
    /// The folder that the client works in, if not this process's.
    pub folder: Option<PathBuf>,
    /// Rules for which no request is refused.
    pub allow: Vec<&'static Rule>,
    /// Whether the requests that drift are to be written into their tapes. It matches as
    /// [`Match::Conversation`] at least.
    pub update: bool,
    /// Whether equal requests start over when they have used up their answers.
    pub repeat: bool,
    /// Whether an unused exchange or a dropped beta fails the run.
    pub strict: bool,
    /// How fast responses are sent.
    pub pace: Pace,
    /// What is to go wrong.
    pub faults: Vec<Fault>,
    /// The models by which requests are judged, if not the built-in ones.
    pub catalog: Option<&'static Catalog>,
    /// Is told of each miss and refusal as it happens.
    pub on_problem: Option<fn(&Problem)>,
    /// How advice names a setting, if not as a flag of the command.
    pub wording: Option<fn(&Remedy) -> String>,
}

impl Options {
    /// How close a request must be, given that updating accepts drift.
    pub fn matching_in_effect(&self) -> Match {
        if self.update { self.matching.max(Match::Conversation) } else { self.matching }
    }

    /// A setting, as advice names it.
    pub fn word(&self, remedy: &Remedy) -> String {
        self.wording.map_or_else(|| remedy.to_string(), |word| word(remedy))
    }
}

/// What the engine cannot find out by itself.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    /// When the run began, in the local time zone.
    pub started: ZonedDateTime,
    /// Gives the value of an environment variable that a tape names as secret.
    pub variable: Option<fn(&str) -> Option<String>>,
    /// Gives the secrets in the environment, which no message or updated request may hold.
    pub secrets: Option<fn() -> Keys>,
    /// Gives the file and line of the value at a pointer in a recorded request.
    pub locate: Option<fn(&RequestBody, &str) -> Option<String>>,
}

/// How close a request must be to a recorded one. Each serves what the one before it does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Match {
    /// Equal JSON and betas.
    Exact,
    /// It means the same, apart from values that vary between runs.
    #[default]
    Content,
    /// It is without doubt the same step of the same conversation.
    Conversation,
    /// Failing that, the next unused exchange that can answer it.
    Order,
}

impl Match {
    /// Their names, strictest first.
    pub const NAMES: [&str; 4] = ["exact", "content", "conversation", "order"];
}

impl FromStr for Match {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "exact" => Ok(Self::Exact),
            "content" => Ok(Self::Content),
            "conversation" => Ok(Self::Conversation),
            "order" => Ok(Self::Order),
            _ => Err(format!(
                "{text:?} is not a way to match: use one of {}",
                Self::NAMES.join(", ")
            )),
        }
    }
}
