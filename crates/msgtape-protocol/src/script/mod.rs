//! Replies that a person writes, and which request each one answers.
//!
//! A [`Script`] is a list of [`Step`]s, read from YAML or JSON or built in Rust. A step renders as a
//! stream or a whole message. A [`Player`] decides which step answers a request.
//!
//! ```
//! use msgtape_protocol::script::{Asked, Step};
//!
//! let step = Step::new().thinking("The city is given.").tool("get_weather", r#"{"city":"Oslo"}"#);
//! let reply = step.response(&Asked::stream("claude-sonnet-4-6"), 1).reply();
//! assert_eq!(reply.round.stop_reason.as_deref(), Some("tool_use"));
//! ```

mod asked;
mod fit;
mod invent;
mod player;
mod read;
mod render;
mod step;

use std::fmt;

pub use asked::Asked;
pub use player::{Choice, Player, Serving, Unanswered};
pub use step::Step;

/// A tape that a person writes: replies, in the order in which they are served.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Script {
    steps: Vec<Step>,
}

/// A mistake in a script. It displays as `line 3: ` and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct ScriptError {
    /// Its line, from 1, if the script was read from text.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

impl Script {
    /// A script with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step. A string is a step that replies with that text.
    #[must_use]
    pub fn step(mut self, step: impl Into<Step>) -> Self {
        self.steps.push(step.into());
        self
    }

    /// The steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether any of its strings may hold a placeholder, such as `{{CWD}}`.
    pub fn has_placeholder(&self) -> bool {
        self.clone().filled(|text| text.replace("{{", "")) != self.clone().filled(str::to_owned)
    }

    /// The script with each of its strings passed through `fill`, as for `{{CWD}}`.
    #[must_use]
    pub fn filled(mut self, fill: impl Fn(&str) -> String) -> Self {
        self.steps.iter_mut().for_each(|step| step.fill(&fill));
        self
    }
}

impl<S: Into<Step>> FromIterator<S> for Script {
    fn from_iter<I: IntoIterator<Item = S>>(steps: I) -> Self {
        Self { steps: steps.into_iter().map(Into::into).collect() }
    }
}

impl<S: Into<Step>, const N: usize> From<[S; N]> for Script {
    fn from(steps: [S; N]) -> Self {
        steps.into_iter().collect()
    }
}

impl From<Step> for Script {
    fn from(step: Step) -> Self {
        Self { steps: vec![step] }
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.cause)
    }
}
