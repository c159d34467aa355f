//! A request as matching sees it, whether it is live or recorded.

use msgtape_protocol::json::{Document, quote};
use msgtape_protocol::outline::{Id, Outline, Outliner, Part};
use msgtape_protocol::{Endpoint, Request, multipart};

#[derive(Debug, Clone)]
pub(crate) struct Call {
    /// The request, whose body shares the parts of `outline` if it has messages.
    pub request: Request,
    /// The method, the path in the API's own form, and the sorted query.
    pub route: String,
    /// A body without messages is one field, whose key is empty.
    pub outline: Outline,
    pub has_messages: bool,
}

impl Call {
    pub fn new(mut request: Request, outliner: &mut Outliner) -> Self {
        let outline = request.body.as_ref().and_then(|body| body.outline(outliner));
        let has_messages = outline.is_some();
        if let Some((body, outline)) = request.body.as_mut().zip(outline.clone()) {
            body.content = msgtape_protocol::Content::Outlined(outline);
        }
        let outline = outline.unwrap_or_else(|| {
            let bytes = request.body.as_ref().map(|body| body.bytes()).unwrap_or_default();
            Outline { fields: vec![(String::new(), as_json(&bytes))], ..Outline::default() }
        });
        Self { route: route(&request), request, outline, has_messages }
    }

    /// Whether the body was kept. Only a `POST` is sure to have had one.
    pub fn is_known(&self) -> bool {
        self.request.body.is_some() || self.request.method != "POST"
    }

    pub fn is_stream(&self) -> bool {
        self.outline.field("stream").is_some_and(|part| part.text() == "true")
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::of_call(&self.request.method, &self.request.path)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.request.headers.as_ref()?.get(name)
    }

    /// The betas that were recorded here and those that `live` sent, if they are known and differ.
    pub fn other_betas<'a>(&'a self, live: &'a Self) -> Option<[Vec<&'a str>; 2]> {
        if self.header("anthropic-beta") == live.header("anthropic-beta") {
            return None;
        }
        let mut both = [self.request.betas()?, live.request.betas().unwrap_or_default()];
        for names in &mut both {
            names.sort_unstable();
            names.dedup();
        }
        (both[0] != both[1]).then_some(both)
    }

    /// The names of the tools that it offers.
    pub fn tools(&self) -> Vec<String> {
        let tools = self.outline.field("tools").map(Part::document);
        let tools = tools.iter().flat_map(|tools| tools.root().items());
        tools.filter_map(|tool| Some(tool.text("name")?.into_owned())).collect()
    }
}

/// Whether a request, such as `HEAD /`, only asks if the server is there.
pub fn is_probe(method: &str, path: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS" | "TRACE")
        && !Endpoint::route(path).contains("/v1/")
}

fn route(request: &Request) -> String {
    let target = Endpoint::route(&request.path);
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let mut pairs = Vec::from_iter(query.split('&').filter(|pair| !pair.is_empty()));
    pairs.sort_unstable();
    [&*request.method, " ", path, if pairs.is_empty() { "" } else { "?" }, &pairs.join("&")]
        .concat()
}

/// Any body as JSON: itself, or a string of its text, or of its hash if it has none.
fn as_json(body: &[u8]) -> Part {
    if let Ok(document) = Document::from_bytes(body) {
        return Part::new(document.text());
    }
    let body = multipart::with_fixed_boundary(body).map_or_else(|| body.to_vec(), |(_, body)| body);
    match str::from_utf8(&body) {
        Ok(text) => Part::new(&quote(text.trim_ascii())),
        Err(_) => Part::new(&quote(&format!(
            "{} bytes that are not text, {:?}",
            body.len(),
            Id::of(&body)
        ))),
    }
}
