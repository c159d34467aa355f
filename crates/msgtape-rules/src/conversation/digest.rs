//! Hashes that stand in for text, so that a conversation holds none.

use msgtape_protocol::json::{Json, Kind};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Digest(pub u64);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()))
    }

    /// Of a string's decoded text. Any other value counts as empty.
    pub fn of_string(value: Option<Json<'_>>) -> Self {
        Self::of(&value.and_then(Json::as_str).unwrap_or_default())
    }

    /// Of a value, blind to layout, escapes, key order, null fields and `cache_control`.
    pub fn of_json(value: Json<'_>) -> Self {
        match value.kind() {
            Kind::String => Self::of_string(Some(value)),
            Kind::Number => Self(value.as_f64().unwrap_or_default().to_bits()),
            Kind::Array => value.items().map(Self::of_json).fold(Self(1), Self::then),
            Kind::Object => Self::of_fields(value, &[]),
            Kind::Null | Kind::Boolean => Self::of(value.raw()).then(Self(2)),
        }
    }

    /// As [`of_json`](Self::of_json), and blind to these fields of the object too.
    pub fn of_fields(object: Json<'_>, ignored: &[&str]) -> Self {
        let fields = object.fields().filter(|(key, value)| {
            !value.is_null() && key != "cache_control" && !ignored.contains(&&**key)
        });
        let digests = fields.map(|(key, value)| Self::of(&key).then(Self::of_json(value)).0);
        Self(digests.fold(3, u64::wrapping_add))
    }

    /// Of this and then `next`.
    pub fn then(self, next: Self) -> Self {
        Self(xxh3_64_with_seed(&next.0.to_le_bytes(), self.0))
    }
}
