//! The names that platforms give to models.

use std::borrow::Cow;

use crate::Catalog;

/// A platform's name for a model as the first-party API spells it. Any other name stays as it is.
///
/// An ARN that does not name its model, such as an application inference profile, gives its
/// resource without the region and the account.
pub fn first_party_model(name: &str) -> Cow<'_, str> {
    let name = match name.strip_prefix("arn:") {
        Some(arn) => arn.splitn(5, ':').nth(4).unwrap_or(name),
        None => name,
    };
    if let Some(at) = name.find("anthropic.claude-") {
        return without_revision(&name[at + "anthropic.".len()..]).into();
    }
    match name.split_once('@').filter(|_| name.starts_with("claude-")) {
        Some((model, "default" | "latest")) => model.into(),
        Some((model, date)) => format!("{}-{date}", without_revision(model)).into(),
        None => name.into(),
    }
}

/// One name for a model, whichever platform's name or alias this is. Requests are matched on it.
pub fn neutral_model(name: &str) -> Cow<'_, str> {
    let name = first_party_model(name);
    Catalog::builtin().find(&name).map_or(name, |model| model.id.as_str().into())
}

/// Drops `-v1`, `-v1:0` or `-v1:0:200k`. In `claude-v2` the number is the model's own.
fn without_revision(name: &str) -> &str {
    match name.rsplit_once("-v") {
        Some((model, revision))
            if model.contains('-')
                && revision.starts_with(|first: char| first.is_ascii_digit()) =>
        {
            model
        }
        _ => name,
    }
}
