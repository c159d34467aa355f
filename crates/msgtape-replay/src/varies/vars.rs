//! Values that a `--var` finds.

use std::ops::Range;

use regex::Regex;

use super::Kind;
use super::site::{Found, Site};

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    let (texts, vars) = (site.texts, &site.texts.context.leeway.vars);
    let search = |(_, regex): &(String, Regex)| {
        [texts.old, texts.new].map(|it| matches(regex, it).collect())
    };
    let all = texts
        .context
        .uses_vars
        .then(|| texts.var_matches.get_or_init(|| vars.iter().map(search).collect()))?;
    let found = vars.iter().zip(all).filter_map(|((name, _), [in_old, in_new])| {
        let (start, new) = site.start_of(in_new, 1)?;
        let written = format!("{{{{{name}}}}}");
        let reading = match in_old.binary_search_by_key(&start.at.0, |span| span.start) {
            _ if start.old.starts_with(&written) => {
                (Kind::AnyValue(name.clone()), written.len(), new)
            }
            found => (Kind::Var(name.clone()), in_old[found.ok()?].len(), new),
        };
        site.covering(start, reading)
    });
    found.min_by_key(|found| (found.new.start, std::cmp::Reverse(found.new.end)))
}

/// Where a var's values are. A pattern for a folder that runs on into a file's name stops before it.
pub(super) fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    regex.find_iter(text).filter(|found| !found.is_empty()).map(move |found| {
        let extension = text[found.end()..].strip_prefix('.');
        let folder = found.as_str().rsplit_once('/').map(|(folder, _)| folder);
        let is_value =
            |folder: &&str| regex.find(folder).is_some_and(|it| it.len() == folder.len());
        match folder.filter(|folder| !folder.is_empty()).filter(is_value) {
            Some(folder) if extension.is_some_and(|it| it.starts_with(char::is_alphanumeric)) => {
                found.start()..found.start() + folder.len()
            }
            _ => found.range(),
        }
    })
}
