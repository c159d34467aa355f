//! What a request lets its response do.

use std::collections::{BTreeMap, HashSet};

use msgtape_protocol::json::Json;
use msgtape_protocol::platform::Platform;

use crate::request::{Role, View, is_set, server_calls};
use crate::{Endpoint, RequestContext};

/// What a request lets its response do. The default is an unknown request to `/v1/messages`, and a
/// rule that needs the request then stays quiet or reports less severely.
#[derive(Debug, Clone, Default)]
pub struct Permitted {
    pub(crate) endpoint: Endpoint,
    pub(crate) platform: Platform,
    /// Whether the response goes on with a turn that may already have calls.
    pub(crate) resumes: bool,
    pub(crate) stream: Option<bool>,
    pub(crate) stop_sequences: Option<Vec<String>>,
    /// The server calls that await their results, by id, and whether each is to the advisor.
    pub(crate) pending: Option<BTreeMap<String, bool>>,
    /// Whether the input of every tool is streamed unchecked.
    all_eager: Option<bool>,
    eager_tools: HashSet<String>,
}

impl Permitted {
    /// Reads a request.
    pub fn new(request: Json<'_>, context: &RequestContext<'_>) -> Self {
        Self::of(&View::new(request, context))
    }

    /// An unknown request to `endpoint`.
    pub fn unknown(endpoint: Endpoint) -> Self {
        Self { endpoint, ..Self::default() }
    }

    pub(crate) fn without_body(context: &RequestContext<'_>) -> Self {
        Self { platform: context.platform(), ..Self::unknown(context.endpoint) }
    }

    pub(crate) fn of(request: &View<'_>) -> Self {
        let has_whole_history = request.continued_thread().is_none() && !request.resumes_by_token();
        let pending = server_calls::pending(request).map(|call| {
            let is_advisor = call.block.json.get("name").is_some_and(|name| name.is_str("advisor"));
            (call.id.into_owned(), is_advisor)
        });
        let is_eager = |tool: &Json<'_>| is_set(*tool, "eager_input_streaming");
        let eager_tools = request.root.list("tools").filter(is_eager);
        let stop_sequences = request.root.list("stop_sequences").filter_map(Json::as_str);
        let all_eager = request.context.has_beta("fine-grained-tool-streaming-");
        Self {
            endpoint: request.context.endpoint,
            platform: request.context.platform(),
            resumes: request.messages.last().is_none_or(|last| last.role == Role::Assistant),
            stream: Some(request.is_streamed()),
            stop_sequences: has_whole_history.then(|| stop_sequences.map(Into::into).collect()),
            pending: has_whole_history.then(|| pending.collect()),
            all_eager: all_eager.filter(|eager| *eager || has_whole_history),
            eager_tools: eager_tools.filter_map(|tool| Some(tool.text("name")?.into())).collect(),
        }
    }

    /// Whether the server passes on this tool's input unchecked, if that is known.
    pub(crate) fn is_eager(&self, tool: &str) -> Option<bool> {
        if self.eager_tools.contains(tool) { Some(true) } else { self.all_eager }
    }
}
