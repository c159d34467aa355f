//! The `Varies` class: differences between two texts that come from the run, and not from a change.
//!
//! The two texts are read side by side. Wherever they part, each of [`RULES`] may explain a span of
//! both, and reading goes on after it. So text that is equal costs one comparison of memory.

mod bindings;
mod census;
mod dates;
mod durations;
mod facts;
mod folders;
mod ids;
mod leeway;
mod ports;
mod scrambled;
mod secrets;
mod site;
mod vars;

use jiff::Timestamp;
use msgtape_protocol::align::{Replacement, changed_lines, changed_words, common_prefix};
use msgtape_protocol::json::splice;

pub(crate) use bindings::Bindings;
pub(crate) use census::Census;
pub(crate) use dates::is_near_date;
pub(crate) use leeway::Leeway;
use site::{Found, Site, Texts};

/// What may vary. The first rule that explains a place counts. To add one, write a function like
/// these, give it a [`Kind`], and add a row to the table in the manual's page on replay.
const RULES: [fn(&Site<'_>) -> Option<Found>; 10] = [
    vars::find,
    secrets::find,
    folders::find,
    facts::find,
    dates::find,
    ids::find,
    ports::find,
    durations::find,
    bindings::find,
    secrets::find_unredacted,
];

/// How often reading starts again after a change, within one run of changed lines.
const RESTARTS: usize = 32;

/// A recorded value, and what stands for it in this run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Renaming {
    pub kind: Kind,
    pub old: String,
    pub new: String,
}

/// Why a value may differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Var(String),
    /// A var that a hand-written request names, which stands for any of its values.
    AnyValue(String),
    Secret,
    Folder,
    Fact,
    /// Text that equalled a fact when it was recorded, but is no fact, and so has not changed.
    Unchanged,
    Date,
    Id,
    Port,
    Duration,
    /// This run's value of something else, as a reply gave it.
    Echo,
}

/// What rules know besides the two texts.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub leeway: &'a Leeway,
    pub bindings: &'a Bindings,
    pub now: Timestamp,
    pub uses_vars: bool,
    pub is_tool_result: bool,
}

impl Kind {
    /// Whether two values must never be given the same new one, nor one value two.
    pub fn is_one_to_one(&self) -> bool {
        matches!(self, Self::Var(_) | Self::Folder | Self::Id | Self::Port)
    }

    /// How a verdict lists it. Facts are listed by comparing them, and not from here.
    pub fn label(&self) -> Option<&str> {
        Some(match self {
            Self::Var(name) | Self::AnyValue(name) => name,
            Self::Secret => "secrets",
            Self::Folder => "temporary folders",
            Self::Date => "dates",
            Self::Id => "ids",
            Self::Port => "ports",
            Self::Duration => "durations",
            Self::Fact | Self::Unchanged | Self::Echo => return None,
        })
    }
}

impl Renaming {
    /// Whether replies get the new value. One such as `5s` or `main` is too likely to mean
    /// something else there.
    fn reaches_replies(&self) -> bool {
        match self.kind {
            Kind::Date | Kind::Duration => {
                self.old.len() > 4 && self.old.contains(|it: char| it.is_ascii_digit())
            }
            Kind::Fact | Kind::Unchanged | Kind::Echo => false,
            _ => true,
        }
    }
}

/// The renamings that turn `old` into `new`, unless something else differs.
pub(crate) fn explain(old: &str, new: &str, context: Context<'_>) -> Option<Vec<Renaming>> {
    let (texts, mut found) = (Texts::new(old, new, context), Vec::new());
    read(&texts, Replacement { old: 0..old.len(), new: 0..new.len() }, &mut found).ok()?;
    Some(renamings(&texts, found))
}

/// The renamings in two texts that differ in more, and `new` with its recorded values put back.
pub(crate) fn explain_part(old: &str, new: &str, context: Context<'_>) -> (Vec<Renaming>, String) {
    let (texts, mut found) = (Texts::new(old, new, context), Vec::new());
    for lines in changed_lines(old, new) {
        let Err(mut rest) = read(&texts, lines, &mut found) else { continue };
        let (old_start, new_start) = (rest.old.start, rest.new.start);
        let words = changed_words(&old[rest.old.clone()], &new[rest.new.clone()]);
        // Reading starts again after each change of words that it has not passed.
        let ends = words.iter().map(|it| (old_start + it.old.end, new_start + it.new.end));
        let mut ends = ends.take(words.len().saturating_sub(1));
        for _ in 0..RESTARTS {
            let is_ahead =
                |end: &(usize, usize)| end.0 >= rest.old.start && end.1 >= rest.new.start;
            let Some(end) = ends.find(is_ahead) else { break };
            (rest.old.start, rest.new.start) = end;
            let Err(unread) = read(&texts, rest, &mut found) else { break };
            rest = unread;
        }
    }
    let put_back = found.iter().map(|it| (it.new.clone(), old[it.old.clone()].to_owned()));
    let restored = splice(new, put_back.collect());
    (renamings(&texts, found), restored)
}

/// Reads two spans side by side. At a difference that no rule explains, it gives what is left of
/// them, from the start of that word.
fn read(
    texts: &Texts<'_>,
    mut rest: Replacement,
    found: &mut Vec<Found>,
) -> Result<(), Replacement> {
    loop {
        let (old, new) = (&texts.old[rest.old.clone()], &texts.new[rest.new.clone()]);
        let mut equal = common_prefix(old.as_bytes(), new.as_bytes());
        if equal == old.len() && equal == new.len() {
            return Ok(());
        }
        while !old.is_char_boundary(equal) {
            equal -= 1;
        }
        let site = Site::new(texts, (rest.old.start + equal, rest.new.start + equal), equal);
        let is_within = |it: &Found| it.old.end <= rest.old.end && it.new.end <= rest.new.end;
        let Some(next) = RULES.iter().find_map(|rule| rule(&site).filter(is_within)) else {
            let word = old[..equal].trim_end_matches(char::is_alphanumeric).len();
            (rest.old.start, rest.new.start) = (rest.old.start + word, rest.new.start + word);
            return Err(rest);
        };
        (rest.old.start, rest.new.start) = (next.old.end, next.new.end);
        found.push(next);
    }
}

fn renamings(texts: &Texts<'_>, found: Vec<Found>) -> Vec<Renaming> {
    let renaming = |Found { kind, old, new }| Renaming {
        kind,
        old: texts.old[old].into(),
        new: texts.new[new].into(),
    };
    found.into_iter().map(renaming).collect()
}
