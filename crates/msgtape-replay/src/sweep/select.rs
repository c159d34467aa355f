//! Names some of a sweep's faults.

use crate::Fault;

/// Whether `selector` names a fault. It is spelled as one, with any of the three parts left out:
/// `2:cut@text`, `cut`, `2`, `@text` and `status` all name some.
pub(super) fn selects(selector: &str, fault: &Fault) -> bool {
    let spelling = fault.to_string();
    let is_within = |(whole, start): (&str, &str)| {
        let rest = whole.strip_prefix(start);
        start.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '+']))
    };
    parts(&spelling).into_iter().zip(parts(selector)).all(is_within)
}

/// The exchange, the action and the place.
fn parts(text: &str) -> [&str; 3] {
    let (head, place) = text.split_once('@').unwrap_or((text, ""));
    let action = head.trim_start_matches(|it: char| it.is_ascii_digit());
    let exchange = head[..head.len() - action.len()].trim_start_matches('0');
    [exchange, action.trim_start_matches(':'), place]
}
