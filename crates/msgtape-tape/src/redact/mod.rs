//! Keeps secrets off the disk and out of logs.
//!
//! On a tape, each of the user's secrets becomes a placeholder of its own, in requests and replies
//! alike. Text that the model made up stays, however much it looks like a secret. In text that is
//! printed, all that looks like a secret becomes [`PLACEHOLDER`].
//!
//! ```
//! use msgtape_tape::redact::Redactor;
//!
//! let printed = Redactor::default().hide("DB_PASSWORD=tr0ub4dor\npassword = get_password()");
//! assert_eq!(printed, "DB_PASSWORD=REDACTED\npassword = get_password()");
//! ```

mod account;
mod detect;
mod encoded;
mod fingerprint;
mod gaps;
mod history;
mod keys;
mod known;
mod placeholders;
mod report;
mod rules;
mod search;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use keys::Keys;
pub use placeholders::{PLACEHOLDER, placeholders};
pub use report::{Redactions, Secret};
pub use rules::RuleError;
pub(crate) use rules::storable;

use crate::lock;
use crate::rewrite::{self, Edit, Finder, Rewriter, Role};
use crate::{Exchange, Headers, Manifest, RedactRules, Tape};
use gaps::Gaps;
use history::History;
use known::Known;
use placeholders::Numbering;
use rules::Rules;
use search::Search;

/// Overwrites the secrets of one tape, or of any text. Share it between threads.
///
/// The default has only the built-in rules, and costs nothing to make.
#[derive(Default)]
pub struct Redactor {
    rules: Rules,
    /// The rules that the user gave this time, without those of a tape that is replaced.
    asked: RedactRules,
    /// Copied on writing, so that learning a header never waits for an exchange to be redacted.
    known: Mutex<Arc<Known>>,
    progress: Mutex<Progress>,
}

/// What the exchanges so far have left behind.
#[derive(Default)]
struct Progress {
    history: History,
    numbering: Numbering,
    rewriter: Rewriter,
    is_outdated: bool,
}

/// This process's environment variables, less those that are not text.
pub fn environment() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(as_text).collect()
}

impl Redactor {
    /// A redactor with more rules. `env` gives the value of an environment variable.
    pub fn new(
        rules: &RedactRules,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, RuleError> {
        Ok(Self { rules: Rules::new(rules, env)?, asked: rules.clone(), ..Self::default() })
    }

    /// The redactor of a tape that is about to be made. It also hides the values of the variables
    /// that are named like secrets.
    ///
    /// If a tape is at `replaced`, what that one hid stays hidden: its rules hold, and so do the
    /// places of its placeholders. Rules that it could not store must be given again.
    pub fn for_tape(
        rules: &RedactRules,
        replaced: Option<&Path>,
        environment: &BTreeMap<String, String>,
    ) -> Result<Self, RuleError> {
        if rules.patterns.iter().any(String::is_empty) {
            return Err(RuleError::Empty);
        }
        let mut all = rules.clone();
        let mut progress = Progress::default();
        if let Some(folder) = replaced {
            let old = Manifest::of_tape(folder)?.redact;
            rules::check_given_again(rules, &old, folder)?;
            all = RedactRules { unstored: 0, words: 0, ..old }.and(rules);
            // A tape that is broken can still be replaced.
            progress.history.gaps = Tape::open(folder).map(Gaps::of).unwrap_or_default();
        }
        let plain = Self::new(&all, |name| environment.get(name).cloned())?;
        if let [name, ..] = &plain.rules.unusable_env[..] {
            return Err(RuleError::Variable(name.clone()));
        }
        plain.learn(Keys::of_environment(environment));
        Ok(Self { asked: rules.clone(), progress: progress.into(), ..plain })
    }

    /// Remembers secrets, such as those of a call that is not stored, for every later search.
    pub fn learn(&self, keys: Keys) {
        self.add(keys.iter());
    }

    /// Makes a whole tape fit to store, and puts its rules in its manifest.
    pub fn tape(&self, tape: &mut Tape) -> Redactions {
        self.learn(std::mem::take(&mut tape.skipped_keys));
        let progress = &mut *lock(&self.progress);
        tape.exchanges.iter_mut().for_each(|exchange| self.read(exchange, progress));
        let mut report = Redactions::default();
        tape.exchanges.iter_mut().for_each(|exchange| report += self.overwrite(exchange, progress));
        tape.manifest.redact = tape.manifest.redact.and(&self.rules_after(progress));
        report
    }

    /// Makes a tape's next exchange fit to store, and reports the secrets that are new in it. It
    /// takes time only for the parts of the request that are new, and leaves the request outlined.
    ///
    /// Give it all its headers: the keys and account ids in them are looked for everywhere else,
    /// and then only the allow-list is kept.
    pub fn exchange(&self, exchange: &mut Exchange) -> Redactions {
        let progress = &mut *lock(&self.progress);
        self.read(exchange, progress);
        self.overwrite(exchange, progress)
    }

    /// Whether an exchange that was redacted holds a secret that has been learned since. If so,
    /// pass them all to [`exchange_again`](Self::exchange_again). It says so only once.
    pub fn take_outdated(&self) -> bool {
        let progress = &mut *lock(&self.progress);
        self.check(progress.history.length(), progress);
        std::mem::take(&mut progress.is_outdated)
    }

    /// Overwrites the secrets that have been learned since an exchange was redacted.
    pub fn exchange_again(&self, exchange: &mut Exchange) -> Redactions {
        self.overwrite(exchange, &mut lock(&self.progress))
    }

    /// A text that is saved beside the tape, with the placeholders that the tape has.
    pub fn beside_tape(&self, text: &str) -> String {
        let numbering = &mut lock(&self.progress).numbering;
        let known = self.known();
        let stored = rewrite::text(text, &mut Search::new(&self.rules, &known, Some(numbering)));
        // It may have secrets that no request had.
        self.hide(stored.as_deref().unwrap_or(text)).into_owned()
    }

    /// The rules for the manifest of the tape so far.
    pub fn rules(&self) -> RedactRules {
        self.rules_after(&lock(&self.progress))
    }

    /// A line for the user about each rule that has hidden nothing on the tape so far.
    pub fn idle_rules(&self) -> Vec<String> {
        self.rules.idle(&self.asked)
    }

    /// Where the secrets in a text are, in order and without overlaps.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let edits = Search::new(&self.rules, &self.known(), None).find(Role::Other, text);
        edits.into_iter().map(|edit| edit.span).collect()
    }

    /// As [`spans`](Self::spans), for a stretch of a file that may be an event stream. Each delta's
    /// share of a secret is a span.
    pub fn spans_in_file(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = self.spans(text);
        if text.contains("data:") {
            let known = self.known();
            let edits =
                rewrite::stream_edits(text.as_bytes(), &mut Search::new(&self.rules, &known, None));
            spans.extend(edits.into_iter().map(|edit| edit.span));
        }
        let found = spans.into_iter().map(|span| (span, Secret::Credential)).collect();
        search::joined(text, found).into_iter().map(|(span, _)| span).collect()
    }

    /// Any text with each secret overwritten by [`PLACEHOLDER`], for printing. Hide a text before
    /// clipping it: half a key may not be recognised.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let hidden = rewrite::text(text, &mut Search::new(&self.rules, &self.known(), None));
        hidden.map_or(text.into(), Cow::Owned)
    }

    /// As [`hide`](Self::hide), inside the strings of JSON, which stays as valid as it was.
    pub fn hide_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let known = self.known();
        let hidden = rewrite::body(json.as_bytes(), &mut Search::new(&self.rules, &known, None));
        hidden.map_or(json.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned().into())
    }

    /// Overwrites only what is certainly a real key, for a reply that a program will read.
    pub fn hide_real_keys(text: &str) -> Cow<'_, str> {
        // In a signature's base64, a key's prefix can follow a `+` or a `/` by chance.
        let is_alone = |key: &Range<usize>| {
            !text[..key.start].ends_with(['+', '/']) || text[key.clone()].contains(['-', '_'])
        };
        let keys = detect::real_keys(text).into_iter().map(|(key, _)| key).filter(is_alone);
        let mut edits: Vec<_> = keys.map(|span| Edit { span, with: PLACEHOLDER.into() }).collect();
        let mut finder = |_, _: &str| std::mem::take(&mut edits);
        rewrite::text(text, &mut finder).map_or(text.into(), Cow::Owned)
    }

    /// A signature or other encrypted data as a tape holds it: with the account's UUID zeroed.
    pub fn without_account(blob: &str) -> Cow<'_, str> {
        let mut ids = |_, blob: &str| account::in_base64(blob).unwrap_or_default();
        rewrite::text(blob, &mut ids).map_or(blob.into(), Cow::Owned)
    }

    /// Learns an exchange's secrets.
    fn read(&self, exchange: &mut Exchange, progress: &mut Progress) {
        let Exchange { request, response, .. } = &*exchange;
        let headers = request.headers.iter().chain(response.iter().map(|it| &it.headers));
        self.learn(Keys::of(headers.flat_map(Headers::iter)));
        let earlier = progress.history.length();
        let secrets = progress.history.read(exchange, &self.known());
        self.add(secrets.iter().map(|(value, kind)| (value.as_str(), *kind)));
        progress.numbering.taken.extend(progress.history.taken.drain(..));
        self.check(earlier, progress);
    }

    /// Notes whether the first `length` bytes of the history were redacted with too few secrets.
    fn check(&self, length: usize, progress: &mut Progress) {
        if progress.history.holds_new(&self.known(), length) {
            progress.rewriter.forget();
            progress.is_outdated = true;
        }
    }

    fn overwrite(&self, exchange: &mut Exchange, progress: &mut Progress) -> Redactions {
        let Progress { numbering, rewriter, .. } = progress;
        let request = &mut exchange.request;
        request.headers = request.headers.as_ref().map(Headers::kept);
        exchange
            .response
            .iter_mut()
            .for_each(|response| response.headers = response.headers.kept());
        rewriter.exchange(exchange, &mut Search::new(&self.rules, &self.known(), Some(numbering)));
        std::mem::take(&mut numbering.report)
    }

    fn rules_after(&self, progress: &Progress) -> RedactRules {
        let words = Some(progress.numbering.most_words).filter(|&words| words > 1).unwrap_or(0);
        storable(&RedactRules {
            words,
            unstored: self.rules.unstored(),
            ..self.rules.given.clone()
        })
    }

    fn add<'a>(&self, secrets: impl Iterator<Item = (&'a str, Secret)>) {
        let mut known = lock(&self.known);
        for (value, kind) in secrets {
            if !known.has(value) {
                Arc::make_mut(&mut known).add(value, kind);
            }
        }
    }

    fn known(&self) -> Arc<Known> {
        lock(&self.known).clone()
    }
}

/// It holds secrets, so it shows nothing.
impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Redactor").finish_non_exhaustive()
    }
}
