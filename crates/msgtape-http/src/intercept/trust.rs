//! The files through which a command trusts the proxy. None of them holds a key.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use tempfile::TempDir;

/// Each replaces a client's own list of authorities, which tunnelled hosts still need.
const BUNDLE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"];

/// This one adds to the list.
const NODE_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";

/// Read once, since a test suite starts a proxy for each test.
static SYSTEM_ROOTS: LazyLock<String> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    roots.iter().map(|root| pem::encode(&pem::Pem::new("CERTIFICATE", root.to_vec()))).collect()
});

#[derive(Debug)]
pub(super) struct TrustFiles(TempDir);

impl TrustFiles {
    pub fn write(authority: &str) -> io::Result<Self> {
        let files = Self(tempfile::Builder::new().prefix("msgtape-").tempdir()?);
        let of_user = |name: &str| {
            env::var_os(name).and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default()
        };
        let mut added = BUNDLE_VARIABLES.map(of_user).to_vec();
        added.dedup();
        fs::write(files.bundle(), [authority, &SYSTEM_ROOTS, &added.join("\n")].concat())?;
        fs::write(files.for_node(), [authority, &of_user(NODE_VARIABLE)].concat())?;
        fs::write(files.preload(), include_str!("preload.cjs"))?;
        Ok(files)
    }

    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let bundles = BUNDLE_VARIABLES.map(|name| (name, self.bundle().into()));
        bundles.into_iter().chain([(NODE_VARIABLE, self.for_node().into())]).collect()
    }

    pub fn for_node(&self) -> PathBuf {
        self.file("node.pem")
    }

    pub fn preload(&self) -> PathBuf {
        self.file("preload.cjs")
    }

    fn bundle(&self) -> PathBuf {
        self.file("bundle.pem")
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }
}
