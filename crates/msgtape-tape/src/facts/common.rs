//! Values that would be found all over ordinary text.

/// Usual names of accounts, hosts and branches, and first names that are also everyday words.
const WORDS: &str = "admin administrator agent alpine anthropic app arch art assistant base bash bill bot \
    build builder buildkite chase circleci claude client code coder codespace container data debian \
    default demo deploy desktop dev develop developer docker drew example fedora frank gene git github \
    grace grant guest head home host jack jenkins job joy june laptop linux local localhost mac main \
    mark master max may miles model name nobody node null pat project python ray rich rob root rose \
    runner rust sandbox server service sky src sue system temp test tester tests tmp tool tools trunk \
    ubuntu unknown user users vagrant vscode web will work worker workspace www x86_64 aarch64 arm64 \
    win32";

/// Whether a value is a short or everyday word, or a top-level folder such as `/app`.
pub(super) fn is_common(value: &str) -> bool {
    let name = value.strip_prefix('/');
    value.len() < 3
        || name.is_some_and(|name| name.chars().all(|it| it.is_ascii_lowercase()))
        || WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(value))
}
