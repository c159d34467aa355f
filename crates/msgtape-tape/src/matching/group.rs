//! The tapes that share their rules, and the indexes that depend on those rules.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::OnceLock;

use msgtape_protocol::json::{Document, Json};

use super::canonical::{self, Normal};
use super::leniency::Leniency;
use super::nearest::Outline;
use super::vars::Value;
use super::{Index, Key, Matcher, Slot, body_of};
use crate::redact::{Keys, Redactor};
use crate::{Manifest, RedactRules, Var};

/// Rules that apply on top of those in each tape's `tape.json`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// JSON pointers to what matching ignores. A step `*` is any key or index.
    pub ignore: Vec<String>,
    /// Text that varies between runs. Each replaces a tape's var of the same name.
    pub vars: Vec<Var>,
    /// What is redacted from requests before they are compared or shown.
    pub redact: RedactRules,
}

impl Rules {
    /// Why these rules cannot be used, if they cannot.
    pub fn check(&self) -> Result<(), String> {
        Group::new(self, |_| None).map(drop)
    }

    /// A tape's rules, followed by these.
    #[must_use]
    pub fn after(&self, manifest: &Manifest) -> Self {
        Self {
            ignore: merged(&manifest.ignore, &self.ignore),
            vars: merged(&manifest.vars, &self.vars),
            redact: manifest.redact.and(&self.redact),
        }
    }
}

/// Both lists, with what they share only in its later place.
fn merged<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
    first.iter().filter(|item| !second.contains(item)).chain(second).cloned().collect()
}

/// Its indexes are built when first needed, so a run of exact matches never pays for them.
#[derive(Debug)]
pub(super) struct Group {
    pub leniency: Leniency,
    pub redactor: Redactor,
    /// Those whose request is known.
    pub slots: Vec<Slot>,
    indexes: OnceLock<Indexes>,
    outlines: OnceLock<Vec<Outline>>,
}

#[derive(Debug, Default)]
pub(super) struct Indexes {
    pub exact: Index,
    pub equivalent: Index,
    pub values: HashMap<Slot, Vec<Value>>,
}

impl Group {
    pub fn new(rules: &Rules, env: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        Ok(Self {
            leniency: Leniency::new(&rules.ignore, &rules.vars)?,
            redactor: Redactor::new(&rules.redact, env).map_err(|error| error.to_string())?,
            slots: Vec::new(),
            indexes: OnceLock::new(),
            outlines: OnceLock::new(),
        })
    }

    /// The indexes of the redacted requests. A cassette or a hand-written tape holds them raw.
    pub fn indexes(&self, matcher: &Matcher) -> &Indexes {
        self.indexes.get_or_init(|| {
            let mut indexes = Indexes::default();
            for &slot in
                self.slots.iter().filter(|&&slot| matcher.exchange(slot).response.is_some())
            {
                let route = &matcher.entries[slot].route;
                self.with_recorded(matcher, slot, |request| {
                    let Normal { text, values } = Normal::of(request, &self.leniency);
                    let exact = Key::of(route, canonical::exact(request));
                    indexes.exact.entry(exact).or_default().push(slot);
                    indexes.equivalent.entry(Key::of(route, text)).or_default().push(slot);
                    indexes.values.extend((!values.is_empty()).then_some((slot, values)));
                });
            }
            indexes
        })
    }

    /// One for each of `slots`.
    pub fn outlines(&self, matcher: &Matcher) -> &[Outline] {
        let outline = |request: Json<'_>| Outline::of(Normal::of(request, &self.leniency).text);
        let of_slot = |&slot| self.with_recorded(matcher, slot, outline).unwrap_or_default();
        self.outlines.get_or_init(|| self.slots.iter().map(of_slot).collect())
    }

    /// Gives `read` a recorded request, redacted, if it is JSON.
    fn with_recorded<T>(
        &self,
        matcher: &Matcher,
        slot: Slot,
        read: impl FnOnce(Json<'_>) -> T,
    ) -> Option<T> {
        let request = &matcher.exchange(slot).request;
        let stored = Document::from_bytes(body_of(request)?).ok()?;
        let keys = Keys::of(request.headers.iter().flat_map(|headers| headers.iter()));
        let redacted = self.redactor.request(&stored, &keys);
        Some(read(or_original(redacted.as_deref(), &stored).root()))
    }
}

/// The document of a redacted text, which is JSON since redaction only changes strings.
pub(super) fn or_original<'a>(
    redacted: Option<&'a str>,
    original: &'a Document<'a>,
) -> Cow<'a, Document<'a>> {
    let parse = |text| Document::parse(text).expect("redaction keeps JSON valid");
    redacted.map_or(Cow::Borrowed(original), |text| Cow::Owned(parse(text)))
}
