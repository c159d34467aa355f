//! Which calls belong on a tape.

use msgtape_protocol::Endpoint;

/// Whether a call is stored. `also` names more paths, each with everything below it.
pub fn is_stored(path: &str, also: &[String]) -> bool {
    let path = path.split_once('?').map_or(path, |(path, _)| path);
    let covers = |folder: &String| {
        let rest = path.trim_start_matches('/').strip_prefix(folder.trim_matches('/'));
        folder == "/" || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    match Endpoint::of(path) {
        Endpoint::OAuth => false,
        Endpoint::Other => also.iter().any(covers),
        _ => true,
    }
}
