//! Dummies in place of a command's credentials.

use std::path::Path;

use super::Changes;

const DUMMY_KEY: &str = "sk-ant-dummy-key-for-replay";
const DUMMY: &str = "dummy-for-replay";

pub(super) const BEDROCK_TOKEN: &str = "AWS_BEARER_TOKEN_BEDROCK";

/// Words that mark a variable of the SDKs or of Claude Code as a credential, or the way to one.
const CREDENTIAL_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PROFILE", "FEDERATION"];

/// The clouds' credentials, or the ways to them, that an SDK would take before the dummies.
const CLOUD_CREDENTIALS: [&str; 8] = [
    "AWS_DEFAULT_PROFILE",
    "AWS_PROFILE",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "GOOGLE_CLOUD_QUOTA_PROJECT",
    "VERTEXAI_CREDENTIALS",
];

const DUMMIES: [(&str, &str); 9] = [
    ("ANTHROPIC_API_KEY", DUMMY_KEY),
    ("ANTHROPIC_AWS_API_KEY", DUMMY),
    ("ANTHROPIC_FOUNDRY_API_KEY", DUMMY),
    ("AWS_ACCESS_KEY_ID", DUMMY),
    ("AWS_SECRET_ACCESS_KEY", DUMMY),
    ("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1"),
    ("CLAUDE_CODE_SKIP_FOUNDRY_AUTH", "1"),
    ("CLAUDE_CODE_SKIP_MANTLE_AUTH", "1"),
    ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
];

/// Settings without which an SDK does not start. The user's own stay, since they are no credentials.
const SETTINGS: [(&[&str], &str); 3] = [
    (&["AWS_REGION", "AWS_DEFAULT_REGION"], "us-east-1"),
    (&["CLOUD_ML_REGION"], "global"),
    (&["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"], DUMMY),
];

pub(super) fn withhold(changes: &mut Changes<'_>, google_account: &Path) {
    for (name, value) in changes.inherited {
        let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
        if text == "ANTHROPIC_CUSTOM_HEADERS" {
            changes.set(name, betas_among(&value));
        } else if names_a_credential(&text) {
            changes.remove(name);
        } else if value.starts_with("sk-ant-") {
            changes.set(name, DUMMY_KEY);
        }
    }
    DUMMIES.into_iter().for_each(|(name, value)| changes.set(name, value));
    changes.set("GOOGLE_APPLICATION_CREDENTIALS", google_account);
    // Only for a user who has one: boto3 refuses a token over plain HTTP, and the Python SDK refuses
    // it beside AWS keys in the code.
    if changes.inherited(BEDROCK_TOKEN).is_some() {
        changes.set(BEDROCK_TOKEN, DUMMY);
    }
    for (names, default) in SETTINGS {
        let value = names.iter().find_map(|name| changes.inherited(name)).unwrap_or(default);
        for name in names {
            if changes.inherited(name).is_none() {
                changes.set(name, value);
            }
        }
    }
}

fn names_a_credential(name: &str) -> bool {
    let mut words = name.split('_');
    let is_anthropics = matches!(words.next(), Some("ANTHROPIC" | "CLAUDE"));
    (is_anthropics && words.any(|word| CREDENTIAL_WORDS.contains(&word)))
        || CLOUD_CREDENTIALS.contains(&name)
}

/// Betas take part in matching. Any other custom header may be a gateway's credential.
fn betas_among(headers: &str) -> String {
    let is_beta = |line: &&str| line.trim().to_ascii_lowercase().starts_with("anthropic-beta");
    headers.lines().filter(is_beta).collect::<Vec<_>>().join("\n")
}
