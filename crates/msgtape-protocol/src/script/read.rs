//! Reads a script from JSON or YAML, and names the line of each mistake.

use std::borrow::Cow;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::step::{Subject, Written};
use super::{Script, ScriptError, Step};
use crate::json::{Document, Json, Kind, Object};

const STEP_KEYS: [&str; 11] = [
    "reply",
    "when",
    "expect",
    "repeat",
    "stop",
    "usage",
    "status",
    "fault",
    "headers",
    "message",
    "delta_chars",
];
const BLOCK_KEYS: [&str; 7] =
    ["text", "thinking", "tool", "input", "advisor", "advisor_error", "block"];
const WHEN_KEYS: [&str; 4] = ["user", "system", "model", "tool"];

/// The server writes these to fit the body that it sends.
const FRAMING_HEADERS: [&str; 3] = ["content-length", "content-encoding", "transfer-encoding"];

type Read<T> = Result<T, ScriptError>;

/// Turns an offset in the JSON into a line of what was written.
struct Reader<'a>(&'a dyn Fn(usize) -> Option<usize>);

impl Script {
    /// Reads YAML or JSON.
    #[cfg(feature = "yaml")]
    pub fn parse(text: &str) -> Read<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if Document::parse(text).is_ok() {
            return Self::from_json(text);
        }
        let mistake = |line, cause: &str| ScriptError { line: Some(line), cause: cause.into() };
        // YAML would take such a line for text, and the reply would be wrong with no error.
        let is_pasted = |line: &str| {
            let key = line.trim_start_matches([' ', '-']).split_once(":\u{a0}").map(|(key, _)| key);
            key.is_some_and(|key| STEP_KEYS.contains(&key) || BLOCK_KEYS.contains(&key))
        };
        if let Some(at) = text.lines().position(is_pasted) {
            return Err(mistake(at + 1, "a no-break space follows the key; type a plain space"));
        }
        let yaml = crate::yaml::to_json(text).map_err(|error| mistake(error.line, &error.cause))?;
        if let Some(line) = yaml.first_compound_key {
            return Err(mistake(line, "a value that starts with {{ needs quotes around it"));
        }
        let document = Document::parse(&yaml.json);
        let document = document.map_err(|_| mistake(1, "the script is empty"))?;
        Reader(&|offset| Some(yaml.line_at(offset))).script(document.root())
    }

    /// Reads JSON.
    pub fn from_json(text: &str) -> Read<Self> {
        let document = Document::parse(text)
            .map_err(|error| ScriptError { line: Some(error.line), cause: error.cause })?;
        let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', text.as_bytes()));
        let line_at = |offset| Some(line_ends.partition_point(|&end| end < offset) + 1);
        Reader(&line_at).script(document.root())
    }
}

/// From `serde_json` only: a script, a list of steps, or a string that holds a script's text.
impl<'de> Deserialize<'de> for Script {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let document = Document::parse(raw.get()).map_err(Error::custom)?;
        #[cfg(feature = "yaml")]
        if let Some(text) = document.root().as_str() {
            return Self::parse(&text).map_err(Error::custom);
        }
        Reader(&|_| None).script(document.root()).map_err(Error::custom)
    }
}

impl Reader<'_> {
    fn script(&self, root: Json<'_>) -> Read<Script> {
        let mut steps = root;
        if root.kind() != Kind::Array {
            self.check_keys(root, "a script", &["steps"])?;
            steps =
                root.get("steps").ok_or_else(|| self.mistake(root, "a script needs `steps`"))?;
        }
        self.check_kind(steps, "`steps`", Kind::Array)?;
        let step = |(step, number): (Json<'_>, usize)| {
            let numbered = |error: ScriptError| format!("step {number}: {}", error.cause);
            self.step(step)
                .map_err(|error| ScriptError { line: error.line, cause: numbered(error) })
        };
        steps.items().zip(1..).map(step).collect()
    }

    fn step(&self, json: Json<'_>) -> Read<Step> {
        self.check_keys(json, "a step", &STEP_KEYS)?;
        let mut step = Step { line: self.line(json), ..Step::new() };
        for (key, value) in json.fields() {
            match &*key {
                "reply" => {
                    step.blocks =
                        one_or_more(value).map(|it| self.block(it)).collect::<Read<_>>()?
                }
                "when" => step = self.when(step, value)?,
                "expect" => {
                    let texts = one_or_more(value).map(|text| self.text(text, "expect"));
                    step.expect = texts.collect::<Read<_>>()?;
                }
                "repeat" => {
                    self.check_kind(value, "`repeat`", Kind::Boolean)?;
                    step.repeat = value.as_bool() == Some(true);
                }
                "stop" => step.stop = Some(self.text(value, "stop")?),
                "usage" => step.usage = self.usage(value)?,
                "message" => step.message = self.object(value, "`message`")?,
                "status" => {
                    let is_status = |status: &u64| matches!(status, 200 | 400..600);
                    let status = value.as_u64().filter(is_status);
                    let wrong = || self.mistake(value, "`status` is 200, or from 400 to 599");
                    step.status = status.ok_or_else(wrong)? as u16;
                }
                "fault" => {
                    (step.fault, step.fault_line) =
                        (Some(self.text(value, "fault")?), self.line(value));
                }
                "headers" => step = self.headers(step, value)?,
                _ => {
                    let count = value.as_u64().filter(|count| *count > 0);
                    let wrong = || self.mistake(value, "`delta_chars` is a whole number, from 1");
                    step.delta_chars = count.ok_or_else(wrong)? as usize;
                }
            }
        }
        self.check_whole(&step, json).map(|()| step)
    }

    fn check_whole(&self, step: &Step, json: Json<'_>) -> Read<()> {
        let reply = json.get("reply");
        if step.status == 200 {
            let is_written = reply.is_some() || step.stop.is_some();
            let missing = || self.mistake(json, "a step needs a `reply`, or an error `status`");
            return is_written.then_some(()).ok_or_else(missing);
        }
        let blocks = reply.filter(|_| !matches!(step.blocks[..], [] | [Written::Text(_)]));
        match blocks.or_else(|| ["stop", "usage", "message"].iter().find_map(|key| json.get(key))) {
            Some(extra) => Err(self.mistake(
                extra,
                "an error `status` has no message: it takes only the error's text, as `reply`",
            )),
            None => Ok(()),
        }
    }

    fn block(&self, json: Json<'_>) -> Read<Written> {
        if json.kind() != Kind::Object {
            return self.text(json, "reply").map(Written::Text);
        }
        self.check_keys(json, "a block", &BLOCK_KEYS)?;
        let mut kinds = json.fields().filter(|(key, _)| key != "input");
        let (Some((kind, value)), second) = (kinds.next(), kinds.next()) else {
            return Err(self.mistake(json, "a block needs `text`, `thinking`, `tool` or the like"));
        };
        if let Some((other, value)) = second {
            let cause = format!("`{kind}` and `{other}` are two blocks: make them items of a list");
            return Err(self.mistake(value, cause));
        }
        let input = json.get("input");
        if let Some(input) = input.filter(|_| kind != "tool") {
            return Err(self.mistake(input, format!("`input` goes with `tool`, not `{kind}`")));
        }
        let text = || self.text(value, &kind);
        Ok(match &*kind {
            "text" => Written::Text(text()?),
            "thinking" => Written::Thinking(text()?),
            "advisor" => Written::Advice(text()?),
            "advisor_error" => Written::AdvisorError(text()?),
            "tool" => {
                let input = input.map(|input| self.object(input, "`input`")).transpose()?;
                Written::Tool { name: text()?, input: input.unwrap_or_default() }
            }
            _ if value.text("type").is_some() => Written::Other(self.object(value, "`block`")?),
            _ => return Err(self.mistake(value, "`block` must be an object with a `type`")),
        })
    }

    fn when(&self, step: Step, json: Json<'_>) -> Read<Step> {
        self.check_keys(json, "`when`", &WHEN_KEYS)?;
        if json.entries().next().is_none() {
            return Err(self.mistake(json, format!("`when` needs {}", one_of(&WHEN_KEYS))));
        }
        json.fields().try_fold(step, |step, (key, value)| {
            let subject = match &*key {
                "user" => Subject::User,
                "system" => Subject::System,
                "model" => Subject::Model,
                _ => Subject::Tool,
            };
            Ok(step.when(subject, self.text(value, &key)?))
        })
    }

    fn usage(&self, json: Json<'_>) -> Read<Object> {
        let is_wrong = |(key, count): &(Cow<'_, str>, Json<'_>)| {
            key.ends_with("_tokens") && count.as_u64().is_none() && !count.is_null()
        };
        match json.fields().find(is_wrong) {
            Some((key, count)) => Err(self.mistake(count, format!("`{key}` is a whole number"))),
            None => self.object(json, "`usage`"),
        }
    }

    fn headers(&self, step: Step, json: Json<'_>) -> Read<Step> {
        self.check_kind(json, "`headers`", Kind::Object)?;
        json.fields().try_fold(step, |step, (name, json)| {
            let value = self.text(json, &name)?;
            let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            if name.is_empty() || !name.bytes().all(is_token) || value.contains(char::is_control) {
                return Err(self.mistake(json, format!("HTTP does not allow the header {name:?}")));
            }
            if FRAMING_HEADERS.iter().any(|framing| name.eq_ignore_ascii_case(framing)) {
                return Err(self.mistake(json, format!("the server sets `{name}` itself")));
            }
            Ok(step.header(&name, value))
        })
    }

    /// YAML reads `12` and `true` as other types, where a person means the text.
    fn text(&self, json: Json<'_>, key: &str) -> Read<String> {
        match json.kind() {
            Kind::String => Ok(json.as_str().unwrap_or_default().into()),
            Kind::Number | Kind::Boolean => Ok(json.raw().into()),
            kind => Err(self.mistake(json, format!("`{key}` must be text, not {kind}"))),
        }
    }

    fn object(&self, json: Json<'_>, what: &str) -> Read<Object> {
        self.check_kind(json, what, Kind::Object).map(|()| json.into())
    }

    fn check_kind(&self, json: Json<'_>, what: &str, kind: Kind) -> Read<()> {
        let wrong = || self.mistake(json, format!("{what} must be {kind}, not {}", json.kind()));
        (json.kind() == kind).then_some(()).ok_or_else(wrong)
    }

    fn check_keys(&self, json: Json<'_>, what: &str, known: &[&str]) -> Read<()> {
        self.check_kind(json, what, Kind::Object)?;
        let mut seen = Vec::new();
        for (key, _) in json.entries() {
            let name = key.as_str().unwrap_or_default();
            if !known.contains(&&*name) {
                let cause = format!("{what} has no key {}: use {}", key.raw(), one_of(known));
                return Err(self.mistake(key, cause));
            }
            if seen.contains(&name) {
                return Err(self.mistake(key, format!("{what} has `{name}` twice")));
            }
            seen.push(name);
        }
        Ok(())
    }

    fn line(&self, json: Json<'_>) -> Option<usize> {
        self.0(json.span().start)
    }

    fn mistake(&self, json: Json<'_>, cause: impl Into<String>) -> ScriptError {
        ScriptError { line: self.line(json), cause: cause.into() }
    }
}

/// A list's items, or any other value alone.
fn one_or_more(json: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    json.items().chain((json.kind() != Kind::Array).then_some(json))
}

fn one_of(keys: &[&str]) -> String {
    match keys {
        [rest @ .., last] if !rest.is_empty() => format!("`{}` or `{last}`", rest.join("`, `")),
        _ => format!("`{}`", keys.concat()),
    }
}
