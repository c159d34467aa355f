//! `tape.json`: where a tape came from, and the rules that replaying it needs.

use std::collections::BTreeMap;
use std::path::Path;

use msgtape_protocol::json::{Document, Json, Kind};
use serde::de::DeserializeOwned;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::journal::Lock;
use super::layout::{COMMITTED, MANIFEST};
use crate::{Error, read_text, redact};

/// The version of the tape format that is written, and the newest that is read.
pub const FORMAT_VERSION: u64 = 2;

const FIELDS: [&str; 12] = [
    "version", "stale", "origin", "source", "created", "seconds", "updated", "facts", "redact",
    "vars", "ignore", "also",
];

/// A tape's `tape.json`. Every field may be left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The first and last number of each run of exchanges whose requests are
    /// [`stale`](crate::Request::stale). A tape that is written takes them from its requests.
    #[serde(serialize_with = "on_one_line", skip_serializing_if = "Vec::is_empty")]
    pub stale: Vec<[usize; 2]>,
    /// How the tape was made, if it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// From what: an upstream, a cassette's file name, or what a synthetic tape is modelled on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When, in RFC 3339, with the UTC offset of the machine that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<String>,
    /// How long the recording lasted, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    /// When each update that brought a date into the requests was made, in the form of `created`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub updated: Vec<String>,
    /// What the tape remembers of the machine that recorded it, by the name of each fact.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub facts: crate::facts::RememberedFacts,
    /// What was redacted besides the defaults.
    #[serde(skip_serializing_if = "RedactRules::is_empty")]
    pub redact: RedactRules,
    /// Text that varies between runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vars: Vec<Var>,
    /// JSON pointers to the parts of a request that matching ignores.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The paths that were stored besides the usual ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
}

/// How a tape was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// By the recorder, from a live server.
    Recorded,
    /// From another tool's cassette.
    Imported,
    /// Written or generated.
    Synthetic,
}

/// What to redact besides the defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct RedactRules {
    /// Regular expressions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
    /// Names of environment variables whose values are secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// How many more rules hid something. They spell out their secret, so they are not stored.
    #[serde(skip_serializing_if = "is_zero")]
    pub unstored: usize,
    /// The most words in one hidden value, or 0 if none had more than one.
    #[serde(skip_serializing_if = "is_zero")]
    pub words: usize,
    /// What version 1 stored in place of a rule that spells out its secret. It is only read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<Fingerprint>,
}

/// Recognises a secret without holding it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub(crate) length: usize,
    /// The sum of its bytes, which rules out most places cheaply.
    pub(crate) sum: u8,
    pub(crate) sha256: String,
}

/// Text that varies between runs, such as a date.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Var {
    /// What it matches as.
    pub name: String,
    /// The regular expression that finds it.
    pub pattern: String,
}

impl Manifest {
    /// The manifest of a tape that is being made now.
    pub fn new(origin: Origin, source: impl Into<String>) -> Self {
        let created = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
        Self {
            origin: Some(origin),
            source: Some(source.into()),
            created: Some(created),
            ..Self::default()
        }
    }

    /// The manifest in a tape's folder, or the defaults if there is none. No exchange is read.
    pub fn of_tape(folder: &Path) -> Result<Self, Error> {
        let _lock = Lock::to_read(folder);
        let paths = [folder.join(COMMITTED).join(MANIFEST), folder.join(MANIFEST)];
        paths.iter().find(|path| path.is_file()).map_or(Ok(Self::default()), |it| Self::read(it))
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        // The version comes first: a newer tape's other fields may not parse.
        read_object(path, |root| match root.get("version").map(Json::as_u64) {
            None | Some(Some(1..=FORMAT_VERSION)) => check_spelling(root, &FIELDS),
            Some(Some(newer @ 1..)) => Err(format!(
                "the tape has format version {newer}, and this msgtape reads up to version \
                 {FORMAT_VERSION}; upgrade msgtape"
            )),
            Some(_) => Err("`version` must be a whole number from 1".into()),
        })
    }

    /// With the author's own fields of the file that it replaces.
    pub(crate) fn to_json(&self, replaced: Option<&Path>) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u64,
            #[serde(flatten)]
            manifest: &'a Manifest,
        }
        let manifest = &Self { redact: redact::storable(&self.redact), ..self.clone() };
        to_file(&Versioned { version: FORMAT_VERSION, manifest }, replaced, &FIELDS)
    }
}

impl RedactRules {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These rules and `later`, each once.
    #[must_use]
    pub fn and(&self, later: &Self) -> Self {
        fn both<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
            first.iter().chain(second.iter().filter(|it| !first.contains(it))).cloned().collect()
        }
        Self {
            patterns: both(&self.patterns, &later.patterns),
            env: both(&self.env, &later.env),
            unstored: self.unstored.max(later.unstored),
            words: self.words.max(later.words),
            fingerprints: both(&self.fingerprints, &later.fingerprints),
        }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Reads a JSON file of ours, if `accept` has nothing against it.
pub(super) fn read_object<T: DeserializeOwned>(
    path: &Path,
    accept: impl FnOnce(Json<'_>) -> Result<(), String>,
) -> Result<T, Error> {
    let text = read_text(path)?;
    let document = Document::parse(&text).map_err(|error| Error::invalid(path, error))?;
    match document.root().kind() {
        Kind::Object => accept(document.root()).map_err(|cause| Error::invalid(path, cause))?,
        other => return Err(Error::invalid(path, format!("expected an object, found {other}"))),
    }
    serde_json::from_str(&text).map_err(|error| Error::invalid(path, error))
}

/// A file may have fields of its author's own, but one that is nearly ours is a slip.
pub(super) fn check_spelling(object: Json<'_>, known: &[&str]) -> Result<(), String> {
    const LIKENESS: f32 = 0.8;
    object.fields().filter(|(key, _)| !known.contains(&&**key)).try_for_each(|(key, _)| {
        match similar::get_close_matches(&*key.to_lowercase(), known, 1, LIKENESS)[..] {
            [meant] => Err(format!("there is no field `{key}`; did you mean `{meant}`?")),
            _ => Ok(()),
        }
    })
}

/// The format version that a manifest states.
pub(super) fn version(path: Option<&Path>) -> u64 {
    fields_in(path).get("version").and_then(Value::as_u64).unwrap_or(1)
}

/// `value`, and after it those fields of the file `replaced` that are not `known`.
pub(super) fn to_file(value: &impl Serialize, replaced: Option<&Path>, known: &[&str]) -> String {
    #[derive(Serialize)]
    struct Both<'a, T> {
        #[serde(flatten)]
        ours: &'a T,
        #[serde(flatten)]
        theirs: Map<String, Value>,
    }
    let mut theirs = fields_in(replaced);
    theirs.retain(|key, _| !known.contains(&&**key));
    let json = serde_json::to_string_pretty(&Both { ours: value, theirs });
    json.expect("our own structs always serialise") + "\n"
}

fn fields_in(path: Option<&Path>) -> Map<String, Value> {
    path.and_then(|path| read_object(path, |_| Ok(())).ok()).unwrap_or_default()
}

/// Indented, a long list of numbers would fill thousands of lines of a pull request.
pub(super) fn on_one_line<S: Serializer>(
    list: &impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(list).map_err(S::Error::custom)?.serialize(serializer)
}
