//! The settings that last from one conversation to the next.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use atomic_write_file::AtomicWriteFile;
use etcetera::BaseStrategy;
use msgtape_client::{Command, Thinking};
use msgtape_protocol::json::{self, Document, Field, Kind, Object};
use serde::Deserialize;

/// A JSON object. Keys that this version does not know are kept.
pub struct SettingsFile(PathBuf);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Saved {
    pub thinking: Thinking,
    pub advisor: Option<String>,
}

impl SettingsFile {
    pub fn locate(given: Option<PathBuf>) -> anyhow::Result<Self> {
        if let Some(path) = given {
            return Ok(Self(path));
        }
        let folders = etcetera::base_strategy::choose_base_strategy()
            .context("cannot find the config folder; name a file with --settings")?;
        Ok(Self(folders.config_dir().join("msgtape").join("settings.json")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn read(&self) -> anyhow::Result<Saved> {
        let (saved, _) = self.load()?;
        Ok(Saved { advisor: saved.advisor.as_deref().and_then(Command::advisor_named), ..saved })
    }

    pub fn save_thinking(&self, thinking: Thinking) -> anyhow::Result<()> {
        self.save("thinking", Field::Raw(serde_json::to_string(&thinking)?.into()))
    }

    pub fn save_advisor(&self, advisor: Option<String>) -> anyhow::Result<()> {
        self.save("advisor", advisor.map_or_else(Field::null, Field::from))
    }

    /// The file is read again, since it may have been changed or damaged in the meantime.
    fn save(&self, key: &str, value: Field) -> anyhow::Result<()> {
        let compact = self.load()?.1.with(key, value).to_string();
        let text = json::pretty(Document::parse(&compact)?.root());
        // A link, as into a repository of dotfiles, stays a link.
        let path = self.0.canonicalize().unwrap_or_else(|_| self.0.clone());
        let write = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = AtomicWriteFile::open(&path)?;
            writeln!(file, "{text}")?;
            file.commit()
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn load(&self) -> anyhow::Result<(Saved, Object)> {
        let text = match msgtape_tape::read_text(&self.0) {
            Err(error) if error.kind == msgtape_tape::ErrorKind::NotFound => String::new(),
            read => read?,
        };
        parse(if text.trim().is_empty() { "{}" } else { &text }).with_context(|| {
            format!("{}: the settings are damaged; mend or delete the file", self.0.display())
        })
    }
}

fn parse(text: &str) -> anyhow::Result<(Saved, Object)> {
    let document = Document::parse(text).context("not JSON")?;
    let kind = document.root().kind();
    ensure!(kind == Kind::Object, "expected a JSON object, found {kind}");
    Ok((serde_json::from_str(text)?, document.root().into()))
}
