//! Web search results and signed summaries as they are sent back, against how they were served.

use msgtape_protocol::json::Json;
use msgtape_protocol::outline::Id;

use super::digest;
use super::origins::{Key, Origin, Origins};
use crate::Rule;
use crate::request::{Draft, Report, Type, View};
use crate::rule::rules;
use crate::shape::is_scrubbed;

rules! {
    "Search results and summaries sent back";

    PAGE_ALTERED: Error "search-result-altered" {
        summary: "A web search result comes back with other `encrypted_content` than it was served with.",
        cause: "The content is large, so the client cut it or put a placeholder in its place.",
        cure: "Send it back unchanged, or leave out the call, the result and the citations together.",
        evidence: [Observed],
        refusal: 400 "{block}: Invalid `encrypted_content` in `search_result` block",
        example: WEB_SEARCH, "cGFnZQ==" => "cGFn",
    }
    SUMMARY_ALTERED: Error "compaction-block-altered" {
        summary: "A signed `compaction` block comes back with another text or signature.",
        cause: "The client added its own notes to the summary, or cut the signature in storage.",
        cure: "Send the block back unchanged, and put your notes in the next user message.",
        evidence: [Docs("build-with-claude/compaction-on-demand"), Sdk],
        refusal: 400 "{block}: the `compaction` block's `content` differs from the text its `signature` recorded",
        example: SUMMARISED, "We sail from Brest." => "We sail from Cork.",
    }
}

/// The keys of a block that is being served. Both kinds come whole in their start event.
pub(super) fn keys(block: Json<'_>) -> Vec<Key> {
    if let Some((signature, text)) = signed_summary(block) {
        vec![Key::SummarySeal(digest_of(signature)), Key::SummaryText(digest_of(text))]
    } else if let Some(call) = search_call(block)
        && !pages(block).any(|page| is_scrubbed(page.raw()))
    {
        pages(block).map(|page| Key::Page(digest_of(page))).chain([call]).collect()
    } else {
        Vec::new()
    }
}

pub(super) fn check(origins: &Origins, request: &View<'_>, report: &mut Report<'_>) {
    for block in &request.blocks {
        match block.kind {
            Type::ServerResult => check_search(origins, block.json, report),
            Type::Compaction => check_summary(origins, block.json, report),
            _ => {}
        }
    }
}

fn check_search(origins: &Origins, result: Json<'_>, report: &mut Report<'_>) {
    // An empty value has a finding of its own.
    let is_altered = |page: &Json<'_>| {
        !page.is_str("") && !origins.has(Key::Page(digest_of(*page))) && !is_scrubbed(page.raw())
    };
    if let Some(call) = search_call(result).filter(|call| origins.has(*call))
        && let Some(page) = pages(result).find(is_altered)
    {
        add(&PAGE_ALTERED, page, origins.origin(call), report);
    }
}

fn check_summary(origins: &Origins, block: Json<'_>, report: &mut Report<'_>) {
    let Some((signature, text)) = signed_summary(block) else { return };
    let keys = [Key::SummarySeal(digest_of(signature)), Key::SummaryText(digest_of(text))];
    match keys.map(|key| origins.has(key)) {
        [true, false] => {
            add(&SUMMARY_ALTERED, text, origins.origin(keys[0]), report)
                .error_code("compaction_content_mismatch");
        }
        [false, true] => {
            add(&SUMMARY_ALTERED, signature, origins.origin(keys[1]), report)
                .api_text("{block}: the `compaction` block's `signature` does not verify")
                .error_code("compaction_signature_invalid");
        }
        _ => {}
    }
}

fn add<'report, 'doc>(
    rule: &'static Rule,
    at: Json<'_>,
    origin: Option<&Origin>,
    report: &'report mut Report<'doc>,
) -> Draft<'report, 'doc> {
    let draft = report.add(rule, at, "this is not the value that was served");
    match origin {
        Some(origin) => draft.earlier_at(origin.place(origin.served.sealed[origin.item].1)),
        None => draft,
    }
}

fn search_call(block: Json<'_>) -> Option<Key> {
    let id = block.get("tool_use_id").filter(|_| block.is_type("web_search_tool_result"))?;
    (!is_scrubbed(id.raw())).then(|| Key::Search(digest_of(id)))
}

fn pages(result: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    result.list("content").filter_map(|page| page.get("encrypted_content"))
}

/// The signature and the text, unless a recorder overwrote the signature.
fn signed_summary(block: Json<'_>) -> Option<(Json<'_>, Json<'_>)> {
    let filled = |key| block.non_null(key).filter(|value| !value.is_str(""));
    let signature = block.is_type("compaction").then(|| filled("signature"))??;
    Some(signature).filter(|it| !is_scrubbed(it.raw())).zip(filled("content"))
}

fn digest_of(value: Json<'_>) -> Id {
    digest::of_string(Some(value))
}
