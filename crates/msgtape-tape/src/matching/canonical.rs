//! Writes a request in a form in which equal requests have equal text.

use std::borrow::Cow;

use msgtape_protocol::json::{Json, Kind, quote_into};

use super::leniency::{Leniency, Pointer};
use super::vars::Value;

const BILLING_HEADER: &str = "x-anthropic-billing-header:";

/// Compact JSON with sorted keys and one spelling for each string. Nothing is left out.
pub(super) fn exact(request: Json<'_>) -> String {
    let mut out = String::with_capacity(request.raw().len());
    write_exact(request, &mut out);
    out
}

fn write_exact(value: Json<'_>, out: &mut String) {
    match value.kind() {
        Kind::Object => {
            out.push('{');
            for (key, field) in value.sorted_fields() {
                begin_field(&key, out);
                write_exact(field, out);
            }
            out.push('}');
        }
        Kind::Array => {
            out.push('[');
            for item in value.items() {
                begin_item(out);
                write_exact(item, out);
            }
            out.push(']');
        }
        Kind::String if has_optional_escape(value.raw()) => {
            quote_into(&value.as_str().unwrap_or_default(), out);
        }
        _ => out.push_str(value.raw()),
    }
}

/// JSON writers differ only over `\u` and `\/`, so any other string needs no decoding.
fn has_optional_escape(raw: &str) -> bool {
    let raw = raw.as_bytes();
    memchr::memchr_iter(b'\\', raw).any(|at| matches!(raw.get(at + 1), Some(b'u' | b'/')))
}

fn begin_item(out: &mut String) {
    if !out.ends_with(['{', '[']) {
        out.push(',');
    }
}

fn begin_field(key: &str, out: &mut String) {
    begin_item(out);
    quote_into(key, out);
    out.push(':');
}

/// A request with all that equivalence ignores taken out.
#[derive(Debug)]
pub(super) struct Normal {
    /// Like [`exact`], with text in block form, numbers in one spelling and each var as its name.
    pub text: String,
    /// What the vars stood for, in order.
    pub values: Vec<Value>,
}

/// Where a value stands in the protocol. The same key inside tool input or a schema is just data.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Request,
    Tools,
    Tool,
    Messages,
    Message,
    System,
    Content,
    Block,
    Source,
    Data,
}

impl Position {
    /// The position of a field, or `None` if it is ignored.
    fn of_field(self, key: &str) -> Option<Self> {
        Some(match (self, key) {
            (Self::Request, "metadata") => return None,
            (Self::Request | Self::Tool | Self::Block, "cache_control") => return None,
            (Self::Request, "tools") => Self::Tools,
            (Self::Request, "messages") => Self::Messages,
            (Self::Request, "system") => Self::System,
            (Self::Message | Self::Block | Self::Source, "content") => Self::Content,
            (Self::Block, "source") => Self::Source,
            _ => Self::Data,
        })
    }

    fn of_item(self) -> Self {
        match self {
            Self::Tools => Self::Tool,
            Self::Messages => Self::Message,
            Self::System | Self::Content => Self::Block,
            _ => Self::Data,
        }
    }
}

/// The ignore pointers that lead through a value, each less the steps taken.
struct Ignored<'a>(Vec<&'a [String]>);

impl Ignored<'_> {
    /// Those that lead on through a child, or `None` if one ends at it.
    fn step(&self, is_child: impl Fn(&str) -> bool) -> Option<Self> {
        let mut onward = Vec::new();
        for (step, rest) in self.0.iter().filter_map(|steps| steps.split_first()) {
            match (step == "*" || is_child(step), rest) {
                (true, []) => return None,
                (true, _) => onward.push(rest),
                (false, _) => {}
            }
        }
        Some(Self(onward))
    }

    fn field(&self, key: &str) -> Option<Self> {
        self.step(|step| step == key)
    }

    fn item(&self, index: usize) -> Option<Self> {
        self.step(|step| step.parse() == Ok(index))
    }
}

impl Normal {
    pub fn of(request: Json<'_>, leniency: &Leniency) -> Self {
        let normal = Self { text: String::with_capacity(request.raw().len()), values: Vec::new() };
        let mut writer = NormalWriter { normal, leniency };
        let ignored = Ignored(leniency.ignore.iter().map(Pointer::steps).collect());
        writer.value(request, Position::Request, &ignored);
        writer.normal
    }
}

struct NormalWriter<'a> {
    normal: Normal,
    leniency: &'a Leniency,
}

impl NormalWriter<'_> {
    fn value(&mut self, value: Json<'_>, position: Position, ignored: &Ignored<'_>) {
        match (value.kind(), position) {
            (Kind::String, Position::System | Position::Content) => self.as_block(value, ignored),
            (Kind::String, _) => self.string(value),
            (Kind::Number, _) => self.normal.text.push_str(&number(value)),
            (Kind::Array, _) => self.array(value, position, ignored),
            (Kind::Object, _) => self.object(value, position, ignored),
            (Kind::Null | Kind::Boolean, _) => self.normal.text.push_str(value.raw()),
        }
    }

    fn object(&mut self, object: Json<'_>, position: Position, ignored: &Ignored<'_>) {
        self.normal.text.push('{');
        for (key, field) in object.sorted_fields() {
            let (Some(position), Some(ignored)) = (position.of_field(&key), ignored.field(&key))
            else {
                continue;
            };
            let before = self.normal.text.len();
            begin_field(&key, &mut self.normal.text);
            let start = self.normal.text.len();
            self.value(field, position, &ignored);
            // A system prompt of nothing but a billing header equals none.
            if position == Position::System && &self.normal.text[start..] == "[]" {
                self.normal.text.truncate(before);
            }
        }
        self.normal.text.push('}');
    }

    fn array(&mut self, array: Json<'_>, position: Position, ignored: &Ignored<'_>) {
        self.normal.text.push('[');
        for (index, item) in array.items().enumerate() {
            let is_billing = position == Position::System
                && item.text("text").is_some_and(|text| text.starts_with(BILLING_HEADER));
            if let Some(ignored) = ignored.item(index).filter(|_| !is_billing) {
                begin_item(&mut self.normal.text);
                self.value(item, position.of_item(), &ignored);
            }
        }
        self.normal.text.push(']');
    }

    /// Writes a string as the list of one text block that it stands for.
    fn as_block(&mut self, text: Json<'_>, ignored: &Ignored<'_>) {
        self.normal.text.push('[');
        if let Some(ignored) = ignored.item(0) {
            self.normal.text.push('{');
            if ignored.field("text").is_some() {
                begin_field("text", &mut self.normal.text);
                self.string(text);
            }
            if ignored.field("type").is_some() {
                begin_field("type", &mut self.normal.text);
                quote_into("text", &mut self.normal.text);
            }
            self.normal.text.push('}');
        }
        self.normal.text.push(']');
    }

    fn string(&mut self, string: Json<'_>) {
        if self.leniency.vars.is_empty() {
            return write_exact(string, &mut self.normal.text);
        }
        let text = string.as_str().unwrap_or_default();
        let named = super::vars::name_values(&self.leniency.vars, &text, &mut self.normal.values);
        quote_into(&named, &mut self.normal.text);
    }
}

/// `1.0` is `1`. An integer stays as written, since a float would round a long one.
fn number(value: Json<'_>) -> Cow<'_, str> {
    let float = value.as_f64().filter(|float| float.is_finite());
    match float.filter(|_| value.raw().contains(['.', 'e', 'E'])) {
        Some(float) => float.to_string().into(),
        None => value.raw().into(),
    }
}
