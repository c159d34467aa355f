//! Hashes that stand in for text, so that what was served is not held.

use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::outline::Id;

/// Of a string's decoded text. Any other value counts as empty.
pub(super) fn of_string(value: Option<Json<'_>>) -> Id {
    Id::of(&*value.and_then(Json::as_str).unwrap_or_default())
}

/// Of a value, blind to layout, escapes, key order, null fields and `cache_control`.
pub(super) fn of_json(value: Json<'_>) -> Id {
    match value.kind() {
        Kind::String => of_string(Some(value)),
        Kind::Number => Id::of(value.as_f64().unwrap_or_default().to_le_bytes()),
        Kind::Array => value.items().map(of_json).fold(Id::of("["), Id::then),
        Kind::Object => of_fields(value, &[]),
        Kind::Null | Kind::Boolean => Id::of(value.raw()).then(Id::default()),
    }
}

/// As [`of_json`], and blind to these fields of the object too.
pub(super) fn of_fields(object: Json<'_>, ignored: &[&str]) -> Id {
    let fields = object.sorted_fields().into_iter().filter(|(key, value)| {
        !value.is_null() && key != "cache_control" && !ignored.contains(&&**key)
    });
    fields.map(|(key, value)| Id::of(&*key).then(of_json(value))).fold(Id::of("{"), Id::then)
}
