//! The API's error envelope.

use serde::Serialize;

use crate::json::{Document, Json, Object};

/// An error as the API reports it, in an error response or an `error` event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{error_type}: {message}")]
pub struct ApiError {
    /// `error.type`, such as `overloaded_error`.
    pub error_type: String,
    /// `error.message`. Its wording is not a contract.
    pub message: String,
    /// `error.details.error_code`, such as `thread_already_continued`, by which the SDKs recover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
}

const TYPE_BY_STATUS: [(u16, &str); 11] = [
    (400, "invalid_request_error"),
    (401, "authentication_error"),
    (402, "billing_error"),
    (403, "permission_error"),
    (404, "not_found_error"),
    (409, "conflict_error"),
    (413, "request_too_large"),
    (429, "rate_limit_error"),
    (500, "api_error"),
    (504, "timeout_error"),
    (529, "overloaded_error"),
];

impl ApiError {
    /// An error of any type.
    pub fn new(error_type: impl Into<String>, message: impl Into<String>) -> Self {
        Self { error_type: error_type.into(), message: message.into(), error_code: None }
    }

    /// An error of the type that the API sends with `status`.
    pub fn for_status(status: u16, message: impl Into<String>) -> Self {
        Self::new(Self::type_for_status(status), message)
    }

    /// The `error.type` that the API sends with `status`.
    pub fn type_for_status(status: u16) -> &'static str {
        let general = if status < 500 { "invalid_request_error" } else { "api_error" };
        TYPE_BY_STATUS.iter().find(|(known, _)| *known == status).map_or(general, |(_, name)| name)
    }

    /// The status that goes with a documented `error.type`.
    pub fn status_for_type(error_type: &str) -> Option<u16> {
        TYPE_BY_STATUS.iter().find(|(_, name)| *name == error_type).map(|(status, _)| *status)
    }

    /// Reads an error response's body.
    pub fn from_body(body: &[u8]) -> Option<Self> {
        Self::from_envelope(Document::from_bytes(body).ok()?.root())
    }

    /// Reads `{"error":{"type":…,"message":…}}`.
    pub fn from_envelope(envelope: Json<'_>) -> Option<Self> {
        let error = envelope.get("error")?;
        let error_code = error.get("details").and_then(|it| it.text("error_code")).map(Into::into);
        let message = error.text("message").unwrap_or_default();
        Some(Self { error_code, ..Self::new(error.text("type")?, message) })
    }

    /// The envelope, without a `request_id`.
    pub fn to_envelope(&self) -> Object {
        let mut error =
            Object::default().with("type", &*self.error_type).with("message", &*self.message);
        if let Some(code) = &self.error_code {
            error.set("details", Object::default().with("error_code", &**code));
        }
        Object::default().with("type", "error").with("error", error)
    }
}
