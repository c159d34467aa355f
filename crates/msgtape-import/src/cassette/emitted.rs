//! Reads the YAML that programs write, straight into JSON.
//!
//! The general parser spends most of an import's time, and refuses a quoted text whose lines are
//! indented too little, which libyaml accepts. This reader knows only what PyYAML, Psych and go-yaml
//! commonly emit. It gives up on anything else, and leaves it and every error to that parser.

use std::collections::HashMap;
use std::ops::Range;

use msgtape_protocol::json::{find_special, quote};
use msgtape_protocol::limits;
use msgtape_protocol::yaml::{BINARY, json_token};

/// The bytes at which a text without quotes may end.
const MAY_END_PLAIN: [bool; 256] = {
    let (bytes, mut table, mut at) = (b"\0\n\t:#,[]{}", [false; 256], 0);
    while at < bytes.len() {
        table[bytes[at] as usize] = true;
        at += 1;
    }
    table
};

/// The one document of `yaml` as JSON text, unless it is unusual or broken.
pub fn to_json(yaml: &str) -> Option<Vec<u8>> {
    if memchr::memchr(b'\r', yaml.as_bytes()).is_some() {
        return to_json(&yaml.replace("\r\n", "\n").replace('\r', "\n"));
    }
    let mut reader = Reader {
        text: yaml.strip_prefix("---\n").unwrap_or(yaml),
        at: 0,
        line_start: 0,
        json: Vec::with_capacity(yaml.len() + yaml.len() / 8),
        anchors: HashMap::new(),
        depth: 0,
    };
    reader.node(0, Context::Item)?;
    reader.skip_blanks();
    (reader.at == reader.text.len()).then_some(reader.json)
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    json: Vec<u8>,
    anchors: HashMap<&'a str, Range<usize>>,
    depth: usize,
}

/// What comes before a node.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// A dash, or nothing.
    Item,
    /// A key. The dashes of a list may then stand in that key's column.
    Value,
    /// A bracket, a comma or a key inside brackets.
    Flow,
}

impl<'a> Reader<'a> {
    /// A node, all of whose lines start at the column `indent` or later.
    fn node(&mut self, indent: usize, context: Context) -> Option<()> {
        self.depth += 1;
        (self.depth < limits::NESTING).then_some(())?;
        let (start, first_line) = (self.json.len(), self.line_start);
        let (mut anchor, mut tag, mut property_line) = (None, None, None);
        let is_empty = loop {
            self.skip_blanks();
            let is_outdented = self.line_start != first_line
                && context != Context::Flow
                && self.column() + usize::from(context == Context::Value && self.is_dash())
                    < indent;
            match self.byte() {
                _ if is_outdented || self.at == self.text.len() => break true,
                b'&' => anchor = Some(&self.word()[1..]),
                b'!' => tag = Some(self.word().trim_start_matches('!')),
                _ => break false,
            }
            property_line = Some(self.line_start);
        };
        let may_open = context != Context::Flow
            && property_line != Some(self.line_start)
            && (context == Context::Item || self.line_start != first_line);
        let column = self.column();
        match self.byte() {
            _ if is_empty => tag.is_none().then(|| self.push("null"))?,
            b'-' if self.is_dash() => may_open.then(|| self.sequence(column))??,
            b'[' | b'{' => self.flow()?,
            b'*' => self.alias()?,
            _ if self.scalar(indent, context, tag)? => {
                (may_open && tag != Some("binary")).then(|| self.json.insert(start, b'{'))?;
                self.mapping(column)?;
            }
            _ => {}
        }
        self.anchors.extend(anchor.map(|name| (name, start..self.json.len())));
        self.depth -= 1;
        Some(())
    }

    fn sequence(&mut self, column: usize) -> Option<()> {
        let mut separator = "[";
        while self.column() == column && self.is_dash() {
            self.push(std::mem::replace(&mut separator, ","));
            self.at += 1;
            self.node(column + 1, Context::Item)?;
            self.next_entry(column)?;
        }
        self.push("]");
        Some(())
    }

    /// The rest of a mapping, after its first key.
    fn mapping(&mut self, column: usize) -> Option<()> {
        loop {
            self.at += 1;
            self.push(":");
            self.node(column + 1, Context::Value)?;
            self.next_entry(column)?;
            if self.column() < column || self.at == self.text.len() {
                self.push("}");
                return Some(());
            }
            self.push(",");
            self.scalar(column + 1, Context::Item, None)?.then_some(())?;
        }
    }

    /// Moves to what follows an entry, which must be first on its line, and not indented further.
    fn next_entry(&mut self, column: usize) -> Option<()> {
        self.skip_blanks();
        let is_first =
            || self.text.as_bytes()[self.line_start..self.at].iter().all(|&it| it == b' ');
        (self.at == self.text.len() || (self.column() <= column && is_first())).then_some(())
    }

    fn flow(&mut self) -> Option<()> {
        let (open, close) = if self.byte() == b'[' { ("[", b']') } else { ("{", b'}') };
        self.push(open);
        self.at += 1;
        self.skip_blanks();
        while self.byte() != close {
            if open == "{" {
                self.scalar(0, Context::Flow, None)?.then(|| self.push(":"))?;
                self.at += 1;
            }
            self.node(0, Context::Flow)?;
            self.skip_blanks();
            if self.byte() != close {
                (self.byte() == b',').then(|| self.push(","))?;
                self.at += 1;
                self.skip_blanks();
                (self.byte() != close).then_some(())?;
            }
        }
        self.at += 1;
        self.json.push(close);
        Some(())
    }

    fn alias(&mut self) -> Option<()> {
        let name = &self.word()[1..];
        let span = self.anchors.get(name)?.clone();
        (self.json.len() + span.len() < 8 * self.text.len())
            .then(|| self.json.extend_from_within(span))
    }

    /// Says whether it is a key, in which case the colon is next.
    fn scalar(&mut self, indent: usize, context: Context, tag: Option<&str>) -> Option<bool> {
        let (start, line) = (self.json.len(), self.line_start);
        let mut plain = None;
        self.push("\"");
        match self.byte() {
            b'"' => self.double_quoted()?,
            b'\'' => self.single_quoted()?,
            b'|' if context != Context::Flow => self.literal(indent)?,
            b'-' | b'?' | b':' if self.is_blank(self.at + 1) => return None,
            b'\t' | 0 | b'!' | b'&' | b'*' | b'|' | b'>' | b'%' | b'@' | b'`' | b'#' => {
                return None;
            }
            b'[' | b']' | b'{' | b'}' | b',' => return None,
            b'-' | b'.' if self.column() == 0 => return None,
            _ => plain = self.plain(indent, context)?,
        }
        self.push("\"");
        let is_key = self.line_start == line && self.byte() == b':' && self.is_blank(self.at + 1);
        match (tag, plain.and_then(json_token)) {
            (Some("int" | "float" | "bool" | "null"), _) => return None,
            (Some("binary"), _) => {
                self.json.splice(start..start, format!("{{\"{BINARY}\":").into_bytes());
                self.push("}");
            }
            (_, Some(token)) if is_key => {
                drop(self.json.splice(start.., quote(token).into_bytes()))
            }
            (None, Some(token)) => drop(self.json.splice(start.., token.bytes())),
            _ => {}
        }
        Some(is_key)
    }

    /// Gives the text too, if it has one line.
    fn plain(&mut self, indent: usize, context: Context) -> Option<Option<&'a str>> {
        let mut is_first = true;
        loop {
            let start = self.at;
            loop {
                let rest = &self.text.as_bytes()[self.at..];
                self.at +=
                    rest.iter().take_while(|&&byte| !MAY_END_PLAIN[usize::from(byte)]).count();
                match self.byte() {
                    b'\n' | 0 => break,
                    b':' if self.is_blank(self.at + 1) => break,
                    b'\t' => return None,
                    b'#' if self.text.as_bytes()[self.at - 1] == b' ' => break,
                    b',' | b'[' | b']' | b'{' | b'}' if context == Context::Flow => break,
                    _ => self.at += 1,
                }
            }
            let line = self.text[start..self.at].trim_end_matches(' ');
            self.push_escaped(line);
            let end = (self.at, self.line_start);
            let breaks = if self.byte() == b'\n' { self.skip_breaks() } else { 0 };
            let is_over =
                breaks == 0 || self.column() < indent.max(1) || matches!(self.byte(), 0 | b'#');
            if is_over || (context == Context::Flow && b",]}".contains(&self.byte())) {
                (self.at, self.line_start) = end;
                return Some(is_first.then_some(line));
            }
            self.fold(breaks, " ");
            is_first = false;
        }
    }

    fn single_quoted(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let length = memchr::memchr2(b'\'', b'\n', rest.as_bytes())?;
            self.at += length;
            if self.byte() == b'\n' {
                self.push_escaped(rest[..length].trim_end_matches([' ', '\t']));
                let breaks = self.skip_breaks();
                self.fold(breaks, " ");
                continue;
            }
            self.at += 1;
            let is_doubled = self.byte() == b'\'';
            self.push_escaped(&rest[..length + usize::from(is_doubled)]);
            if !is_doubled {
                return Some(());
            }
            self.at += 1;
        }
    }

    /// Most escapes are JSON's too, so long runs are copied as they are.
    fn double_quoted(&mut self) -> Option<()> {
        self.at += 1;
        let bytes = self.text.as_bytes();
        loop {
            let (start, mut at) = (self.at, self.at);
            loop {
                at += find_special(&bytes[at..])?;
                let [b'\\', b'"' | b'\\' | b'n' | b'r' | b't', ..] = bytes[at..] else { break };
                at += 2;
            }
            self.at = at;
            let run = &self.text[start..at];
            self.push(if bytes[at] == b'\n' { run.trim_end_matches(' ') } else { run });
            match (bytes[at], bytes.get(at + 1)) {
                (b'"', _) => {
                    self.at += 1;
                    return Some(());
                }
                (b'\n', _) | (b'\\', Some(b'\n')) => {
                    self.at += usize::from(bytes[at] == b'\\');
                    let breaks = self.skip_breaks();
                    self.fold(breaks, if bytes[at] == b'\n' { " " } else { "" });
                }
                (b'\\', Some(&letter)) => self.escape(letter)?,
                _ => return None,
            }
        }
    }

    fn escape(&mut self, letter: u8) -> Option<()> {
        const LETTERS: &[u8] = b" /0abefvN_LP";
        const MEANINGS: [u32; 12] = [32, 47, 0, 7, 8, 27, 12, 11, 0x85, 0xa0, 0x2028, 0x2029];
        let digits =
            [(b'x', 2), (b'u', 4), (b'U', 8)].iter().find(|it| it.0 == letter).map_or(0, |it| it.1);
        let escape = self.text.get(self.at..self.at + 2 + digits)?;
        self.at += escape.len();
        let code = match digits {
            0 => MEANINGS[LETTERS.iter().position(|&it| it == letter)?],
            _ => u32::from_str_radix(&escape[2..], 16).ok().filter(|_| !escape.contains('+'))?,
        };
        match char::from_u32(code) {
            Some(character) => self.push_escaped(character.encode_utf8(&mut [0; 4])),
            // Half of a surrogate pair, which JSON spells the same way.
            None => (letter == b'u').then(|| self.push(escape))?,
        }
        Some(())
    }

    /// A block after `|`, which keeps its line breaks.
    fn literal(&mut self, indent: usize) -> Option<()> {
        let header = self.word();
        let digit = header[1..].trim_matches(['-', '+']);
        let mut column = match digit.as_bytes() {
            [] => None,
            [digit @ b'1'..=b'9'] => Some(indent.checked_sub(1)? + usize::from(digit - b'0')),
            _ => return None,
        };
        (self.byte() == b'\n' && header.len() <= 2 + digit.len()).then_some(())?;
        let (mut breaks, mut has_text) = (0, false);
        while self.byte() == b'\n' {
            let rest = &self.text[self.at + 1..];
            let line = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
            let spaces = line.len() - line.trim_start_matches(' ').len();
            breaks += 1;
            if spaces < line.len() || column.is_some_and(|column| spaces > column) {
                let column = *column.get_or_insert(spaces.max(indent).max(1));
                if spaces < column {
                    break;
                }
                (usize::from(!has_text)..breaks).for_each(|_| self.push("\\n"));
                self.push_escaped(&line[column..]);
                (breaks, has_text) = (0, true);
            } else if column.is_none() && spaces > 0 {
                return None;
            }
            self.line_start = self.at + 1;
            self.at = self.line_start + line.len();
        }
        (has_text && breaks > 0).then_some(())?;
        let kept = if header.contains('+') { breaks } else { usize::from(!header.contains('-')) };
        self.json.extend(b"\\n".repeat(kept));
        Some(())
    }

    /// One line break stands for `joint`, and each further one for itself.
    fn fold(&mut self, breaks: usize, joint: &str) {
        match breaks {
            1 => self.push(joint),
            _ => (1..breaks).for_each(|_| self.push("\\n")),
        }
    }

    /// Moves past spaces and line breaks, and counts the latter.
    fn skip_breaks(&mut self) -> usize {
        let mut breaks = 0;
        loop {
            match self.byte() {
                b' ' => {}
                b'\t' if breaks > 0 && self.line_start < self.at => {}
                b'\n' => (breaks, self.line_start) = (breaks + 1, self.at + 1),
                _ => return breaks,
            }
            self.at += 1;
        }
    }

    /// Also moves past comments.
    fn skip_blanks(&mut self) {
        self.skip_breaks();
        while self.byte() == b'#' && (self.at == 0 || self.is_blank(self.at - 1)) {
            self.at += self.text[self.at..].find('\n').unwrap_or(self.text.len() - self.at);
            self.skip_breaks();
        }
    }

    fn word(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let word =
            &rest[..rest.find([' ', '\n', '\t', ',', '[', ']', '{', '}']).unwrap_or(rest.len())];
        self.at += word.len();
        word
    }

    fn push(&mut self, json: &str) {
        self.json.extend_from_slice(json.as_bytes());
    }

    fn push_escaped(&mut self, text: &str) {
        let mut rest = text.as_bytes();
        while let Some(at) = find_special(rest) {
            self.json.extend_from_slice(&rest[..at]);
            match rest[at] {
                byte @ (b'"' | b'\\') => self.json.extend_from_slice(&[b'\\', byte]),
                control => self.push(quote(&char::from(control).to_string()).trim_matches('"')),
            }
            rest = &rest[at + 1..];
        }
        self.json.extend_from_slice(rest);
    }

    /// Zero at the end of the text.
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    fn column(&self) -> usize {
        self.at - self.line_start
    }

    fn is_blank(&self, at: usize) -> bool {
        matches!(self.text.as_bytes().get(at), None | Some(b' ' | b'\n' | b'\t'))
    }

    fn is_dash(&self) -> bool {
        self.byte() == b'-' && self.is_blank(self.at + 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const EMITTED: &str = r#"interactions:
- request:
    body: '{"a": "it''s",
      "b": 1}

      '
    headers: &id001
      accept: ['*/*', two words]
      empty: {}
      nothing:
      7:
      - - 1.50
        - !!binary |
          QUJD
          REVG
    plain: a long: text
      that goes on

      and on
  # A comment.
  response: !!python/object/new:_io.BytesIO
    again: *id001
    status: {code: 200, message: OK,
      more: ~}
    note: short # A comment.
    string: "one \"two\"\n\xE9\U0001F30A\L \
      \ three
      four\ud83d\ude00"
    kept: |+
      line

    stripped: |2-
        indented
      text
version: 1
"#;

    fn general(yaml: &str) -> Option<String> {
        msgtape_protocol::yaml::to_json(yaml).ok().map(|converted| converted.json)
    }

    fn ours(yaml: &str) -> Option<String> {
        super::to_json(yaml).map(|json| String::from_utf8(json).unwrap())
    }

    #[test]
    fn what_programs_emit_is_read_without_the_general_parser() {
        let yaml = EMITTED.replace("long: text", "long text");
        assert!(ours(&yaml).is_some());
        assert_eq!(ours(&yaml), general(&yaml));
        assert_eq!(ours(EMITTED), None);
    }

    #[test]
    fn a_quoted_text_need_not_be_indented() {
        assert_eq!(ours("a:\n  b: 'one\n  two'\n").unwrap(), r#"{"a":{"b":"one two"}}"#);
    }

    proptest! {
        #![proptest_config(testkit::generate::config(2000))]

        #[test]
        fn what_both_parsers_read_they_read_alike(
            damage in prop::collection::vec((any::<prop::sample::Index>(), r#"[]\[{}"'\\:,?|#é\n\t -]|: |- |\n  |"#, 0..3usize), 1..4),
        ) {
            let mut yaml: Vec<char> = EMITTED.replace("long: text", "long text").chars().collect();
            for (at, piece, removed) in damage {
                let at = at.index(yaml.len() - removed);
                yaml.splice(at..at + removed, piece.chars());
            }
            let yaml = String::from_iter(yaml);
            if let Some((ours, general)) = ours(&yaml).zip(general(&yaml)) {
                prop_assert_eq!(ours, general, "{}", yaml);
            }
        }
    }
}
