//! Folders below the temporary folder.

use super::Kind;
use super::ids::is_url_safe;
use super::site::{Found, Site, Start, leading};

const SEPARATORS: [char; 2] = ['/', '\\'];

const LONGEST_PATH: usize = 512;

/// The temporary folders of Linux and macOS. Each `*` is any folder.
const USUAL: [&str; 5] =
    ["/private/var/folders/*/*/T", "/var/folders/*/*/T", "/private/tmp", "/var/tmp", "/tmp"];

pub(super) fn find(site: &Site<'_>) -> Option<Found> {
    find_path(site).or_else(|| find_slug(site))
}

/// Agents keep their state for a folder under a name made of its path, such as `-tmp-run-1-src`.
fn find_slug(site: &Site<'_>) -> Option<Found> {
    let known = &site.texts.context.leeway.temporary;
    let length = |text: &str| {
        let name = leading(text, |byte| is_url_safe(byte) || *byte == b'.').trim_end_matches('.');
        let mut roots = known.iter().map(String::as_str).chain(USUAL);
        roots.any(|root| is_slug_below(root, name)).then_some(name.len())
    };
    site.find(LONGEST_PATH, |Start { before, old, new, .. }| {
        before.ends_with(SEPARATORS).then_some(())?;
        Some((Kind::Folder, length(old)?, length(new)?))
    })
}

fn is_slug_below(root: &str, name: &str) -> bool {
    let fixed = root.split('*').next().unwrap_or(root).trim_end_matches(SEPARATORS);
    let slug = fixed.replace(|it: char| !it.is_ascii_alphanumeric(), "-") + "-";
    // Some agents put one more dash on each side.
    name.starts_with(&slug) || name.strip_prefix('-').is_some_and(|name| name.starts_with(&slug))
}

fn find_path(site: &Site<'_>) -> Option<Found> {
    let known = &site.texts.context.leeway.temporary;
    site.find(LONGEST_PATH, |Start { before, old, new, .. }| {
        let is_inside_path = before.ends_with(|it: char| it.is_ascii_alphanumeric() || it == '.')
            && !before.ends_with("\\n");
        let (old, new) =
            (Path::read(old, known).filter(|_| !is_inside_path)?, Path::read(new, known)?);
        old.renamed_to(new).map(|(old, new)| (Kind::Folder, old, new))
    })
}

/// A path in a temporary folder.
struct Path<'a> {
    root: usize,
    /// The names below that folder.
    names: Vec<&'a str>,
    ends_in_separator: bool,
}

impl<'a> Path<'a> {
    fn read(text: &'a str, known: &[String]) -> Option<Self> {
        let roots = known.iter().map(String::as_str).chain(USUAL);
        let root = roots.filter_map(|root| root_length(root, text)).max()?;
        let is_end = |it: char| !it.is_alphanumeric() && !"-_.+@=~/\\".contains(it);
        let mut below = text[root..].split(is_end).next()?.trim_end_matches('.');
        if text.starts_with('/') {
            below = below.split('\\').next()?;
        }
        let names = below.strip_prefix(SEPARATORS)?.split_terminator(SEPARATORS).collect();
        Some(Self { root, names, ends_in_separator: below.ends_with(SEPARATORS) })
    }

    /// The lengths of the two folders after which the paths are the same, or have only a file's name.
    fn renamed_to(mut self, mut new: Self) -> Option<(usize, usize)> {
        let ends_in_file = self.ends_in_file();
        if ends_in_file != new.ends_in_file() {
            return None;
        }
        let mut is_folder = self.ends_in_separator || ends_in_file;
        if ends_in_file {
            self.names.pop();
            new.names.pop();
        }
        while !self.names.is_empty() && self.names.last() == new.names.last() {
            self.names.pop();
            new.names.pop();
            is_folder = true;
        }
        let is_renaming = match (self.names.last(), new.names.last()) {
            (Some(_), Some(_)) if is_folder && self.names.len() == 1 => true,
            (Some(old), Some(new)) => is_generated(old) || is_generated(new),
            (old, new) => old.is_none() && new.is_none(),
        };
        is_renaming.then(|| (self.length(), new.length()))
    }

    fn ends_in_file(&self) -> bool {
        let parts = self.names.last().and_then(|name| name.rsplit_once('.'));
        !self.ends_in_separator
            && parts
                .is_some_and(|(stem, extension)| !matches!(stem, "" | "tmp") && extension.len() < 8)
    }

    fn length(&self) -> usize {
        self.root + self.names.iter().map(|name| name.len() + 1).sum::<usize>()
    }
}

fn root_length(root: &str, text: &str) -> Option<usize> {
    let mut pieces = root.split('*');
    let mut rest = text.strip_prefix(pieces.next()?)?;
    for piece in pieces {
        rest = rest[rest.find('/')?..].strip_prefix(piece)?;
    }
    rest.starts_with(SEPARATORS).then_some(text.len() - rest.len())
}

/// Whether a name is a program's choice, as `pytest-3` and `tmpk_zqwhab` are and `src` is not.
fn is_generated(name: &str) -> bool {
    let is_version = name.trim_start_matches('v').split('.').all(|it| it.parse::<u8>().is_ok())
        && name.contains(['v', '.']);
    name.trim_start_matches('.').starts_with("tmp")
        || (name.contains(|it: char| it.is_ascii_digit()) && !is_version)
        || name.split(['-', '_', '.']).any(super::scrambled::is_scrambled)
}
