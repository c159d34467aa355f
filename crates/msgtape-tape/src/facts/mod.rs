//! Facts of a run, such as its working folder, which a tape holds as placeholders like `{{CWD}}`.
//!
//! ```
//! use msgtape_tape::facts::{Facts, Placeholders, fill};
//!
//! let laptop = Facts::default().with_folder("CWD", "/home/ann/proj");
//! let on_tape = Placeholders::of(&laptop).hide("Read /home/ann/proj/calc.py").unwrap();
//! assert_eq!(on_tape, "Read {{CWD}}/calc.py");
//! assert_eq!(fill(&on_tape, |_| Some("/ci/repo")).unwrap(), "Read /ci/repo/calc.py");
//! ```

mod common;
mod machine;
mod placeholders;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::text::percent_encoded;

pub use placeholders::{Placeholders, fill, fills, look_alikes};

/// The fact that holds the temporary folder.
pub const TEMPORARY_FOLDER: &str = "TMP";

/// The fact that holds the last part of the working folder's path.
pub const FOLDER_NAME: &str = "CWD_NAME";

/// The facts of one run, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts(Vec<Fact>);

/// One fact.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fact {
    /// Such as `CWD`.
    pub name: String,
    /// Its value in this run.
    pub value: String,
    /// Whether the user named it.
    pub is_set_by_user: bool,
    /// Whether it says who made the recording.
    is_personal: bool,
}

/// What a tape remembers of a fact.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a fact is a string, or has `default`, or `length` and `checksum`")]
pub enum Remembered {
    /// A value that is too common a word to tell from prose. It stands on the tape as it was.
    Plain(String),
    /// The tape has a placeholder for it.
    Public {
        /// The recorded value, which serves a run that has none.
        default: String,
    },
    /// The tape has a placeholder for it, and just enough to notice that it has not changed.
    Personal {
        /// Its length in bytes.
        length: usize,
        /// Sixteen bits of its hash, which many names share.
        checksum: u16,
    },
}

/// The facts of a recording, by name.
pub type RememberedFacts = BTreeMap<String, Remembered>;

impl Facts {
    /// These facts and one that the user names, in place of any other of that name. A folder
    /// gets its slugs too.
    pub fn set(mut self, name: &str, value: &str) -> Result<Self, String> {
        if !is_name(name) {
            return Err(format!(
                "{name:?} cannot name a fact: use letters, digits and underscores"
            ));
        }
        if value.is_empty() {
            return Err(format!("the fact {name} has no value"));
        }
        let is_folder = Path::new(value).has_root() && !common::is_common(value);
        let mut named = Self::default().with_public(name, value);
        if is_folder {
            named = named.with_folder(name, value);
        }
        for fact in &mut named.0 {
            fact.is_set_by_user = true;
            fact.is_personal = self.iter().any(|old| old.name == fact.name && old.is_personal);
        }
        self.0.retain(|fact| named.get(&fact.name).is_none());
        named.0.append(&mut self.0);
        Ok(named)
    }

    /// These facts, a folder, and the names that agents make of its path, such as `home-ann-proj`.
    #[must_use]
    pub fn with_folder(self, name: &str, path: &str) -> Self {
        let path = path.trim_end_matches(['/', '\\']);
        let is_personal = !common::is_common(path);
        let slug = |is_kept: fn(char) -> bool| {
            path.replace(|it| !is_kept(it), "-").trim_start_matches('-').to_owned()
        };
        let dashed = slug(|it| !matches!(it, '/' | '\\' | ':'));
        self.add(name, path, is_personal)
            .add(&format!("{name}_SLUG"), &slug(|it| it.is_ascii_alphanumeric()), is_personal)
            .add(&format!("{name}_DASHED"), &dashed, is_personal)
            .add(&format!("{name}_POSIX"), &path.replace('\\', "/"), is_personal)
            .add(&format!("{name}_URL"), &percent_encoded(path), is_personal)
    }

    /// These facts and one that says who is recording, such as a user's name.
    #[must_use]
    pub fn with_personal(self, name: &str, value: &str) -> Self {
        self.add(name, value, true)
    }

    /// These facts and one that anybody may know, such as a commit.
    #[must_use]
    pub fn with_public(self, name: &str, value: &str) -> Self {
        self.add(name, value, false)
    }

    /// The value of a fact.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|fact| fact.name == name).map(|fact| &*fact.value)
    }

    /// Every fact. Of several with one value, the first gives the placeholder its name.
    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.0.iter()
    }

    /// What a tape remembers of one of these facts.
    pub fn remember(&self, fact: &Fact) -> Remembered {
        let value = &fact.value;
        let is_private = |fact: &&Fact| fact.is_personal && !common::is_common(&fact.value);
        if self.iter().filter(is_private).any(|private| value.contains(&private.value)) {
            return Remembered::Personal { length: value.len(), checksum: checksum(value) };
        }
        // One short git hash in a thousand has no digit.
        let is_hash = value.len() >= 7 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_word = !is_hash && value.chars().all(char::is_alphabetic);
        let stands_out = match fact.is_set_by_user {
            true => true,
            // A folder is often named after its package, whose name stays in any checkout.
            false if [TEMPORARY_FOLDER, FOLDER_NAME].contains(&&*fact.name) => false,
            false => !is_word && !common::is_common(value),
        };
        match stands_out {
            true => Remembered::Public { default: value.clone() },
            false => Remembered::Plain(value.clone()),
        }
    }

    fn add(mut self, name: &str, value: &str, is_personal: bool) -> Self {
        if !value.is_empty() && self.get(name).is_none() {
            self.0.push(Fact {
                name: name.into(),
                value: value.into(),
                is_set_by_user: false,
                is_personal,
            });
        }
        self
    }
}

impl Remembered {
    /// Whether the tape has a placeholder for it.
    pub fn has_placeholder(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    /// The recorded value, unless it is personal.
    pub fn value(&self) -> Option<&str> {
        match self {
            Self::Plain(value) | Self::Public { default: value } => Some(value),
            Self::Personal { .. } => None,
        }
    }

    /// The length of the recorded value, if `text` starts with it.
    pub fn starts(&self, text: &str) -> Option<usize> {
        match self {
            Self::Personal { length, checksum: expected } => {
                text.get(..*length).filter(|start| checksum(start) == *expected).map(str::len)
            }
            _ => self.value().filter(|value| text.starts_with(value)).map(str::len),
        }
    }
}

/// Whether `at` lies between two characters of one word.
pub fn splits_word(text: &str, at: usize) -> bool {
    let is_word = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
    at > 0 && is_word(at - 1) && is_word(at)
}

fn checksum(value: &str) -> u16 {
    xxh3_64(value.as_bytes()) as u16
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
