//! Reads a script file.

use std::path::Path;

use msgtape_protocol::Script;
use msgtape_tape::files::lines;
use msgtape_tape::{Error, Tape};

use super::classify;

/// The key that a script starts with, and the likely mistakes for it.
const OUTER_KEYS: [&str; 4] = ["steps", "step", "script", "reply"];

/// The keys that a list of steps is likely to start with.
const OPENING_KEYS: [&str; 6] = ["reply", "when", "expect", "repeat", "status", "fault"];

/// Whether a file starts as a script does. A YAML file that is no cassette is taken for one, so that
/// a mistake in its first key is reported with its line.
pub fn is_script(start: &[u8], is_yaml: bool) -> bool {
    let text = String::from_utf8_lossy(start);
    let is_content = |line: &&str| !line.trim_start().starts_with('#') && line.trim() != "---";
    let content = text.split(['\n', '\r']).filter(is_content).flat_map(str::chars);
    let opening = String::from_iter(content.take_while(|&it| it != ':').take(200));
    let key = opening.trim_matches(|it: char| it.is_whitespace() || "[{-\"'".contains(it));
    let is_list = opening.trim_start().starts_with(['[', '-']);
    OUTER_KEYS.iter().any(|outer| key.eq_ignore_ascii_case(outer))
        || (is_list && OPENING_KEYS.contains(&key))
        || (is_yaml && matches!(classify::by_start(start, true), classify::Start::Other(_)))
}

pub fn read(path: &Path, bytes: &[u8]) -> Result<Tape, Error> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = lines(&bytes[..error.valid_up_to()]) + 1;
        Error::invalid(path, format!("line {line}: it is not UTF-8; save it as that"))
    })?;
    let script = Script::parse(text).map_err(|mistake| Error::invalid(path, mistake))?;
    Ok(Tape { path: path.into(), ..script.into() })
}
