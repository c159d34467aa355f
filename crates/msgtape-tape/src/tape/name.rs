//! Tape names that are safe on every system.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::layout::is_left_over;
use crate::Error;
use crate::error::At;

/// Leaves room for a sibling folder's suffix within the usual 255 bytes.
const SEGMENT_BYTES: usize = 200;
const NAME_BYTES: usize = 1000;
const FORBIDDEN: [char; 8] = ['\\', ':', '*', '?', '"', '<', '>', '|'];

/// A tape's path below a folder of tapes, with `/` between its segments. It cannot leave that
/// folder, and Linux, macOS and Windows can all check it out.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TapeName(String);

/// Why a name is not safe.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is not a safe tape name: {cause}")]
pub struct NameError {
    name: String,
    cause: &'static str,
}

impl TapeName {
    /// Whether Windows takes a file of this name for a device.
    pub fn is_device(segment: &str) -> bool {
        let stem = segment.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
        matches!(
            stem.as_bytes(),
            b"CON"
                | b"PRN"
                | b"AUX"
                | b"NUL"
                | [b'C', b'O', b'M', b'0'..=b'9']
                | [b'L', b'P', b'T', b'0'..=b'9']
        )
    }

    /// The nearest safe name to any text, such as a test's id. Different texts may give one name.
    pub fn sanitised(text: &str) -> Self {
        let segments = text.split('/').filter(|segment| !matches!(*segment, "" | "." | ".."));
        let mut segments: Vec<String> = segments.map(sanitised_segment).collect();
        while segments.iter().map(|segment| segment.len() + 1).sum::<usize>() > NAME_BYTES {
            segments.remove(0);
        }
        Self(if segments.is_empty() { "tape".into() } else { segments.join("/") })
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The tape's folder below `root`, which need not exist. Fails if a link leads out of `root`.
    pub fn within(&self, root: &Path) -> Result<PathBuf, Error> {
        let mut folder = root.to_owned();
        for segment in self.0.split('/') {
            folder.push(segment);
            if folder.is_symlink()
                && !folder.canonicalize().at(&folder)?.starts_with(root.canonicalize().at(root)?)
            {
                let cause = format!("a symbolic link that leads out of {}", root.display());
                return Err(Error::invalid(&folder, cause));
            }
        }
        Ok(folder)
    }
}

impl FromStr for TapeName {
    type Err = NameError;

    fn from_str(name: &str) -> Result<Self, NameError> {
        let too_long = (name.len() > NAME_BYTES).then_some("it is too long");
        match too_long.or_else(|| name.split('/').find_map(objection)) {
            Some(cause) => Err(NameError { name: name.into(), cause }),
            None => Ok(Self(name.into())),
        }
    }
}

impl fmt::Display for TapeName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn objection(segment: &str) -> Option<&'static str> {
    Some(if segment.is_empty() {
        "it is empty, or has a slash at an end or two in a row"
    } else if segment.starts_with(['.', ' ']) || segment.ends_with(['.', ' ']) {
        "a part of it starts or ends with a dot or a space"
    } else if segment.contains(is_forbidden) {
        r#"it has a control character or one of \ : * ? " < > |"#
    } else if segment.len() > SEGMENT_BYTES {
        "a part of it is longer than 200 bytes"
    } else if TapeName::is_device(segment) {
        "Windows reserves that name for a device"
    } else if is_left_over(Path::new(segment)) {
        "that ending marks an unfinished recording"
    } else {
        return None;
    })
}

fn sanitised_segment(segment: &str) -> String {
    let mut safe = segment.replace(is_forbidden, "_");
    while safe.len() > SEGMENT_BYTES - 2 {
        safe.pop();
    }
    match safe.trim_matches(['.', ' ']) {
        safe if objection(safe).is_some() => format!("_{safe}_"),
        safe => safe.into(),
    }
}

fn is_forbidden(character: char) -> bool {
    character.is_control() || FORBIDDEN.contains(&character)
}
