//! The slash commands.

use crate::Thinking;

/// A line that steers the conversation and is not sent to the model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// `/think`.
    ToggleThinking,
    /// `/think off`, `/think on`, `/think adaptive`, `/think 8000`.
    SetThinking(Thinking),
    /// `/advisor`.
    ShowAdvisor,
    /// `/advisor MODEL`, or `/advisor off`.
    SetAdvisor(Option<String>),
    /// `/compact`.
    Compact,
    /// `/help`.
    Help,
}

/// A line that starts like a command but is none.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CommandError(String);

impl Command {
    /// One line for each command.
    pub const HELP: &str = "\
/think                       turn thinking on or off
/think off|on|adaptive|8000  set the mode, or a budget in tokens
/advisor                     show the advisor and the candidates
/advisor MODEL|off           set the advisor, or go on without one
/compact                     replace the older turns with a summary
/help                        show this list";

    /// The command on a line, or `None` if the line is for the model, as `/etc/hosts is empty` is.
    pub fn parse(line: &str) -> Result<Option<Self>, CommandError> {
        let mut words = line.split_whitespace();
        let name = words.next().and_then(|word| word.strip_prefix('/'));
        let Some(name) = name.filter(|name| is_command_name(name)) else { return Ok(None) };
        Ok(Some(match (name, words.next(), words.next()) {
            ("think", None, _) => Self::ToggleThinking,
            ("think", Some(value), None) => Self::SetThinking(value.parse().map_err(CommandError)?),
            ("advisor", None, _) => Self::ShowAdvisor,
            ("advisor", Some(model), None) => Self::SetAdvisor(Self::advisor_named(model)),
            ("compact", None, _) => Self::Compact,
            ("help", None, _) => Self::Help,
            _ => {
                return Err(CommandError(format!("`{}` is no command; try /help", line.trim())));
            }
        }))
    }

    /// The advisor that a word names: none if it is `off`.
    pub fn advisor_named(word: &str) -> Option<String> {
        (!word.eq_ignore_ascii_case("off")).then(|| word.into())
    }
}

fn is_command_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic())
}
