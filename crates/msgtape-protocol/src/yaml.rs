//! Turns YAML into JSON text, keeping key order and number tokens, so that one reader serves both.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use crate::json::{Document, Kind, quote, quote_into};
use crate::limits;

/// A binary scalar becomes an object with its base64 under this key.
pub const BINARY: &str = "!binary";

/// What aliases may add: this much, and [`ALIAS_FACTOR`] times the file's size.
const ALIAS_BYTES: usize = 16 << 20;
const ALIAS_FACTOR: usize = 10;

/// A noncharacter that stands in for the backslash of a surrogate's escape, which the parser rejects.
const HIDDEN_BACKSLASH: &str = "\u{fdd0}";

/// A YAML document as JSON.
#[derive(Debug, Default)]
pub struct Converted {
    /// The JSON text, which is empty if the YAML holds no value.
    pub json: String,
    /// The line of the first key that is a list or a mapping, as an unquoted `{{NAME}}` has.
    pub first_compound_key: Option<usize>,
    /// Each line that has a value, after the offset in `json` at which its values begin.
    lines: Vec<(usize, usize)>,
}

/// Text that cannot be read as YAML.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct YamlError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub cause: String,
}

impl Converted {
    /// The line of the YAML on which the value at this offset of the JSON was written.
    pub fn line_at(&self, offset: usize) -> usize {
        let before = &self.lines[..self.lines.partition_point(|&(start, _)| start <= offset)];
        before.last().map_or(1, |&(_, line)| line)
    }
}

/// Converts the one document of `yaml`.
pub fn to_json(yaml: &str) -> Result<Converted, YamlError> {
    let text = hide_surrogates(yaml);
    let mut writer = Writer {
        json: String::with_capacity(yaml.len()),
        has_hidden_backslashes: matches!(text, Cow::Owned(_)),
        alias_room: ALIAS_BYTES + ALIAS_FACTOR * yaml.len(),
        ..Writer::default()
    };
    for parsed in Parser::new_from_str(&text) {
        let (event, span) = parsed.map_err(|error| describe(&error))?;
        // The parser places a value that was left out at whatever comes next.
        if !matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if matches!(&**text, "" | "~"))
        {
            writer.line = span.start.line();
        }
        writer.event(event).map_err(|cause| YamlError { line: span.start.line(), cause })?;
    }
    let Writer { json, first_compound_key, lines, .. } = writer;
    Ok(Converted { json, first_compound_key, lines })
}

fn describe(error: &ScanError) -> YamlError {
    // The parser reads ahead, and so meets its own limit on brackets before we meet ours.
    let cause = if error.info().contains("recursion limit") {
        too_deep()
    } else {
        format!("invalid YAML: {}", error.info())
    };
    YamlError { line: error.marker().line(), cause }
}

fn too_deep() -> String {
    format!("nested deeper than the limit of {}", limits::NESTING)
}

#[derive(Default)]
struct Writer {
    json: String,
    open: Vec<Container>,
    anchors: HashMap<usize, Range<usize>>,
    alias_room: usize,
    has_hidden_backslashes: bool,
    line: usize,
    lines: Vec<(usize, usize)>,
    first_compound_key: Option<usize>,
}

struct Container {
    start: usize,
    anchor: usize,
    is_mapping: bool,
    /// How many keys and values it has so far.
    nodes: usize,
}

impl Writer {
    fn event(&mut self, event: Event<'_>) -> Result<(), String> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let start = self.begin_node();
                self.scalar(&text, style, tag.as_deref());
                self.end_node(start, anchor);
            }
            Event::Alias(anchor) => self.alias(anchor)?,
            Event::SequenceStart(anchor, _) => self.open(anchor, false)?,
            Event::MappingStart(anchor, _) => self.open(anchor, true)?,
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some(Container { start, anchor, is_mapping, .. }) = self.open.pop() {
                    self.json.push(if is_mapping { '}' } else { ']' });
                    self.end_node(start, anchor);
                }
            }
            Event::DocumentStart(_) if !self.json.is_empty() => {
                return Err("only one YAML document is read, and a second starts here".into());
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, anchor: usize, is_mapping: bool) -> Result<(), String> {
        if self.open.len() == limits::NESTING {
            return Err(too_deep());
        }
        let start = self.begin_node();
        self.json.push(if is_mapping { '{' } else { '[' });
        self.open.push(Container { start, anchor, is_mapping, nodes: 0 });
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<(), String> {
        let span =
            self.anchors.get(&anchor).ok_or("an alias refers to a value that holds it")?.clone();
        self.alias_room = self.alias_room.checked_sub(span.len()).ok_or_else(|| {
            format!("YAML aliases expand past the limit of {} MiB plus {ALIAS_FACTOR} times the file's size", ALIAS_BYTES >> 20)
        })?;
        let start = self.begin_node();
        self.json.extend_from_within(span);
        self.end_node(start, 0);
        Ok(())
    }

    fn begin_node(&mut self) -> usize {
        match self.open.last() {
            Some(Container { nodes: 0, .. }) | None => {}
            Some(parent) => {
                self.json.push(if parent.is_mapping && parent.nodes % 2 == 1 { ':' } else { ',' })
            }
        }
        if self.lines.last().is_none_or(|&(_, line)| line != self.line) {
            self.lines.push((self.json.len(), self.line));
        }
        self.json.len()
    }

    fn end_node(&mut self, start: usize, anchor: usize) {
        if let Some(parent) = self.open.last_mut() {
            let is_key = parent.is_mapping && parent.nodes % 2 == 0;
            parent.nodes += 1;
            if is_key && !self.json[start..].starts_with('"') {
                self.make_key(start);
            }
        }
        if anchor != 0 {
            self.anchors.insert(anchor, start..self.json.len());
        }
    }

    /// A JSON key is a string. A list stands for its first string: VCR.py writes aiohttp's header
    /// names so.
    fn make_key(&mut self, start: usize) {
        let written = self.json.split_off(start);
        let key = match Document::parse(&written).ok().as_ref().map(Document::root) {
            Some(list) if matches!(list.kind(), Kind::Array | Kind::Object) => {
                self.first_compound_key.get_or_insert(self.line);
                // The anchors inside it would point at text that is gone.
                self.anchors.retain(|_, span| span.end <= start);
                list.walk().find_map(|value| value.as_str()).unwrap_or_default().into_owned()
            }
            Some(_) => written.clone(),
            None => String::new(),
        };
        quote_into(&key, &mut self.json);
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>) {
        let tag = tag.map(|tag| tag.suffix.as_str());
        let is_typed = style == ScalarStyle::Plain && tag.is_none()
            || matches!(tag, Some("int" | "float" | "bool" | "null"));
        if tag == Some("binary") {
            self.json.extend(["{\"", BINARY, "\":", &quote(text), "}"]);
        } else if let Some(token) = json_token(text).filter(|_| is_typed) {
            self.json.push_str(token);
        } else if !self.has_hidden_backslashes {
            quote_into(text, &mut self.json);
        } else {
            // Only between double quotes was it an escape, which JSON spells the same way.
            let backslash = if style == ScalarStyle::DoubleQuoted { "\\" } else { "\\\\" };
            self.json.push_str(&quote(text).replace(HIDDEN_BACKSLASH, backslash));
        }
    }
}

/// What a plain scalar is in JSON, unless it is a string.
pub fn json_token(text: &str) -> Option<&str> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        "true" | "True" | "TRUE" => Some("true"),
        "false" | "False" | "FALSE" => Some("false"),
        _ => is_number(text).then_some(text),
    }
}

/// PyYAML writes the string `1e5` without quotes: its numbers have a dot and a signed exponent.
fn is_number(text: &str) -> bool {
    let is_yaml_float = |(mantissa, exponent): (&str, &str)| {
        mantissa.contains('.') && exponent.starts_with(['+', '-'])
    };
    text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        && text.split_once(['e', 'E']).is_none_or(is_yaml_float)
        && Document::parse(text).is_ok()
}

fn hide_surrogates(yaml: &str) -> Cow<'_, str> {
    let mut hidden = String::new();
    let (mut copied, mut next_escape) = (0, 0);
    for at in memchr::memchr_iter(b'\\', yaml.as_bytes()) {
        if at < next_escape {
            continue;
        }
        next_escape = at + 2;
        let unit = yaml[at..]
            .strip_prefix("\\u")
            .and_then(|rest| u16::from_str_radix(rest.get(..4)?, 16).ok());
        match unit {
            Some(0xd800..=0xdfff) => {
                hidden.extend([&yaml[copied..at], HIDDEN_BACKSLASH]);
                copied = at + 1;
            }
            Some(0xfdd0) => return yaml.into(),
            _ => {}
        }
    }
    if copied == 0 || yaml.contains(HIDDEN_BACKSLASH) {
        yaml.into()
    } else {
        (hidden + &yaml[copied..]).into()
    }
}
