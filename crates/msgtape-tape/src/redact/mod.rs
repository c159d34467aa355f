//! Keeps secrets off the disk.
//!
//! Every secret becomes the same [`PLACEHOLDER`], whatever its length or kind. So a request that
//! holds a dummy key at replay equals the one that held the real key when it was recorded.

mod account;
mod fingerprint;
mod keys;
mod report;
mod search;
mod shapes;
mod urls;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use msgtape_protocol::json::Document;
use regex::Regex;

pub(crate) use fingerprint::storable;
pub use keys::Keys;
pub use report::{Report, Secret};

use crate::rewrite::{Edit, Finder, Role};
use crate::{Exchange, Fingerprint, Headers, RedactRules, Tape, rewrite};
use search::Search;

/// What a secret is overwritten with. An id that is a UUID becomes zeros instead.
pub const PLACEHOLDER: &str = "REDACTED";

/// Where the placeholders in a text are: `REDACTED`, `REDACTED_2` and so on.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(text.as_bytes(), PLACEHOLDER).map(|start| {
        let end = start + PLACEHOLDER.len();
        let number = text[end..].strip_prefix('_').unwrap_or_default();
        let digits = number.bytes().take_while(u8::is_ascii_digit).count();
        start..if digits == 0 { end } else { end + 1 + digits }
    })
}

/// A shorter value would be found all over ordinary text.
const SHORTEST_ENV_VALUE: usize = 4;

/// How often a body may be gone over: a placeholder can make the text around it match a rule.
const PASSES: usize = 4;

/// Overwrites secrets. The default has only the built-in rules. Share it between threads.
#[derive(Default)]
pub struct Redactor {
    patterns: Vec<Regex>,
    fingerprints: Vec<Fingerprint>,
    env_values: Vec<String>,
    unusable_env: Vec<String>,
    /// The keys and account ids of earlier exchanges, which a later one may quote.
    learned: Mutex<Keys>,
}

/// A `--redact` pattern is no regular expression.
#[derive(Debug, Clone, thiserror::Error)]
#[error("invalid redaction pattern: {0}")]
pub struct PatternError(regex::Error);

impl Redactor {
    /// A redactor with more rules. `env` gives the value of an environment variable.
    pub fn new(
        rules: &RedactRules,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, PatternError> {
        let patterns =
            rules.patterns.iter().map(|pattern| Regex::new(pattern).map_err(PatternError));
        let mut redactor = Self {
            patterns: patterns.collect::<Result<_, _>>()?,
            fingerprints: rules.fingerprints.clone(),
            ..Self::default()
        };
        for name in &rules.env {
            match env(name)
                .as_deref()
                .map(str::trim)
                .filter(|value| value.len() >= SHORTEST_ENV_VALUE)
            {
                Some(value) => redactor.env_values.push(value.into()),
                None => redactor.unusable_env.push(name.clone()),
            }
        }
        Ok(redactor)
    }

    /// The rules' variables that are unset or shorter than four bytes, and so redact nothing.
    pub fn unusable_env(&self) -> &[String] {
        &self.unusable_env
    }

    /// Makes a whole tape fit to store. A key that any of its calls used is looked for in all.
    pub fn tape(&self, tape: &mut Tape) -> Report {
        self.learn(std::mem::take(&mut tape.skipped_keys));
        tape.exchanges.iter().for_each(|exchange| self.learn(Keys::in_exchange(exchange)));
        let mut report = Report::default();
        tape.exchanges.iter_mut().for_each(|exchange| report += self.exchange(exchange));
        report
    }

    /// Makes an exchange fit to store. Give it all its headers: the keys and account ids in them
    /// are looked for everywhere else, and then only the allow-list is kept.
    pub fn exchange(&self, exchange: &mut Exchange) -> Report {
        self.learn(Keys::in_exchange(exchange));
        let keys = self.learned().clone();
        let mut search = Search::new(self, &keys);
        let request = &mut exchange.request;
        if let Cow::Owned(path) = search.path(&request.path) {
            request.path = path;
        }
        request.headers = request.headers.as_ref().map(|headers| search.headers(headers));
        if let Some(body) = &mut request.body
            && let Some(bytes) = rewrite::body(&body.bytes(), &mut search)
        {
            let bytes = settled(bytes, |bytes| rewrite::body(bytes, &mut search));
            body.content = msgtape_protocol::Content::Whole(bytes.into());
        }
        if let Some(response) = &mut exchange.response {
            response.headers = search.headers(&response.headers);
            if let Some(redacted) = rewrite::response(response, &mut search) {
                *response = settled(redacted, |response| rewrite::response(response, &mut search));
            }
        }
        search.report
    }

    /// Where the secrets in a text are, in order and without overlaps.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let keys = self.learned().clone();
        let edits = Search::new(self, &keys).find(Role::Other, text);
        edits.into_iter().map(|edit| edit.span).collect()
    }

    /// Any text with each secret overwritten by [`PLACEHOLDER`], for printing. Hide a text before
    /// clipping it: half a key may not be recognised.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let keys = self.learned().clone();
        self.text(text, &keys)
    }

    /// As [`hide`](Self::hide), inside the strings of JSON, which stays as valid as it was.
    pub fn hide_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let keys = self.learned().clone();
        let hidden = rewrite::body(json.as_bytes(), &mut Search::new(self, &keys));
        hidden.map_or(json.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned().into())
    }

    /// Overwrites only what is certainly a real key, for a reply that a program will read.
    pub fn hide_real_keys(text: &str) -> Cow<'_, str> {
        let edit = |span| Edit { span, with: PLACEHOLDER.into() };
        let mut keys = |_, text: &str| shapes::find(text).map(edit).collect();
        rewrite::text(text, &mut keys).map_or(text.into(), Cow::Owned)
    }

    /// A signature or other encrypted data as a tape holds it: with the account's UUID zeroed.
    pub fn without_account(blob: &str) -> Cow<'_, str> {
        let mut ids = |_, blob: &str| account::in_base64(blob).unwrap_or_default();
        rewrite::text(blob, &mut ids).map_or(blob.into(), Cow::Owned)
    }

    /// An incoming request's body as a tape would hold it, or `None` if that is as it is.
    pub fn request(&self, body: &Document<'_>, keys: &Keys) -> Option<String> {
        let mut keys = Cow::Borrowed(keys);
        for token in keys::mcp_tokens(body.root()) {
            keys.to_mut().add_key(&token);
        }
        let mut search = Search::new(self, &keys).within(body.text());
        let redacted = rewrite::json(body, &mut search)?;
        if !search.suspect {
            return Some(redacted);
        }
        Some(settled(redacted, |text| rewrite::json(&Document::parse(text).ok()?, &mut search)))
    }

    /// A request's path and query as a tape would hold them.
    pub fn path<'a>(&self, path: &'a str, keys: &Keys) -> Cow<'a, str> {
        Search::new(self, keys).path(path)
    }

    /// Any text, such as a line for a log.
    pub fn text<'a>(&self, text: &'a str, keys: &Keys) -> Cow<'a, str> {
        Search::new(self, keys).text(text)
    }

    /// Remembers secrets, such as those of a call that is not stored, for every later exchange.
    pub fn learn(&self, keys: Keys) {
        self.learned().merge(keys);
    }

    /// How many secrets have been learned. If it has grown, earlier exchanges may hold one.
    pub fn known(&self) -> usize {
        self.learned().iter().count()
    }

    fn learned(&self) -> MutexGuard<'_, Keys> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Redacts until nothing changes, as an echo of this text will be redacted once more.
fn settled<T>(mut body: T, mut again: impl FnMut(&T) -> Option<T>) -> T {
    for _ in 1..PASSES {
        let Some(next) = again(&body) else { break };
        body = next;
    }
    body
}

/// It holds secrets, so it shows nothing.
impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Search<'_> {
    fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        rewrite::text(text, self).map_or(text.into(), Cow::Owned)
    }

    fn path<'a>(&mut self, path: &'a str) -> Cow<'a, str> {
        if !path.contains('?') {
            return self.text(path);
        }
        let mut query = |_, path: &str| self.overwrite(path, urls::in_own_query(path).collect());
        match rewrite::text(path, &mut query) {
            Some(path) => self.text(&path).into_owned().into(),
            None => self.text(path),
        }
    }

    fn headers(&mut self, headers: &Headers) -> Headers {
        headers.kept().iter().map(|(name, value)| (name, self.text(value))).collect()
    }
}
