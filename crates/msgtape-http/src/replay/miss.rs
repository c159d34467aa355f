//! Explains why a request was not served.

use std::collections::BTreeSet;

use msgtape_tape::matching::{Matcher, Nearest, Query, Slot};
use msgtape_tape::{Endpoint, Tape};

/// Other calls named in one explanation.
const ROUTES: usize = 5;

/// Why nothing on the tapes answers `query`, and what to do about it.
pub(super) fn explain(
    matcher: &Matcher,
    query: &Query<'_>,
    is_used: impl Fn(Slot) -> bool,
) -> String {
    let route = query.route();
    let on_route = query.in_order().count();
    let used_up = query.exact().chain(query.equivalent()).last();
    let cause = match (used_up, query.nearest(&is_used)) {
        (Some(slot), _) => {
            format!("was already answered by {}. {AGAIN}", exchange_name(matcher, slot))
        }
        (None, Some(Nearest { slot, diff })) if diff.is_empty() => {
            format!(
                "is {}, which has no response. Record the tape again.",
                exchange_name(matcher, slot)
            )
        }
        (None, Some(Nearest { slot, diff })) => {
            let is_spent = query.in_order().all(&is_used);
            format!(
                "is not on the tape{}. The nearest request is {} (- recorded, + sent):\n{diff}{CHANGED}",
                if is_spent { ", whose exchanges are all used" } else { "" },
                exchange_name(matcher, slot),
            )
        }
        (None, None) if on_route > 0 => format!("has used up its {on_route} responses. {AGAIN}"),
        (None, None) => format!("is not on the tape, which has {}", other_calls(matcher, route)),
    };
    let damaged =
        matcher.damaged().map(|error| format!("\nOne recorded request cannot be read. {error}"));
    let unset = matcher
        .unset_variable()
        .map(|name| format!("\nThe tape redacts ${name}, which is not set now."));
    [format!("{route} {cause}")].into_iter().chain(damaged).chain(unset).collect()
}

const AGAIN: &str = "Each exchange is served once: record the tape again, or use --repeat.";

const CHANGED: &str = "If the change is meant, record the tape again. If it varies between runs, \
                       use --var NAME=REGEX or --ignore POINTER.";

fn other_calls(matcher: &Matcher, route: &str) -> String {
    let call = |slot| {
        let request = &matcher.exchange(slot).request;
        format!("{} {}", request.method, request.path.split('?').next().unwrap_or_default())
    };
    let calls: BTreeSet<_> = matcher.slots().map(call).collect();
    let named: Vec<_> = calls.into_iter().take(ROUTES).collect();
    let advice = match Endpoint::of(route) {
        Endpoint::Other => " A call to that path is recorded only with --also PATH.",
        _ => "",
    };
    let named = if named.is_empty() { "no exchanges".into() } else { named.join(", ") };
    format!("{named}.{advice}")
}

/// Such as `tapes/login/002`, which is how the names of its files start.
pub(super) fn exchange_name(matcher: &Matcher, slot: Slot) -> String {
    let (tape, number) = (&matcher.tapes()[matcher.tape_of(slot)], matcher.exchange(slot).number);
    match tape.path.to_string_lossy().trim_end_matches(['/', '\\']) {
        "" => format!("{number:03}"),
        path if is_bare(tape) => path.into(),
        path => format!("{path}/{number:03}"),
    }
}

/// Whether the tape is a response file alone.
pub(super) fn is_bare(tape: &Tape) -> bool {
    let [exchange] = &tape.exchanges[..] else { return false };
    let is_whole_tape = |response: &msgtape_tape::Response| response.body.path == tape.path;
    !tape.path.as_os_str().is_empty() && exchange.response.as_ref().is_some_and(is_whole_tape)
}
