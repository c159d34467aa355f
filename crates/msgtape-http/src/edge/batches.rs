//! A batch's `results_url`, which would lead the client past this server to the real one.

use hyper::header::CONTENT_LENGTH;
use msgtape_protocol::Endpoint;
use msgtape_protocol::json::{self, Document, Json, Kind};

use crate::server::{Request, Response};

const BATCHES: &str = "/messages/batches";

/// The URL of the Batches API, as one client reaches it.
pub(crate) struct BatchesUrl(String);

impl BatchesUrl {
    /// `None` unless the answer to the request may describe a batch.
    pub fn of(request: &Request) -> Option<Self> {
        let path = request.uri.path();
        if Endpoint::of(path) != Endpoint::Batches || path.ends_with("/results") {
            return None;
        }
        // The control API has taken a run's prefix off `uri`.
        let path = request.arrival.target.path();
        let scheme = if request.arrival.intercepted.is_some() { "https" } else { "http" };
        let (host, (prefix, _)) = (request.header("host")?, path.rsplit_once(BATCHES)?);
        Some(Self(format!("{scheme}://{host}{prefix}{BATCHES}")))
    }

    /// Points the batch, or each of a list of them, at this URL.
    pub async fn put_into(&self, response: &mut Response) {
        let body = response.body.gather().await;
        let Ok(document) = Document::from_bytes(&body) else { return };
        let edit = |batch: Json<'_>| {
            let old = batch.get("results_url").filter(|url| url.kind() == Kind::String)?;
            Some((old.span(), json::quote(&format!("{}/{}/results", self.0, batch.text("id")?))))
        };
        let root = document.root();
        let edits: Vec<_> = root.list("data").chain([root]).filter_map(edit).collect();
        if !edits.is_empty() {
            response.headers.remove(CONTENT_LENGTH);
            response.body.replace(json::splice(document.text(), edits).into()).await;
        }
    }
}
