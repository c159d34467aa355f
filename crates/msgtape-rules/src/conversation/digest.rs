//! Hashes that stand in for text, so that what was served is not held.

use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::outline::Id;

use crate::request::is_set;

/// Clients also add or drop these fields on the way back, and they do not reach the model as content.
const AS_SIGNED: Policy = Policy { fields: &["caller", "citations", "is_error"], ..Policy::SAME };

/// Of a string's decoded text. Any other value counts as empty.
pub(super) fn of_string(value: Option<Json<'_>>) -> Id {
    Id::of(&*value.and_then(Json::as_str).unwrap_or_default())
}

/// Of a content block, or of a string that stands for one.
pub(super) fn of_block(block: Json<'_>) -> Id {
    if block.kind() != Kind::String {
        return Value::of(block, Position::Block, AS_SIGNED).id();
    }
    of_items(Value::of(block, Position::Content, AS_SIGNED).items().iter().map(|it| it.value.id()))
}

/// Of the top-level `system`.
pub(super) fn of_system(system: Option<Json<'_>>) -> Id {
    let system = system.map(|system| Value::of(system, Position::System, AS_SIGNED));
    of_items(system.iter().flat_map(Value::items).map(|block| block.value.id()))
}

/// Of `tools`. A deferred tool is outside the prompt until something refers to it.
pub(super) fn of_tools(tools: Option<Json<'_>>) -> Id {
    let loaded = tools.into_iter().flat_map(Json::items).filter(|it| !is_set(*it, "defer_loading"));
    of_items(loaded.map(|tool| Value::of(tool, Position::Tool, AS_SIGNED).id()))
}

/// Of another top-level field, which may be absent.
pub(super) fn of_setting(request: Json<'_>, key: &str) -> Id {
    let policy = Policy { delivery: false, ..Policy::SAME };
    let value = request.get(key).and_then(|it| Value::of_field(key, it, Position::Request, policy));
    value.as_ref().map(Value::id).unwrap_or_default()
}

/// One item has its own id, and none has the default.
fn of_items(ids: impl Iterator<Item = Id>) -> Id {
    ids.reduce(Id::then).unwrap_or_default()
}
