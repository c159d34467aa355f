//! Each rule's passing and failing input, kept as edits to a few synthetic samples.

use similar::TextDiff;

pub(crate) const CHAT: &str = include_str!("../samples/chat.txt");
pub(crate) const LIVE: &str = include_str!("../samples/live.txt");
pub(crate) const TOOL_LOOP: &str = include_str!("../samples/tool-loop.txt");
pub(crate) const STRICT: &str = include_str!("../samples/strict.txt");
pub(crate) const ADVISED: &str = include_str!("../samples/advised.txt");
pub(crate) const MEDIA: &str = include_str!("../samples/media.txt");
pub(crate) const SEARCHED: &str = include_str!("../samples/searched.txt");
pub(crate) const CODED: &str = include_str!("../samples/coded.txt");
pub(crate) const COMPACTED: &str = include_str!("../samples/compacted.txt");
pub(crate) const SUMMARISED: &str = include_str!("../samples/summarised.txt");
pub(crate) const TOOL_CHANGE: &str = include_str!("../samples/tool-change.txt");
pub(crate) const BROWSED: &str = include_str!("../samples/browsed.txt");
pub(crate) const WEB_SEARCH: &str = include_str!("../samples/web-search.txt");
pub(crate) const BATCH: &str = include_str!("../samples/batch.txt");
pub(crate) const STREAM: &str = include_str!("../samples/stream.txt");
pub(crate) const MESSAGE: &str = include_str!("../samples/message.txt");
pub(crate) const ERROR: &str = include_str!("../samples/error.txt");
pub(crate) const TWO_TURNS: &str = include_str!("../samples/two-turns.txt");
pub(crate) const THREAD: &str = include_str!("../samples/thread.txt");

/// Replaces the last occurrence of the first text with the second. In both, `'` stands for `"`.
type Edit = (&'static str, &'static str);

/// A transcript that passes a rule, and the same with one fault.
///
/// In a transcript, `> METHOD PATH` begins a request, which has header lines if it is live, and
/// `< STATUS` begins a response. What cannot be shown is named in angle brackets, such as
/// `<0xFF>` or `<20 strict tools>`. A path that begins with `/_bedrock` is for that platform.
#[derive(Debug)]
pub struct Example {
    pub(crate) sample: &'static str,
    pub(crate) preparation: &'static [Edit],
    pub(crate) fault: &'static [Edit],
}

impl Example {
    /// The transcript with no finding.
    pub fn passing(&self) -> String {
        // A checkout may have converted the samples' line endings.
        edited(self.sample.replace("\r\n", "\n"), self.preparation)
    }

    /// The transcript with this rule's finding, and no other.
    pub fn failing(&self) -> String {
        edited(self.passing(), self.fault)
    }

    /// The lines that differ, with one of context: `-` marks the failing and `+` the passing.
    pub fn diff(&self) -> String {
        let (failing, passing) = (self.failing(), self.passing());
        let diff = TextDiff::from_lines(&failing, &passing);
        let hunks = diff.unified_diff().context_radius(1).missing_newline_hint(false).to_string();
        let lines = hunks.lines().skip(1);
        let lines = lines.map(|line| if line.starts_with("@@") { " ..." } else { line.trim_end() });
        lines.collect::<Vec<_>>().join("\n").trim_matches('\n').into()
    }
}

fn edited(mut text: String, edits: &[Edit]) -> String {
    for (old, new) in edits {
        let (old, new) = (old.replace('\'', "\""), new.replace('\'', "\""));
        let start = text.rfind(&old).unwrap_or_else(|| panic!("the sample lacks `{old}`"));
        text.replace_range(start..start + old.len(), &new);
    }
    text
}
