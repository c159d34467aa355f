//! The environment variables that lead a test's clients to a run or a lane.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use hyper::Uri;
use serde::Deserialize;

use super::{Refusal, Service};
use crate::environment::Environment;
use crate::intercept::{Hosts, Proxy};
use crate::server::{Handler, Request, Response};

/// The `intercept` of an opening.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "intercept must be true, false or a list of hosts")]
pub(super) enum Intercept {
    Whether(bool),
    AlsoHosts(Vec<String>),
}

/// The way to a run or a lane. It works for as long as it is kept.
#[derive(Debug)]
pub(super) struct Approach {
    /// Those to set, and with `None` those to remove.
    pub variables: BTreeMap<String, Option<String>>,
    _proxy: Option<Proxy>,
}

/// Gives a proxy's requests to the run or lane with this path.
struct Behind(Service, String);

impl Service {
    /// The hosts to intercept besides the built-in ones, or `None` for no proxy.
    pub(super) fn intercepted(&self, asked: Option<&Intercept>) -> Option<Vec<String>> {
        let always = self.0.settings.intercept.clone();
        match asked {
            None | Some(Intercept::Whether(false)) => always,
            Some(Intercept::Whether(true)) => Some(always.unwrap_or_default()),
            Some(Intercept::AlsoHosts(hosts)) => {
                Some([&always.unwrap_or_default(), &hosts[..]].concat())
            }
        }
    }

    pub(super) fn approach(
        &self,
        base_url: &str,
        intercepted: Option<&[String]>,
    ) -> Result<Arc<Approach>, Refusal> {
        let environment = self.0.environment.get_or_init(|| Environment::new(self.credentials()));
        let environment = environment.as_ref().map_err(|error| Refusal::new(500, error))?;
        let mut variables = environment.variables(base_url, None);
        let proxy = intercepted.map(|hosts| self.proxy(base_url, hosts)).transpose()?;
        if proxy.is_some() {
            // The process may have its lane's plain variables, of which a proxy needs some undone.
            variables.iter_mut().for_each(|(name, value)| *value = std::env::var_os(name));
            variables.retain(|name, _| name.to_string_lossy().contains("_URL"));
            variables.extend(environment.variables(base_url, proxy.as_ref()));
        }
        // `MSGTAPE_URL` must name the server, and not this run.
        variables.remove(&OsString::from("MSGTAPE_URL"));
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let variables = variables.into_iter().map(|(name, value)| (text(name), value.map(text)));
        Ok(Approach { variables: variables.collect(), _proxy: proxy }.into())
    }

    fn proxy(&self, base_url: &str, hosts: &[String]) -> Result<Proxy, Refusal> {
        let hosts = Hosts::with(hosts).map_err(|error| Refusal::new(400, error))?;
        let url: Uri = base_url.parse().map_err(|error| Refusal::new(400, error))?;
        Proxy::start(Behind(self.clone(), url.path().into()), &hosts)
            .map_err(|error| Refusal::new(500, format!("cannot start the proxy: {error}")))
    }
}

impl Behind {
    fn routed(&self, mut request: Request) -> Request {
        request.uri = format!("{}{}", self.1, request.target()).parse().unwrap_or(request.uri);
        request
    }
}

impl Handler for Behind {
    fn handle(&self, request: Request) -> impl Future<Output = Response> + Send {
        self.0.answer_client(self.routed(request))
    }

    fn refused(&self, request: &Request, cause: &str) {
        self.0.refused(&self.routed(request.clone()), cause);
    }
}
