//! What a handler answers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use msgtape_protocol::ApiError;

use super::body::Sending;
use super::{Body, Delivery, Link};

/// The `request_id` of every error that msgtape makes up.
pub(crate) const REQUEST_ID: &str = "req_msgtape";

/// A response. The server adds the framing headers and `date`.
#[derive(Debug)]
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Body,
}

impl Response {
    /// A response with no headers. A status that HTTP cannot carry becomes 500.
    pub fn new(status: u16, body: Body) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self { status, headers: HeaderMap::new(), body }
    }

    /// A whole `application/json` body.
    pub fn json(status: u16, json: impl Into<Bytes>) -> Self {
        Self::new(status, Body::whole(json)).with_content_type("application/json")
    }

    /// A 200 of server-sent events.
    pub fn event_stream(body: Body) -> Self {
        Self::new(200, body).with_content_type("text/event-stream; charset=utf-8")
    }

    /// An error in the API's envelope, of the type that the API sends with `status`.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::api_error(status, &ApiError::for_status(status, message))
    }

    /// Any error in the API's envelope.
    pub fn api_error(status: u16, error: &ApiError) -> Self {
        let envelope = error.to_envelope().with("request_id", REQUEST_ID);
        Self::json(status, envelope.to_string()).with_header("request-id", REQUEST_ID)
    }

    /// Sets a header, unless HTTP cannot carry its name or value.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            self.headers.insert(name, value);
        }
        self
    }

    /// Tells the official SDKs that trying again is of no use.
    #[must_use]
    pub fn without_retry(self) -> Self {
        self.with_header("x-should-retry", "false")
    }

    /// Calls `report`, exactly once, with what became of the body.
    #[must_use]
    pub fn on_delivery(mut self, report: impl FnOnce(Delivery) + Send + 'static) -> Self {
        self.body.report_to(report);
        self
    }

    fn with_content_type(mut self, content_type: &'static str) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        self
    }

    pub(super) fn into_hyper(
        self,
        link: Arc<Link>,
        patience: Duration,
    ) -> hyper::Response<Sending> {
        let mut response = hyper::Response::new(Sending::new(self.body, link, patience));
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}
