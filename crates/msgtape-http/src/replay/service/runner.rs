//! Advice in the words of the test runner whose user reads it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::replay::Remedy;

/// What runs the tests of a lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    /// The pytest plugin, which has flags of its own.
    Pytest,
    /// The Python package, outside pytest.
    Python,
    /// The npm package.
    Node,
}

impl Runner {
    /// For [`Options::wording`](crate::replay::Options::wording).
    pub fn wording(self) -> fn(&Remedy) -> String {
        match self {
            Self::Pytest => |remedy| Self::Pytest.word(remedy),
            Self::Python => |remedy| Self::Python.word(remedy),
            Self::Node => |remedy| Self::Node.word(remedy),
        }
    }

    fn word(self, remedy: &Remedy) -> String {
        let is_pytest = self == Self::Pytest;
        let record = if is_pytest { "--tape-record" } else { "MSGTAPE_RECORD" };
        let (is, yes) = if self == Self::Node { (": ", "true") } else { ("=", "True") };
        // A JSON string is a string in both languages.
        let string = |text: &str| Value::from(text);
        let option = |name: &str, value: &str| format!("the option {name}{is}{value}");
        match remedy {
            Remedy::Update if is_pytest => "--tape-update".into(),
            Remedy::Update => "MSGTAPE_UPDATE=1".into(),
            Remedy::Prune if is_pytest => "--tape-prune".into(),
            Remedy::RecordMissing => format!("{record}=missing"),
            Remedy::RerecordStale => format!("{record}=stale"),
            Remedy::Rerecord(_) => format!("{record}=all with only this test selected"),
            Remedy::Repeat => option("repeat", yes),
            Remedy::MatchContent => option("match", r#""content""#),
            Remedy::Ignore(pointer) => option("ignore", &format!("[{}]", string(pointer))),
            Remedy::Var { name, pattern } => {
                option("vars", &format!("{{{}: {}}}", string(name), string(pattern)))
            }
            Remedy::Set(name) => option("set", &format!("{{{}: VALUE}}", string(name))),
            flag if is_pytest => format!("{flag} in tape_args"),
            flag => format!("msgtape replay {flag}"),
        }
    }
}
