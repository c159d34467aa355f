//! The name of a test's own tape.

use msgtape_tape::TapeName;
use serde::Deserialize;
use sha2::{Digest, Sha256};

const PART_CHARACTERS: usize = 80;

/// A test, as its runner knows it.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TestId {
    /// A pytest node id, such as `tests/test_login.py::test_retry[529]`.
    Pytest(String),
    /// A JavaScript test.
    Node {
        /// Its file's path from the working folder, with `/` between its segments.
        file: String,
        /// Its title, after those of its suites.
        name: String,
    },
    /// Any other test: the folders that lead to its tape, and the tape's own name.
    Parts(Vec<String>),
}

impl TestId {
    /// A name that is safe on every system. A hash tells apart the ids that had to change.
    ///
    /// Users' tapes are stored under these names, so they must never change.
    pub fn tape_name(&self) -> String {
        match self {
            Self::Pytest(id) => {
                let id = without_xdist_group(id);
                let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
                let path = path.replace(".py::", "/").replace("::", "/");
                let mut parts: Vec<_> = path.split('/').map(String::from).collect();
                parts.last_mut().expect("a split gives a part").push_str(parameters);
                safe_name(&parts, id)
            }
            Self::Node { file, name } => {
                let stem = match file.rsplit_once('.') {
                    Some((stem, ending)) if !ending.contains(['/', '-']) => stem,
                    _ => file,
                };
                let folders = stem.strip_suffix(".test").unwrap_or(stem).split('/');
                Self::Parts(folders.chain([&**name]).map(String::from).collect()).tape_name()
            }
            Self::Parts(parts) => safe_name(parts, &parts.join("/")),
        }
    }
}

/// pytest-xdist appends `@group` to an id under `--dist loadgroup`.
fn without_xdist_group(id: &str) -> &str {
    let tail = id.rfind([']', '/', ':']).map_or(0, |at| at + 1);
    id[tail..].find('@').map_or(id, |at| &id[..tail + at])
}

fn safe_name(parts: &[String], id: &str) -> String {
    let safe: Vec<_> = parts.iter().map(|part| safe_part(part)).collect();
    let name = safe.join("/");
    if safe == parts {
        return name;
    }
    let digest = Sha256::digest(id);
    format!("{name}-{:02x}{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2], digest[3])
}

fn safe_part(part: &str) -> String {
    let is_device = !part.contains(['.', ' ']) && TapeName::is_device(part);
    let mut safe = String::from(if is_device { "_" } else { "" });
    let mut was_safe = true;
    for character in part.chars() {
        let is_safe = character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
        if is_safe || was_safe {
            safe.push(if is_safe { character } else { '_' });
        }
        was_safe = is_safe;
    }
    safe.truncate(PART_CHARACTERS);
    safe
}
