//! The `--models` option.

use std::path::PathBuf;

use anyhow::Context;
use msgtape_protocol::Catalog;

#[derive(clap::Args)]
pub struct ModelsOption {
    /// Extend the model catalog with a JSON file: {"models": [{"id": ...}]}
    #[arg(long, value_name = "FILE")]
    models: Option<PathBuf>,
}

impl ModelsOption {
    /// The catalog, which lasts as long as the process.
    pub fn catalog(&self) -> anyhow::Result<&'static Catalog> {
        let Some(path) = &self.models else { return Ok(Catalog::builtin()) };
        let text = msgtape_tape::read_text(path)?;
        let catalog = Catalog::builtin().extended(&text);
        let catalog =
            catalog.with_context(|| format!("{}: not a model catalog", path.display()))?;
        Ok(Box::leak(Box::new(catalog)))
    }
}
