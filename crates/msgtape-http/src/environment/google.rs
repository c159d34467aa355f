//! A Google account that needs no Google.
//!
//! Vertex's SDKs have no variable for a token. They read a credentials file, and of its kinds only
//! an external account says where its token comes from.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::server::{LOOPBACK, Request, Response, Server};

const TOKEN: &str = r#"{"access_token":"dummy-for-replay","token_type":"Bearer","expires_in":3600,"issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}"#;

pub(super) struct DummyAccount {
    file: NamedTempFile,
    _tokens: Server,
}

impl DummyAccount {
    pub fn start() -> io::Result<Self> {
        let tokens = Server::bind(LOOPBACK, |_: Request| async { Response::json(200, TOKEN) })?;
        let mut file = tempfile::Builder::new().prefix("msgtape-").suffix(".json").tempfile()?;
        let account = serde_json::json!({
            "type": "external_account",
            "audience": "msgtape",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": tokens.base_url(),
            "credential_source": {"url": tokens.base_url(), "format": {"type": "json", "subject_token_field_name": "access_token"}},
        });
        file.write_all(account.to_string().as_bytes())?;
        Ok(Self { file, _tokens: tokens })
    }

    /// For `GOOGLE_APPLICATION_CREDENTIALS`.
    pub fn file(&self) -> &Path {
        self.file.path()
    }
}
