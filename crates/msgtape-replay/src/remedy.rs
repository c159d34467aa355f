//! What a user can do about a failed request.

use std::fmt;

/// A setting that advice names. `Display` gives it as a flag of the command.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Write the requests that drifted into the tape.
    Update,
    /// Record the tape of this name again.
    Rerecord(String),
    /// Record the tapes that do not exist.
    RecordMissing,
    /// Record again the tapes that an update has changed.
    RerecordStale,
    /// Remove the tapes that no run opened.
    Prune,
    /// Serve an exchange more than once.
    Repeat,
    /// Match by content.
    MatchContent,
    /// Leave what is at this pointer out of matching.
    Ignore(String),
    /// Let what this pattern finds vary.
    Var {
        /// The var's name.
        name: String,
        /// Its regular expression.
        pattern: String,
    },
    /// Give a value to the fact of this name.
    Set(String),
    /// Store the calls to another path too.
    Also,
}

impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Update => write!(formatter, "--update"),
            Self::Rerecord(tape) => write!(formatter, "--rerecord {}", quoted(tape)),
            Self::RecordMissing => write!(formatter, "--record-missing"),
            Self::RerecordStale => write!(formatter, "--rerecord-stale"),
            Self::Prune => write!(formatter, "--prune"),
            Self::Repeat => write!(formatter, "--repeat"),
            Self::MatchContent => write!(formatter, "--match content"),
            Self::Ignore(pointer) => write!(formatter, "--ignore {}", quoted(pointer)),
            Self::Var { name, pattern } => {
                write!(formatter, "--var {}", quoted(&format!("{name}={pattern}")))
            }
            Self::Set(name) => write!(formatter, "--set {}=VALUE", quoted(name)),
            Self::Also => write!(formatter, "--also PATH"),
        }
    }
}

/// One word of a shell command, which recorded text cannot break out of.
fn quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/_-.".contains(it);
    if word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
