//! Rules over one request.

use msgtape_protocol::json::Json;

use crate::{Finding, RequestContext};

/// Checks a parsed request body and its headers.
pub fn check_request(_request: Json<'_>, _context: &RequestContext<'_>) -> Vec<Finding> {
    Vec::new()
}

/// Checks a request body that may not be JSON.
pub fn check_request_body(_body: &[u8], _context: &RequestContext<'_>) -> Vec<Finding> {
    Vec::new()
}
