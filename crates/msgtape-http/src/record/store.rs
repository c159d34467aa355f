//! What all the calls of one recording share: the tape, the secrets seen, and the tally.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hyper::HeaderMap;
use msgtape_protocol::json::Document;
use msgtape_tape::redact::{Keys, Redactor, Report};
use msgtape_tape::{Endpoint, Error, Exchange, Manifest, Origin, Tape, TapeWriter, is_stored};

use super::{Options, forward};
use crate::server::Request;
use crate::transport::Upstream;

/// The fields of a token request or response that hold a credential.
const OAUTH_SECRETS: [&str; 6] =
    ["access_token", "assertion", "client_secret", "code", "id_token", "refresh_token"];

pub(super) struct Store {
    pub writer: TapeWriter,
    redactor: Arc<Redactor>,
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
    /// What was overwritten, by exchange.
    pub redacted: BTreeMap<usize, Report>,
    pub unstored: BTreeMap<String, usize>,
    pub upstream_error: Option<String>,
    /// Why the latest call did not reach the upstream.
    pub unreachable: Option<crate::transport::TransportError>,
    /// The fewest secrets that were known when an exchange was redacted.
    fewest_known: Option<usize>,
    is_closed: bool,
}

impl Store {
    pub fn create(tape: &Path, upstream: &Upstream, options: Options) -> Result<Self, Error> {
        let Options { overwrite, redaction, vars, ignore, also, on_problem } = options;
        let source = upstream.to_string();
        let source = redaction.redactor.text(&source, &Keys::default());
        let plain = Manifest::new(Origin::Recorded, source);
        let manifest =
            Manifest { redact: redaction.rules, vars, ignore, also: also.clone(), ..plain };
        Ok(Self {
            writer: TapeWriter::create(tape, &manifest, overwrite)?,
            redactor: redaction.redactor,
            also,
            on_problem,
            failure: OnceLock::new(),
            tally: Mutex::default(),
        })
    }

    pub fn wants(&self, request: &Request) -> bool {
        is_stored(request.uri.path(), &self.also)
    }

    /// Numbers a call that is to be stored, and counts any other but a token exchange.
    pub fn admit(&self, request: &Request) -> Option<Exchange> {
        self.learn_from_headers(&request.headers);
        if !self.wants(request) {
            self.count_unstored(request.uri.path());
            return None;
        }
        let request = msgtape_tape::Request {
            method: request.method.to_string(),
            path: request.target().into(),
            headers: Some(forward::for_tape(&request.headers)),
            body: (!request.body.is_empty()).then(|| request.body.clone().into()),
            platform: msgtape_protocol::Platform::Anthropic,
            stale: false,
        };
        Some(Exchange { number: self.writer.next_number(), request, response: None })
    }

    pub fn learn_from_headers(&self, headers: &HeaderMap) {
        self.redactor.learn(Keys::of(forward::for_tape(headers).iter()));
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
        self.redactor.learn(keys);
    }

    /// Redacts an exchange and writes it. It blocks.
    pub fn commit(&self, mut exchange: Exchange, version: Version) -> Result<(), String> {
        let known = self.redactor.known();
        let report = self.redactor.exchange(&mut exchange);
        let written = match version {
            Version::First => self.writer.commit(&exchange),
            Version::Amended => self.writer.amend(&exchange),
        };
        written.map_err(|error| error.to_string())?;
        let mut tally = self.tally();
        tally.redacted.insert(exchange.number, report);
        tally.fewest_known = Some(tally.fewest_known.map_or(known, |fewest| fewest.min(known)));
        Ok(())
    }

    /// Ends the recording, with no call in flight. It blocks.
    pub fn close(&self) {
        self.tally().is_closed = true;
        let fewest_known = self.tally().fewest_known;
        if fewest_known.is_some_and(|fewest| fewest < self.redactor.known())
            && let Err(error) = self.redact_again()
        {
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
        let cause = self.redactor.text(cause, &Keys::default());
        let previous = self.tally().upstream_error.replace(cause.to_string());
        if previous.as_deref() != Some(&cause) {
            (self.on_problem)(&cause);
        }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An exchange may quote a secret that only a later one showed to be secret.
    fn redact_again(&self) -> Result<(), Error> {
        for mut exchange in Tape::open(self.writer.folder())?.exchanges {
            let before = exchange.clone();
            let report = self.redactor.exchange(&mut exchange);
            if exchange != before {
                self.writer.amend(&exchange)?;
                *self.tally().redacted.entry(exchange.number).or_default() += report;
            }
        }
        Ok(())
    }

    /// Counts by the path's first two segments, such as `/v1/files`, which hold no ids.
    fn count_unstored(&self, path: &str) {
        if Endpoint::of(path) != Endpoint::OAuth {
            let end = path.match_indices('/').nth(2).map_or(path.len(), |(at, _)| at);
            let family = self.redactor.text(&path[..end], &Keys::default()).into_owned();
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
