//! What the feature `record` adds, since it needs TLS: recording, and the intercepting proxy.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use msgtape_http::environment::{Credentials, Environment};
use msgtape_http::intercept::{Hosts, Proxy};
use msgtape_http::record::{RecorderOptions, Redaction};
use msgtape_http::replay::{Recording, SoloRecording};
use msgtape_http::transport::Upstreams;

use super::{Replay, ReplayBuilder, Responder, Session, or_fail};

#[derive(Debug, Clone, Default)]
pub(super) struct Settings {
    upstream: Option<String>,
    also: Vec<String>,
    /// The hosts to intercept besides the built-in ones, or `None` for no proxy.
    intercepted: Option<Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Network {
    proxy: Option<Proxy>,
    /// Made for the first command.
    environment: OnceLock<Environment>,
}

impl Settings {
    pub fn open(&self, responder: &Responder) -> Result<Network, String> {
        let start = |hosts: &[String]| {
            let hosts = Hosts::with(hosts).map_err(|error| error.to_string())?;
            Proxy::start(responder.clone(), &hosts)
                .map_err(|error| format!("cannot start the proxy: {error}"))
        };
        let proxy = self.intercepted.as_deref().map(start).transpose()?;
        Ok(Network { proxy, environment: OnceLock::new() })
    }
}

/// With the feature `record`.
impl ReplayBuilder {
    /// Records the tape if it does not exist, as `MSGTAPE_RECORD=missing` does, unless `CI` is set.
    pub fn record_missing(mut self) -> Self {
        self.upkeep.record.missing = true;
        self
    }

    /// Names the server to record from. By default it is each platform's base URL variable, such as
    /// `ANTHROPIC_BASE_URL`, or else the platform's own host.
    pub fn upstream(mut self, url: &str) -> Self {
        self.network.upstream = Some(url.into());
        self
    }

    /// Also keeps this text off the tape, and what it matches as a regular expression.
    pub fn redact(mut self, text: &str) -> Self {
        self.options.rules.redact.patterns.push(text.into());
        self
    }

    /// Also keeps the value of this environment variable off the tape.
    pub fn redact_env(mut self, name: &str) -> Self {
        self.options.rules.redact.env.push(name.into());
        self
    }

    /// Also records the calls to this path, such as `/v1/skills`.
    pub fn also(mut self, path: &str) -> Self {
        self.network.also.push(path.into());
        self
    }

    /// Starts an HTTPS [proxy](Replay::proxy) too, which answers for the API's and the platforms'
    /// hosts. It reaches a client whose URL cannot be changed.
    pub fn intercept(mut self) -> Self {
        self.network.intercepted.get_or_insert_default();
        self
    }

    /// As [`intercept`](Self::intercept), and for this host too.
    pub fn intercept_host(mut self, host: &str) -> Self {
        self.network.intercepted.get_or_insert_default().push(host.into());
        self
    }

    pub(super) fn record(&self, tape: &Path) -> Result<Option<Session>, String> {
        let start = || -> Result<_, Box<dyn std::error::Error>> {
            let variable = |name: &str| std::env::var(name).ok();
            let upstreams = Upstreams::choose(self.network.upstream.as_deref(), variable)?;
            let options = RecorderOptions {
                redaction: Redaction::new(self.options.rules.redact.clone())?,
                also: self.network.also.clone(),
                on_problem: |problem| eprintln!("msgtape: {problem}"),
                ..RecorderOptions::default()
            };
            let recording = Recording::new(upstreams, options, &self.upkeep.record)?;
            Ok(SoloRecording::start(tape, recording, &self.options)?)
        };
        Ok(start().map_err(|error| error.to_string())?.map(Session::Record))
    }
}

/// With the feature `record`.
impl Replay {
    /// Gives a command the variables that `msgtape replay` gives its own: every platform's base URL,
    /// dummy credentials unless it is recording, and the proxy if there is one.
    ///
    /// # Panics
    /// If the dummy credentials cannot be written.
    #[track_caller]
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let credentials =
            if self.is_recording() { Credentials::Kept } else { Credentials::Withheld };
        let make = || or_fail(self.worker.within(|| Environment::new(credentials)));
        self.network.environment.get_or_init(make).apply(command, &self.base_url, self.proxy());
        command
    }

    /// The proxy that [`intercept`](ReplayBuilder::intercept) has started. A client in the test's own
    /// process needs its `url` and its `certificate`.
    pub fn proxy(&self) -> Option<&Proxy> {
        self.network.proxy.as_ref()
    }
}
