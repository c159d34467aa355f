//! A small schema language for requests and responses, and its one checker.

use msgtape_protocol::json::{Json, Kind};

/// What a JSON value should look like.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Shape {
    Any,
    Text,
    Integer,
    Number,
    Boolean,
    /// An object whose fields are not looked at.
    Map,
    List(&'static Shape),
    /// A string, or else the shape.
    TextOr(&'static Shape),
    /// The shape, in a field that may be absent but not null.
    NotNull(&'static Shape),
    /// A string from a set that may grow.
    Known(&'static [&'static str]),
    /// The same, and the values that are known to be refused.
    KnownBut(&'static [&'static str], &'static [&'static str]),
    /// A string with at least one character, and at most so many.
    Name(usize),
    /// A list of the first shape, or else the second.
    ListOr(&'static Shape, &'static Shape),
    /// A string from a set that is closed.
    Only(&'static [&'static str]),
    Object(&'static Fields),
    /// An object whose shape depends on its `type`. The tag `""` stands for none, and a tag that
    /// ends in `_` for every dated version.
    Tagged(&'static [(&'static str, Shape)]),
    /// A variant of `Tagged` that is known to be refused, such as one of another API.
    Foreign,
}

/// The fields of an object. Unless listed, `type` is taken to be a tag and not looked at.
#[derive(Debug)]
pub(crate) struct Fields {
    pub required: &'static [(&'static str, Shape)],
    /// These may also be null.
    pub optional: &'static [(&'static str, Shape)],
    pub forbidden: &'static [&'static str],
}

/// `object!({ required fields } { optional fields } [forbidden names])`.
macro_rules! object {
    (
        { $($required:ident: $required_shape:expr),* $(,)? }
        $({ $($optional:ident: $optional_shape:expr),* $(,)? })?
        $([ $($forbidden:ident)* ])?
    ) => {
        $crate::shape::Shape::Object(&$crate::shape::Fields {
            required: &[$((stringify!($required), $required_shape)),*],
            optional: &[$($((stringify!($optional), $optional_shape)),*)?],
            forbidden: &[$($(stringify!($forbidden)),*)?],
        })
    };
}
pub(crate) use object;

/// How a value departs from its shape.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mismatch {
    /// The value is the object that lacks the field.
    Missing(&'static str),
    /// With the name of the right type.
    WrongType(&'static str),
    /// The value is the key.
    UnknownField,
    /// The value is the key.
    ForbiddenField,
    UnknownValue,
    /// With the most characters that the string may have.
    WrongLength(usize),
    /// With the values that are allowed, if they can be listed.
    InvalidValue(&'static [&'static str]),
}

impl Shape {
    /// Reports each place where `value` departs from this shape.
    pub fn check<'doc>(&self, value: Json<'doc>, report: &mut impl FnMut(Mismatch, Json<'doc>)) {
        let is_among = |names: &[&str]| names.iter().any(|name| value.is_str(name));
        match (*self, value.kind()) {
            (Self::Any, _)
            | (Self::Text | Self::TextOr(_), Kind::String)
            | (Self::Number, Kind::Number)
            | (Self::Boolean, Kind::Boolean)
            | (Self::Map, Kind::Object) => {}
            (Self::Integer, Kind::Number) if !value.raw().contains(['.', 'e', 'E']) => {}
            (Self::TextOr(shape) | Self::NotNull(shape), _) => shape.check(value, report),
            (Self::List(shape) | Self::ListOr(shape, _), Kind::Array) => {
                value.items().for_each(|item| shape.check(item, report));
            }
            (Self::ListOr(_, shape), _) => shape.check(value, report),
            (Self::Name(most), Kind::String) => {
                if !(1..=most).contains(&value.as_str().unwrap_or_default().chars().count()) {
                    report(Mismatch::WrongLength(most), value);
                }
            }
            (Self::Known(names) | Self::KnownBut(names, _) | Self::Only(names), Kind::String)
                if is_among(names) => {}
            (Self::KnownBut(names, refused), Kind::String) if is_among(refused) => {
                report(Mismatch::InvalidValue(names), value);
            }
            (Self::Known(_) | Self::KnownBut(..), Kind::String) => {
                report(Mismatch::UnknownValue, value)
            }
            (Self::Only(names), _) => report(Mismatch::InvalidValue(names), value),
            (Self::Object(fields), Kind::Object) => fields.check(value, report),
            (Self::Tagged(variants), Kind::Object) => check_variant(variants, value, report),
            _ => report(Mismatch::WrongType(self.type_name()), value),
        }
    }

    fn type_name(&self) -> &'static str {
        match self {
            Self::Text | Self::Known(_) | Self::KnownBut(..) | Self::Name(_) => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::List(_) => "list",
            _ => "object",
        }
    }
}

fn check_variant<'doc>(
    variants: &[(&str, Shape)],
    object: Json<'doc>,
    report: &mut impl FnMut(Mismatch, Json<'doc>),
) {
    let tag = object.non_null("type");
    let name = tag.and_then(Json::as_str).unwrap_or_default();
    let fits = |known: &str| known == name || known.ends_with('_') && name.starts_with(known);
    match (variants.iter().find(|(known, _)| fits(known)), tag) {
        (_, Some(tag)) if tag.kind() != Kind::String => report(Mismatch::WrongType("string"), tag),
        (Some((_, Shape::Foreign)), Some(tag)) => report(Mismatch::InvalidValue(&[]), tag),
        (Some((_, shape)), _) => shape.check(object, report),
        (None, Some(tag)) => report(Mismatch::UnknownValue, tag),
        (None, None) => report(Mismatch::Missing("type"), object),
    }
}

impl Fields {
    fn check<'doc>(&self, object: Json<'doc>, report: &mut impl FnMut(Mismatch, Json<'doc>)) {
        let mut present = 0_u32;
        // Stray fields tend to come together, from one cause, so only one is reported.
        let (mut forbidden, mut unknown) = (None, None);
        for (key, value) in object.entries() {
            let name = key.as_str().unwrap_or_default();
            if let Some(at) = self.required.iter().position(|(known, _)| *known == name) {
                present |= 1 << at;
                self.required[at].1.check(value, report);
            } else if self.forbidden.contains(&&*name) {
                forbidden = forbidden.or(Some(key).filter(|_| !value.is_null()));
            } else if let Some((_, shape)) = self.optional.iter().find(|(known, _)| *known == name)
            {
                if !value.is_null() || matches!(shape, Shape::NotNull(_)) {
                    shape.check(value, report);
                }
            } else if name != "type" {
                unknown = unknown.or(Some(key));
            }
        }
        let missing = (0..self.required.len()).find(|at| present & (1 << at) == 0);
        match (missing, forbidden, unknown) {
            (Some(at), ..) => report(Mismatch::Missing(self.required[at].0), object),
            (_, Some(key), _) => report(Mismatch::ForbiddenField, key),
            (.., Some(key)) => report(Mismatch::UnknownField, key),
            _ => {}
        }
    }
}

impl Mismatch {
    /// A finding's message about `value`.
    pub fn describe(self, value: Json<'_>) -> String {
        let text = value.as_str().unwrap_or(value.raw().into());
        match self {
            Self::Missing(field) => format!("the field `{field}` is missing"),
            Self::WrongType("integer") if value.kind() == Kind::Number => {
                format!("expected an integer, found {text}")
            }
            Self::WrongType(name) => {
                let article = if name.starts_with(['i', 'o']) { "an" } else { "a" };
                format!("expected {article} {name}, found {}", value.kind())
            }
            Self::UnknownField => format!("`{text}` is not a known field here"),
            Self::ForbiddenField => format!("the field `{text}` is not allowed here"),
            Self::UnknownValue => format!("`{text}` is not a known value here"),
            Self::InvalidValue([]) => format!("`{text}` is not a type that the API takes here"),
            Self::WrongLength(_) if text.is_empty() => "the string is empty".into(),
            Self::WrongLength(most) => format!("the string has more than {most} characters"),
            Self::InvalidValue(names) => {
                format!("expected `{}`, found `{text}`", names.join("` or `"))
            }
        }
    }
}

/// Whether `text` is a valid tool name or call id, length aside.
pub(crate) fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Whether a recorder overwrote this id or signature, so that comparing it proves nothing.
pub(crate) fn is_scrubbed(text: &str) -> bool {
    ["REDACTED", "SCRUBBED", "FILTERED"].iter().any(|mark| text.contains(mark))
}
