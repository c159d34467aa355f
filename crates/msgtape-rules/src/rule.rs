//! A rule's description, and the list of all rules.

use std::fmt;

use crate::{Example, Severity, conversation, request, response};

/// One kind of fault.
pub struct Rule {
    /// A stable name for the fault.
    pub id: &'static str,
    /// The highest severity that it is reported with.
    pub severity: Severity,
    /// What is flagged, in one sentence.
    pub summary: &'static str,
    /// What usually leads to it, and any limits of the rule.
    pub cause: &'static str,
    /// What to do about it.
    pub cure: &'static str,
    /// Why it counts as a fault.
    pub evidence: &'static [Evidence],
    /// For a request, the API's status and text, with `{name}` for each part that varies.
    pub refusal: Option<(u16, &'static str)>,
    /// An input that passes, and the change that makes it fail.
    pub example: Example,
}

/// A public source for a rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// A page of the official documentation, by its path.
    Docs(&'static str),
    /// The HTML standard's section on server-sent events.
    Standard,
    /// The types or behaviour of the official SDKs.
    Sdk,
    /// Published recordings of the API, or its error texts as publicly reported.
    Observed,
    /// A bug report on GitHub, by its path.
    Issue(&'static str),
}

/// The rules of one topic.
#[derive(Debug)]
pub struct Group {
    /// The topic.
    pub title: &'static str,
    /// Its rules.
    pub rules: &'static [&'static Rule],
}

/// Every rule, by topic.
pub static GROUPS: &[&Group] = &[
    &response::framing::GROUP,
    &response::grammar::GROUP,
    &response::fields::GROUP,
    &response::blocks::GROUP,
    &response::outcome::GROUP,
    &response::envelope::GROUP,
    &request::headers::GROUP,
    &request::fields::GROUP,
    &request::parameters::GROUP,
    &request::messages::GROUP,
    &request::system_messages::GROUP,
    &request::media::GROUP,
    &request::caching::GROUP,
    &request::compaction::GROUP,
    &request::tools::GROUP,
    &request::builtin_tools::GROUP,
    &request::web_tools::GROUP,
    &request::toolsets::GROUP,
    &request::tool_search::GROUP,
    &request::schemas::GROUP,
    &request::strict::GROUP,
    &request::client_calls::GROUP,
    &request::results::GROUP,
    &request::server_calls::GROUP,
    &request::thinking::GROUP,
    &request::thinking_blocks::GROUP,
    &request::platforms::GROUP,
    &request::batches::GROUP,
    &conversation::returned::GROUP,
    &conversation::sealed::GROUP,
    &conversation::prefix::GROUP,
    &conversation::threads::GROUP,
];

/// Declares a file's rules, beside the code that reports them, and lists them in its `GROUP`.
///
/// An `example` names a sample, then in brackets any edits that prepare it and leave it valid, then
/// the edits that break it. See [`Example`] for how an edit is written.
macro_rules! rules {
    ($title:literal; $($name:ident: $severity:ident $id:literal {
        summary: $summary:literal,
        cause: $cause:literal,
        cure: $cure:literal,
        evidence: [$($evidence:expr),+],
        $(refusal: $status:literal $text:expr,)?
        example: $sample:ident $([$($valid:literal => $prepared:expr),+])?,
            $($good:literal => $bad:expr,)+
    })+) => {
        pub(crate) static GROUP: $crate::Group =
            $crate::Group { title: $title, rules: &[$(&$name),+] };

        $(pub(crate) static $name: $crate::Rule = $crate::Rule {
            id: $id,
            severity: $crate::Severity::$severity,
            summary: $summary,
            cause: $cause,
            cure: $cure,
            evidence: {
                use $crate::Evidence::*;
                &[$($evidence),+]
            },
            refusal: $crate::rule::rules!(@refusal $($status $text)?),
            example: $crate::Example {
                sample: $crate::example::$sample,
                preparation: &[$($(($valid, $prepared)),+)?],
                fault: &[$(($good, $bad)),+],
            },
        };)+
    };
    (@refusal) => { None };
    (@refusal $status:literal $text:expr) => { Some(($status, $text)) };
}
pub(crate) use rules;

impl Rule {
    /// Every rule.
    pub fn all() -> impl Iterator<Item = &'static Rule> {
        GROUPS.iter().flat_map(|group| group.rules).copied()
    }

    /// The rule with this id.
    pub fn find(id: &str) -> Option<&'static Rule> {
        Self::all().find(|rule| rule.id == id)
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Rule {}

impl fmt::Debug for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.id)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Docs(path) => write!(formatter, "https://platform.claude.com/docs/en/{path}"),
            Self::Issue(path) => write!(formatter, "https://github.com/{path}"),
            Self::Standard => formatter
                .write_str("https://html.spec.whatwg.org/multipage/server-sent-events.html"),
            Self::Sdk => formatter.write_str("the official Python and TypeScript SDKs"),
            Self::Observed => formatter.write_str("published API traffic and error texts"),
        }
    }
}
