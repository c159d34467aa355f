//! Finds the value that follows a secret's name, in config files, commands, tables and code.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::names::{KEYWORDS, Naming, describes};
use super::values::{has_digit, has_letter, has_random_run, is_in, is_random, is_scrambled, words};
use super::{Found, Secret, first, leading, literals, span_of, tables};

const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];
const LONGEST_NAME: usize = 100;
/// How far a closing quote is looked for. A longer value ends at a space, as if it had no quotes.
const LONGEST_QUOTED: usize = 512;

/// What code takes its settings from.
const RECEIVERS: &str =
    "args cfg config data env local module os process req self settings this var";

static KEYWORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
    literals(KEYWORDS.iter().flat_map(|&word| {
        [word.to_owned(), word.to_uppercase(), word[..1].to_uppercase() + &word[1..]]
    }))
});

/// How a value is joined to its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Joint {
    /// `NAME=value`, `--name value`, `<name>value`, netrc: code is seldom written so.
    Setting,
    /// `name=value`
    Argument,
    /// `name = value`
    Equals,
    /// `name: value`
    Colon,
    /// A space, a comma, a table's rule or a line break: most such words are no values at all.
    Loose,
    /// An item of a list under the name.
    Item,
}

struct Value<'a> {
    text: &'a str,
    is_quoted: bool,
    /// What follows it.
    rest: &'a str,
}

pub fn find(text: &str, found: &mut Found) {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let (mut done, mut rows) = (0, tables::Rows::default());
    for keyword in KEYWORD.find_iter(text) {
        if keyword.start() < done {
            continue;
        }
        let start = done + text[done..keyword.start()].trim_end_matches(is_name).len();
        let name = leading(&text[start..], is_name);
        done = start + name.len();
        let Some(naming) = Naming::of(name).filter(|_| name.len() <= LONGEST_NAME) else {
            continue;
        };
        if tables::find_below(text, start..done, naming, &mut rows, found).is_some()
            && ends_line(&text[done..])
        {
            continue;
        }
        let (after_name, before) = (&text[done..], found.len());
        let mut next = joint(&text[..start], name, after_name);
        while let Some((joint, rest)) = next {
            let value = Value::at(rest, name, joint);
            let span = span_of(text, value.text);
            if value.is_secret(naming, joint) {
                done = span.end;
                found.push((span, Secret::Credential));
            } else if span.len() > LONGEST_QUOTED {
                // Reading it again for each name inside it would take quadratic time.
                done = span.end;
            }
            // A Terraform plan shows the old value and the new.
            next = value.rest.strip_prefix(" -> ").map(|new| (joint, new));
            if joint == Joint::Item && done == span_of(text, value.text).end {
                next = next_item(value.rest).map(|item| (joint, item));
            }
        }
        if found.len() == before && name != "PASS" {
            let value = at_end_of_line(after_name, naming);
            found.extend(value.map(|value| (span_of(text, value), Secret::Credential)));
        }
    }
}

/// Finds `NAME=value` where the name says nothing, and the value can only be a key.
pub fn find_unnamed(text: &str, found: &mut Found) {
    let is_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    for at in memchr::memchr_iter(b'=', text.as_bytes()) {
        let name = &text[text[..at].trim_end_matches(is_name).len()..at];
        if name.contains('_') && !describes(name) {
            let rest = text[at + 1..].trim_start_matches(QUOTES);
            let value = leading(first(rest, LONGEST_QUOTED), |c| {
                c.is_ascii_alphanumeric() || "+/=_-".contains(c)
            });
            let is_whole = !rest[value.len()..]
                .starts_with(|c: char| c.is_ascii_graphic() && !QUOTES.contains(&c));
            let is_key = is_whole
                && value.len() >= 24
                && has_digit(value)
                && has_random_run(value)
                && !value.starts_with('/');
            found.extend(is_key.then(|| (span_of(text, value), Secret::Credential)));
        }
    }
}

/// A random value a few words after the name, as in `Unseal Key 1: ...` and `TOKEN || "..."`.
fn at_end_of_line(after_name: &str, naming: Naming) -> Option<&str> {
    const LONGEST_GAP: usize = 40;
    let line = leading(first(after_name, LONGEST_GAP + 100), |c| c != '\n');
    let (gap, word) = line.trim_end().rsplit_once(' ')?;
    let is_marked = gap.ends_with(':') || (naming != Naming::Hint && word.starts_with(QUOTES));
    let is_marked = is_marked && !gap.contains(',');
    let value = Value::quoted(word).unwrap_or_else(|| Value::bare(word)).text;
    let is_key = value.len() >= 12 && has_digit(value) && is_scrambled(value) && naming.fits(value);
    (is_marked && is_key && gap.len() <= LONGEST_GAP && ends_line(&after_name[line.len()..]))
        .then_some(value)
}

/// How the name is joined to a value, and the text from that value on.
fn joint<'a>(before: &str, name: &str, after: &'a str) -> Option<(Joint, &'a str)> {
    let closed = after.trim_start_matches(['"', '\'', '`', ']', '*']);
    if let Some(field) = value_field(closed) {
        return joint("", "value", field);
    }
    // As in `<property name="password">value</property>`.
    let in_element = after
        .strip_prefix("\">")
        .filter(|_| before.ends_with("name=\"") || before.ends_with("key=\""));
    if let Some(element) = value_element(closed).or(in_element.filter(|it| is_whole_content(it))) {
        return Some((Joint::Setting, element));
    }
    // A shell's or Compose's `${NAME:-default}`.
    if before.ends_with("${") {
        return Some((Joint::Setting, after.strip_prefix(":-").or(after.strip_prefix(":="))?));
    }
    let spaced = closed.trim_start_matches(BLANKS);
    let after_any = |marks: &[&str]| marks.iter().find_map(|mark| spaced.strip_prefix(mark));
    let is_flag = name.starts_with("--");
    if let Some(fallback) = fallback(before, name, spaced) {
        return Some((Joint::Equals, fallback));
    }
    let (joint, rest) = if after_any(&["==", "::"]).is_some() {
        return None;
    } else if let Some(rest) = after_any(&[":=", "?=", "=>"]) {
        (Joint::Equals, rest)
    } else if let Some(rest) = spaced.strip_prefix('=') {
        let is_tight = spaced.len() == closed.len();
        if is_tight && rest.starts_with(BLANKS) && !rest.trim_start().starts_with(QUOTES) {
            return None;
        }
        let is_setting = is_flag || before.ends_with(';') || !name.contains(char::is_lowercase);
        let tight = if is_setting { Joint::Setting } else { Joint::Argument };
        (if is_tight { tight } else { Joint::Equals }, rest)
    } else if name == "PASS" {
        // A test runner's verdict.
        return None;
    } else if let Some(rest) = spaced.strip_prefix(':') {
        (Joint::Colon, without_type(rest.strip_prefix("** ").unwrap_or(rest)))
    } else if let Some(rest) = closed.strip_prefix('>').filter(|_| !before.ends_with('/')) {
        let is_element = first(rest, LONGEST_QUOTED).contains(&format!("</{name}>"));
        is_element.then_some((Joint::Setting, rest.strip_prefix("<![CDATA[").unwrap_or(rest)))?
    } else if let Some(rest) = after_any(&[",", "("]) {
        // A command's arguments may be listed one on each line.
        let rest = if is_flag { rest.trim_start() } else { rest.trim_start_matches(BLANKS) };
        rest.starts_with(QUOTES).then_some((Joint::Loose, rest))?
    } else if let Some(rest) = after_any(&["|", "│", "is:", "is ", "to "]) {
        (Joint::Loose, rest)
    } else if spaced.len() < closed.len() {
        let is_netrc = name == "password" && before.split_whitespace().nth_back(1) == Some("login");
        let is_setting = is_flag || is_netrc || name == "requirepass" || before.ends_with("ENV ");
        let is_prose = [", ", " the ", " and ", " or "].iter().any(|word| before.ends_with(word));
        let is_setting = is_setting && !spaced.starts_with('-') && !is_prose;
        if !is_setting && (name == "pass" || name.ends_with("-pass")) {
            return None;
        }
        (if is_setting { Joint::Setting } else { Joint::Loose }, spaced)
    } else {
        return None;
    };
    let rest = rest.trim_start_matches(BLANKS);
    let in_brackets =
        rest.strip_prefix('[').map(str::trim_start).filter(|it| it.starts_with(QUOTES));
    if let Some(item) = in_brackets.or_else(|| next_item(rest).filter(|_| !rest.starts_with(','))) {
        return Some((Joint::Item, item));
    }
    // YAML may put the value on the next line.
    let line_end = rest.trim_start_matches(['|', '>', '-']);
    if joint == Joint::Colon && line_end.starts_with(['\r', '\n']) {
        return Some((Joint::Loose, line_end.trim_start()));
    }
    Some((joint, rest))
}

/// What code falls back on when a variable is not set, as in `getenv("NAME", "...")`.
fn fallback<'a>(before: &str, name: &str, after: &'a str) -> Option<&'a str> {
    let call = before.trim_end_matches(QUOTES);
    let is_lookup = ["env(", "Env(", "get(", "fetch(", "config(", "Property("]
        .iter()
        .any(|it| call.ends_with(it));
    let after = after.trim_start_matches([')', ' ']);
    let operator = ["||", "??", "?:", "or "].iter().find_map(|it| after.strip_prefix(it));
    let value =
        operator.or(after.strip_prefix(',').filter(|_| is_lookup))?.trim_start_matches(BLANKS);
    let value = value.strip_prefix("default=").unwrap_or(value);
    (value.starts_with(QUOTES) && name.contains(char::is_uppercase)).then_some(value)
}

/// What follows `value` in a pair such as Kubernetes' `name: DB_PASSWORD`, `value: ...`.
fn value_field(after_name: &str) -> Option<&str> {
    // Between them may be a line's number or a diff's mark.
    let gap = leading(first(after_name, 60), |c| !c.is_alphabetic() && c != '=');
    let field = &after_name[gap.len()..];
    let rest = ["value", "Value", "ParameterValue"].iter().find_map(|it| field.strip_prefix(it))?;
    rest.trim_start_matches(['"', '\'', ' ']).starts_with([':', '=']).then_some(rest)
}

/// The same in XML, as in Hadoop's `<name>` and `<value>`, or a property list's `<key>` and `<string>`.
fn value_element(after_name: &str) -> Option<&str> {
    let rest = ["</name>", "</key>"].iter().find_map(|end| after_name.strip_prefix(end))?;
    ["<value>", "<string>"].iter().find_map(|start| rest.trim_start().strip_prefix(start))
}

/// Whether an element holds one word, which unlike a label is no capitalised word.
fn is_whole_content(content: &str) -> bool {
    let word = leading(first(content, LONGEST_QUOTED), |c| c != '<' && !c.is_whitespace());
    content[word.len()..].starts_with("</")
        && (has_digit(word) || is_scrambled(word) || word.starts_with(char::is_lowercase))
}

/// The next item of a list in YAML or JSON.
fn next_item(rest: &str) -> Option<&str> {
    let in_json = rest.strip_prefix(',').map(str::trim_start).filter(|it| it.starts_with(QUOTES));
    let line = rest.trim_start_matches(BLANKS).strip_prefix(['\r', '\n']);
    in_json.or_else(|| line?.trim_start().strip_prefix("- "))
}

/// Passes over the type in `password: str = "..."`.
fn without_type(rest: &str) -> &str {
    let kind = leading(first(rest, 40), |c| c.is_ascii_alphabetic() || " &'[]<>|".contains(c));
    rest[kind.len()..].strip_prefix("= ").filter(|_| kind.ends_with(' ')).unwrap_or(rest)
}

impl<'a> Value<'a> {
    fn at(text: &'a str, name: &str, joint: Joint) -> Self {
        // Python's bytes and raw strings.
        let prefixed = text.strip_prefix(['b', 'r']).filter(|rest| rest.starts_with(QUOTES));
        let wrappers = ["[]byte(", "Buffer.from(", "SecretStr(", "Secret::new(", "String::from("];
        let wrapped = wrappers
            .iter()
            .find_map(|it| text.strip_prefix(it).filter(|rest| rest.starts_with(QUOTES)));
        let text = prefixed.or(wrapped).unwrap_or(text);
        Self::quoted(text).unwrap_or_else(|| {
            let bare = text.strip_prefix(QUOTES).unwrap_or(text);
            Self::phrase(bare, name, joint).unwrap_or_else(|| Self::bare(bare))
        })
    }

    fn quoted(text: &'a str) -> Option<Self> {
        let inside = text.strip_prefix(QUOTES)?;
        let line = leading(first(inside, LONGEST_QUOTED), |c| c != '\n');
        let mut ends = line.match_indices(&text[..1]).map(|(at, _)| at);
        let end = ends.find(|at| !inside[at + 1..].starts_with(char::is_alphanumeric))?;
        Some(Self { text: &inside[..end], is_quoted: true, rest: &inside[end + 1..] })
    }

    /// Several words with no quotes around them, which `.env` files and YAML allow.
    fn phrase(text: &'a str, name: &str, joint: Joint) -> Option<Self> {
        let phrase = leading(first(text, LONGEST_QUOTED), |c| c.is_ascii_lowercase() || c == ' ');
        let (phrase, rest) = text.split_at(phrase.trim_end().len());
        let is_named = words(name).any(|word| is_in("passphrase mnemonic", word));
        let is_phrase =
            (is_named && !matches!(joint, Joint::Loose | Joint::Item)) || joint == Joint::Setting;
        let is_long = phrase.split(' ').count() >= 3 && !name.starts_with('-');
        (is_phrase && is_long && ends_line(rest)).then_some(Self {
            text: phrase,
            is_quoted: true,
            rest,
        })
    }

    fn bare(text: &'a str) -> Self {
        let is_end = |&(at, character): &(usize, char)| {
            let next = &text[at + character.len_utf8()..];
            match character {
                '"' | '\'' | '`' => !next.starts_with(char::is_alphanumeric),
                '<' => next.starts_with('/'),
                // The next parameter of a query or a connection string.
                '&' | ';' | ',' => {
                    let is_name = |c: char| {
                        c.is_ascii_alphabetic() || "_-".contains(c) || (c, character) == (' ', ';')
                    };
                    let name = leading(first(next, 40), is_name);
                    name.len() > 1 && next[name.len()..].starts_with('=')
                }
                _ => character.is_whitespace() || character.is_control(),
            }
        };
        let end = text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at);
        let value = text[..end].trim_end_matches([',', ';', ')', '}', ']', '>', '.', ':']);
        // Three dots say that something was left out.
        let value = if text[value.len()..].starts_with("...") { &text[..end] } else { value };
        Self { text: value, is_quoted: false, rest: &text[value.len()..] }
    }

    fn is_secret(&self, naming: Naming, joint: Joint) -> bool {
        let text = self.text;
        let is_telling = match (joint, naming) {
            (Joint::Loose | Joint::Item, Naming::Password) => {
                text.len() >= 7
                    && has_letter(text)
                    && !text.ends_with(':')
                    && !text.contains(' ')
                    && (has_digit(text) || has_random_run(text))
            }
            (Joint::Loose | Joint::Item, _) => {
                let is_pair = text.trim_end_matches('=').contains(['=', ':']);
                has_random_run(text) && (!is_pair || (self.is_quoted && text.len() >= 40))
            }
            (Joint::Setting, _) => true,
            _ => !self.is_label(),
        };
        let is_constant =
            text.contains('_') && !text.contains(char::is_lowercase) && !is_scrambled(text);
        is_telling
            && (joint == Joint::Setting || !is_constant)
            && naming.fits(text)
            && (self.is_quoted || !self.is_code(joint))
    }

    /// Whether it speaks of a secret, as `"Enter a password"` and `"access_token"` do.
    fn is_label(&self) -> bool {
        let text = self.text;
        let names_one = words(text).any(|word| is_in("password passwd secret token key", word));
        let is_sentence = text.contains(' ') && text.starts_with(|c: char| !c.is_lowercase());
        let is_words = !has_digit(text) && !is_scrambled(text);
        let is_hyphenated = text.matches('-').count() > 1 && !text.contains(' ');
        (is_words && ((names_one && !is_hyphenated) || is_sentence))
            || (names_one && is_sentence && text.matches(' ').count() >= 3)
    }

    fn is_code(&self, joint: Joint) -> bool {
        let Self { text, rest, .. } = *self;
        let is_mixed = has_digit(text);
        if ["ConvertTo-", "Get-", "New-", "Read-"].iter().any(|verb| text.starts_with(verb)) {
            return true;
        }
        if joint != Joint::Setting && ["[", "&[", "("].iter().any(|start| text.starts_with(start)) {
            return true;
        }
        // `getApiKey` changes its case as often as a key does.
        if is_scrambled(text) && (is_mixed || !text.contains(['(', '.'])) {
            return false;
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let name = leading(text, is_name);
        let after_name = &text[name.len()..];
        let is_listed =
            rest.starts_with([',', ')']) || (rest.starts_with(';') && joint != Joint::Setting);
        if after_name.is_empty() {
            let is_word = !text.contains('_') && !is_listed;
            return match joint {
                Joint::Colon if rest.starts_with(';') => true,
                _ if is_mixed => (is_listed && text.contains('_')) || text.len() < 6,
                Joint::Setting | Joint::Loose | Joint::Item => is_listed,
                Joint::Argument => !is_word,
                Joint::Equals => {
                    !is_word
                        || !ends_line(rest)
                        || !(is_random(text)
                            || (text.len() >= 12 && !text.contains(char::is_uppercase)))
                }
                Joint::Colon => {
                    !is_word || !ends_line(rest) || text.starts_with(char::is_uppercase)
                }
            };
        }
        let is_member = after_name.starts_with('.')
            && text.chars().all(|c| is_name(c) || ".?!".contains(c))
            && (is_listed || is_in(RECEIVERS, name) || (joint != Joint::Setting && !is_mixed));
        let is_operator = name.is_empty() && !is_mixed && joint != Joint::Setting;
        let goes_on = ["(", "[", "<", "{", "::", "->", "?.", "!("];
        is_member
            || is_operator
            || goes_on.iter().any(|mark| after_name.starts_with(mark))
            || (after_name.starts_with('.') && after_name.contains(['(', '[']))
    }
}

fn ends_line(rest: &str) -> bool {
    let rest = first(rest, 80).trim_start_matches(BLANKS);
    rest.is_empty() || rest.starts_with(['\r', '\n', '#', '"'])
}
