//! Names some of a sweep's faults.

use super::plan::Target;

impl Target {
    /// Whether `selector` names it. That is a column of the map, or a fault with any of its three
    /// parts left out: `529`, `2:cut@text`, `2:cut`, `2` and `@text` all name some.
    pub fn is_named_by(&self, selector: &str) -> bool {
        let spelling = self.fault.to_string();
        let is_within = |(whole, start): (&str, &str)| {
            let rest = whole.strip_prefix(start);
            start.is_empty() || rest.is_some_and(|it| it.is_empty() || it.starts_with([':', '+']))
        };
        let wanted = parts(selector);
        selector == self.column
            || (wanted != [""; 3] && parts(&spelling).into_iter().zip(wanted).all(is_within))
    }
}

/// The exchange, the action and the place.
fn parts(text: &str) -> [&str; 3] {
    let (head, place) = text.split_once('@').unwrap_or((text, ""));
    let action = head.trim_start_matches(|it: char| it.is_ascii_digit());
    let exchange = head[..head.len() - action.len()].trim_start_matches('0');
    [exchange, action.trim_start_matches(':'), place]
}
