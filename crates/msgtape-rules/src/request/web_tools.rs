//! The settings of web search and web fetch, and citations of what was found.

use msgtape_protocol::json::{Json, Kind};

use super::{Report, Role, Type, View, parameters};
use crate::rule::rules;

rules! {
    "Web search and web fetch";

    DOMAIN_LISTS: Warning "conflicting-domain-lists" {
        summary: "A web tool has both `allowed_domains` and `blocked_domains`.",
        cause: "Two settings are passed on without a look at each other.",
        cure: "Send one of the lists.",
        evidence: [Docs("agents-and-tools/tool-use/web-search-tool"), Sdk],
        refusal: 400 "{tool}: `allowed_domains` cannot be used alongside `blocked_domains`",
        example: CHAT ["4096," => "4096, 'tools': [\n    {'type': 'web_search_20250305', 'name': 'web_search', 'allowed_domains': ['example.com']}],"],
            "com']" => "com'], 'blocked_domains': ['example.org']",
    }
    EMPTY_SETTING: Error "web-tool-setting-empty" {
        summary: "A web tool has an empty list of domains, or a `user_location` that names no place.",
        cause: "A default of `[]` or an empty location is passed on. For web fetch it is a warning.",
        cure: "Leave the field out.",
        evidence: [Observed],
        refusal: 400 "{path}: Empty list of domains is ambiguous. Provide at least one domain or null.",
        example: CHAT ["4096," => "4096, 'tools': [\n    {'type': 'web_search_20250305', 'name': 'web_search', 'allowed_domains': ['example.com']}],"],
            "'example.com'" => "",
    }
    CITATION_WITHOUT_RESULT: Error "citation-without-search-result" {
        summary: "A text block cites a web search result, but no result comes before it.",
        cause: "The client keeps the text of a reply with its citations, and drops the server's blocks.",
        cure: "Send the call and its result back too, or remove the citations.",
        evidence: [Observed],
        refusal: 400 "{place}: Could not find search result for citation index.",
        example: WEB_SEARCH,
            "      {'type': 'server_tool_use', 'id': 'srvtoolu_1', 'name': 'web_search', 'input': {}},
      {'type': 'web_search_tool_result', 'tool_use_id': 'srvtoolu_1', 'content': [
        {'type': 'web_search_result', 'url': 'https://example.com', 'title': 'Tides', 'encrypted_content': 'cGFnZQ=='}]},\n" => "",
    }
}

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    for tool in request.root.list("tools") {
        let name = tool.text("type").unwrap_or_default();
        let is_search = name.starts_with("web_search_2");
        if !is_search && !name.starts_with("web_fetch_2") {
            continue;
        }
        let lists = ["allowed_domains", "blocked_domains"].map(|key| tool.non_null(key));
        let is_empty =
            |list: &Json<'_>| list.kind() == Kind::Array && list.items().next().is_none();
        if let Some(empty) = lists.into_iter().flatten().find(is_empty) {
            report.add_if_certain(is_search, &EMPTY_SETTING, empty, "the list of domains is empty");
        } else if let [Some(allowed), Some(blocked)] = lists {
            let text = "the tool has both lists of domains";
            report.add(&DOMAIN_LISTS, blocked, text).earlier(allowed);
        }
        if let Some(location) = tool.get("user_location").filter(|it| it.is_type("approximate"))
            && location.fields().all(|(key, value)| key == "type" || value.is_null())
        {
            report
                .add(&EMPTY_SETTING, location, "the location names no place")
                .api_text("{path}: At least one field must be specified.");
        }
        if let Some(uses) = tool.get("max_uses") {
            parameters::check_at_least(uses, 1, "{path}: Input should be greater than 0", report);
        }
    }
}

/// Any server tool's result may hold pages, and a summary or a thread may stand for one.
pub(super) fn check_citations(request: &View<'_>, report: &mut Report<'_>) {
    if request.elided.history.may_hold_pages || request.continued_thread().is_some() {
        return;
    }
    let blocks = request.blocks.iter().take_while(|block| !block.may_hold_pages());
    let texts = blocks.filter(|block| block.role == Role::Assistant && block.kind == Type::Text);
    let mut citations = texts.flat_map(|block| block.json.list("citations"));
    if let Some(citation) = citations.find(|it| it.is_type("web_search_result_location")) {
        report.add(
            &CITATION_WITHOUT_RESULT,
            citation,
            "no search result comes before this citation",
        );
    }
}
