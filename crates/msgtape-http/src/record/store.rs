//! What all the calls of one recording share: the tape, the secrets seen, and the tally.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use hyper::HeaderMap;
use msgtape_protocol::json::Document;
use msgtape_protocol::outline::Outliner;
use msgtape_tape::facts::Placeholders;
use msgtape_tape::lock;
use msgtape_tape::redact::{self, Keys, Redactions, Redactor};
use msgtape_tape::rewrite::Rewriter;
use msgtape_tape::{
    Endpoint, Error, Exchange, Headers, Manifest, Origin, Overwrite, TapeWriter, is_stored,
};

use super::claim::Claim;
use super::setbacks::{self, Setbacks};
use super::{RecorderOptions, StartError, forward};
use crate::server::Request;
use crate::transport::{TransportError, Upstream};

/// The fields of a token request or response that hold a credential.
const OAUTH_SECRETS: [&str; 6] =
    ["access_token", "assertion", "client_secret", "code", "id_token", "refresh_token"];

pub(super) struct Store {
    pub writer: TapeWriter,
    pub redactor: Redactor,
    /// The keys that other recorders of the same server will need.
    shared_keys: Arc<Mutex<Keys>>,
    /// Held for the whole of a commit: redacting again must not pass over one that is under way.
    outliner: Mutex<Outliner>,
    pub facts: Placeholders,
    /// Remembers each part with its facts as placeholders.
    without_facts: Mutex<Rewriter>,
    manifest: Mutex<Manifest>,
    /// The upstream of the first call that is stored.
    source: OnceLock<String>,
    also: Vec<String>,
    on_problem: fn(&str),
    failure: OnceLock<String>,
    tally: Mutex<Tally>,
}

/// Whether an exchange is on the tape already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    First,
    Amended,
}

#[derive(Default)]
pub(super) struct Tally {
    pub redacted: Redactions,
    pub unstored: BTreeMap<String, usize>,
    pub setbacks: Setbacks,
    /// Whether some response is no authentication failure.
    pub has_answer: bool,
    pub upstream_error: Option<String>,
    /// Why the latest call did not reach the upstream.
    pub unreachable: Option<TransportError>,
    /// Held until the recording has taken the tape's place, or has been put aside.
    pub claim: Option<Claim>,
    is_closed: bool,
}

impl Store {
    pub fn create(
        tape: &Path,
        upstream: &Upstream,
        options: RecorderOptions,
    ) -> Result<Self, StartError> {
        let RecorderOptions { overwrite, redaction, facts, vars, ignore, also, on_problem } =
            options;
        let replaced = Some(tape).filter(|_| overwrite != Overwrite::Never);
        let redactor = Redactor::for_tape(&redaction.rules, replaced, &redact::environment())?;
        let (source, mut keys) = (upstream.to_string(), lock(&redaction.keys).clone());
        keys.add_address(&source);
        redactor.learn(keys);
        let plain = Manifest::new(Origin::Recorded, redactor.hide(&source));
        let manifest =
            Manifest { redact: redactor.rules(), vars, ignore, also: also.clone(), ..plain };
        let store = Self {
            writer: TapeWriter::create(tape, &manifest, overwrite)?,
            redactor,
            shared_keys: redaction.keys,
            outliner: Mutex::default(),
            facts: Placeholders::of(&facts),
            without_facts: Mutex::default(),
            manifest: manifest.into(),
            source: OnceLock::new(),
            also,
            on_problem,
            failure: OnceLock::new(),
            tally: Mutex::default(),
        };
        let claim = Claim::of(store.writer.target())?;
        store.tally().claim = Some(claim);
        Ok(store)
    }

    pub fn wants(&self, request: &Request) -> bool {
        is_stored(request.uri.path(), &self.also)
    }

    /// Numbers a call that is to be stored, and counts any other but a token exchange.
    pub fn admit(&self, request: &Request, upstream: &Upstream) -> Option<Exchange> {
        if !self.wants(request) {
            self.count_unstored(request.uri.path());
            return None;
        }
        self.source.get_or_init(|| upstream.to_string());
        let mut headers = forward::for_tape(&request.headers);
        if request.arrival.platform.is_first_party()
            && Headers::KEYS.iter().all(|name| headers.get(name).is_none())
        {
            headers.append(Headers::KEYLESS, "true");
        }
        let request = msgtape_tape::Request {
            method: request.method.to_string(),
            path: request.target().into(),
            headers: Some(headers),
            body: (!request.body.is_empty()).then(|| request.body.clone().into()),
            platform: request.arrival.platform,
            stale: false,
        };
        Some(Exchange { number: self.writer.next_number(), request, response: None })
    }

    pub fn learn_from_headers(&self, headers: &HeaderMap) {
        self.learn(Keys::of(forward::for_tape(headers).iter()));
    }

    /// Learns the account, the project or the resource in a cloud's URL.
    pub fn learn_from_address(&self, url: &str) {
        let mut keys = Keys::default();
        keys.add_address(url);
        self.learn(keys);
    }

    /// Learns the tokens in a body of JSON or of form fields.
    pub fn learn_from_oauth(&self, body: &[u8]) {
        let mut keys = Keys::default();
        match Document::from_bytes(body) {
            Ok(document) => {
                let tokens = OAUTH_SECRETS.iter().filter_map(|name| document.root().text(name));
                tokens.for_each(|token| keys.add_key(&token));
            }
            Err(_) => form_urlencoded::parse(body)
                .filter(|(name, _)| OAUTH_SECRETS.contains(&&**name))
                .for_each(|(_, token)| keys.add_key(&token)),
        }
        self.learn(keys);
    }

    /// Redacts an exchange and writes it. It blocks.
    pub fn commit(&self, mut exchange: Exchange, version: Version) -> Result<(), String> {
        let mut outliner = lock(&self.outliner);
        setbacks::outline(&mut exchange.request, &mut outliner);
        self.tally().setbacks.note(&exchange, true);
        let report = self.redactor.exchange(&mut exchange);
        let revised = self.redact_again();
        lock(&self.without_facts).exchange(&mut exchange, &mut &self.facts);
        let written = revised.and_then(|()| self.update_manifest()).and_then(|()| match version {
            Version::First => self.writer.commit(&exchange),
            Version::Amended => self.writer.amend(&exchange),
        });
        written.map_err(|error| error.to_string())?;
        let mut tally = self.tally();
        tally.redacted += report;
        tally.has_answer |= exchange.response.is_some_and(|response| response.status != 401);
        Ok(())
    }

    /// Notes a call that never reached the upstream, and so is not on the tape.
    pub fn note_lost(&self, mut exchange: Exchange) {
        setbacks::outline(&mut exchange.request, &mut Outliner::default());
        self.tally().setbacks.note(&exchange, false);
    }

    /// Ends the recording, with no call in flight. It blocks.
    pub fn close(&self) {
        self.tally().is_closed = true;
        if let Err(error) = self.redact_again().and_then(|()| self.update_manifest()) {
            self.fail(&error.to_string());
        }
    }

    /// From now on the recording cannot take the tape's place, so no more requests are relayed.
    pub fn fail(&self, cause: &str) {
        if self.failure.set(cause.into()).is_ok() {
            (self.on_problem)(&format!("cannot record: {cause}"));
        }
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Reports an error, unless it repeats the last, as it does when a client retries.
    pub fn note_upstream_error(&self, cause: &str) {
        let cause = self.redactor.hide(cause);
        let previous = self.tally().upstream_error.replace(cause.to_string());
        if previous.as_deref() != Some(&cause) {
            (self.on_problem)(&cause);
        }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }

    fn learn(&self, keys: Keys) {
        lock(&self.shared_keys).merge(keys.clone());
        self.redactor.learn(keys);
    }

    /// An exchange on the disk may quote a secret that only a later one showed to be secret.
    fn redact_again(&self) -> Result<(), Error> {
        if !self.redactor.take_outdated() {
            return Ok(());
        }
        self.writer.revise(|tape| {
            // A secret that holds a fact, such as the user's name, is found only when it is whole.
            self.facts.restore(&mut tape.exchanges);
            let mut without_facts = lock(&self.without_facts);
            without_facts.forget();
            for exchange in &mut tape.exchanges {
                let report = self.redactor.exchange_again(exchange);
                self.tally().redacted += report;
                without_facts.exchange(exchange, &mut &self.facts);
            }
        })
    }

    fn update_manifest(&self) -> Result<(), Error> {
        let mut manifest = lock(&self.manifest);
        let source = self.source.get().map(|source| self.redactor.hide(source).into_owned());
        let (source, redact) = (source.or(manifest.source.clone()), self.redactor.rules());
        let facts = self.facts.remembered();
        if (&source, &redact, &facts) != (&manifest.source, &manifest.redact, &manifest.facts) {
            (manifest.source, manifest.redact, manifest.facts) = (source, redact, facts);
            self.writer.set_manifest(&manifest)?;
        }
        Ok(())
    }

    /// Counts by the path's first two segments, such as `/v1/files`, which hold no ids.
    fn count_unstored(&self, path: &str) {
        if Endpoint::of(path) != Endpoint::OAuth {
            let end = path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at);
            let family = self.redactor.hide(&path[..end]).into_owned();
            *self.tally().unstored.entry(family).or_default() += 1;
        }
    }
}

/// A recorder that is dropped unused, as when its port is taken, leaves no empty folder.
impl Drop for Store {
    fn drop(&mut self) {
        if !self.tally().is_closed {
            self.writer.keep();
        }
    }
}
