//! Advice for someone who writes a Rust test, and so has methods and variables in place of flags.

use msgtape_http::replay::Remedy;

const FEATURE: &str =
    if cfg!(feature = "record") { "" } else { " with msgtape's feature `record`" };

pub(super) fn word(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Update => "MSGTAPE_UPDATE=1".into(),
        Remedy::RecordMissing => format!("MSGTAPE_RECORD=missing{FEATURE}"),
        Remedy::RerecordStale => format!("MSGTAPE_RECORD=stale{FEATURE}"),
        Remedy::Rerecord(_) => format!("MSGTAPE_RECORD=all{FEATURE} on this test alone"),
        Remedy::Repeat => ".repeat()".into(),
        Remedy::MatchContent => ".matching(Match::Content)".into(),
        Remedy::Ignore(pointer) => format!(".ignore({pointer:?})"),
        Remedy::Var { name, pattern } => format!(".var({name:?}, {pattern:?})"),
        Remedy::Set(name) => format!(".set({name:?}, value)"),
        Remedy::Also => format!(".also(path){FEATURE}"),
        flag => format!("msgtape replay {flag}"),
    }
}
