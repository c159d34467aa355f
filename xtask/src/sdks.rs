//! The pinned Python and Node packages, installed once under `target/sdks`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::workspace::{root, run, target};

/// The installed packages.
pub struct Sdks(PathBuf);

/// Installs what `interop/` pins. If that is there already, it uses no network.
pub fn install() -> anyhow::Result<Sdks> {
    let sdks = Sdks(target().join("sdks"));
    sdks.install_from(&["requirements.txt"], || {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(sdks.0.join("venv")))?;
        let mut pip = Command::new(sdks.0.join("venv/bin/pip"));
        run(pip.args(["install", "--quiet", "-r", "requirements.txt"]).current_dir(&sdks.0))
    })?;
    sdks.install_from(&["package.json", "package-lock.json"], || {
        let quietly = ["--no-audit", "--no-fund", "--loglevel=error"];
        run(Command::new("npm").args(["ci", "--ignore-scripts"]).args(quietly).current_dir(&sdks.0))
    })?;
    Ok(sdks)
}

impl Sdks {
    /// Python with the packages, in the surroundings of [`command`](Self::command).
    pub fn python(&self) -> Command {
        self.command("python")
    }

    /// A program with the packages' tools first on its `PATH`, a dummy key, and nothing else of the
    /// caller's environment, so that no real key or upstream can be used.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let ours = ["venv/bin", "node_modules/.bin"].map(|folder| self.0.join(folder));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", path.unwrap_or(inherited)).env("HOME", &self.0);
        command.env("ANTHROPIC_API_KEY", "sk-ant-dummy").env("PYTHONUTF8", "1");
        command
    }

    /// Copies a file of the checkout to where Node finds the packages, and gives the copy's path.
    pub fn stage(&self, file: impl AsRef<Path>) -> anyhow::Result<PathBuf> {
        let copy = self.staging().join(&file);
        copy_file(&root().join(file), &copy)?;
        Ok(copy)
    }

    /// The folder of staged files, which is laid out like the checkout.
    pub fn staging(&self) -> PathBuf {
        self.0.join("staged")
    }

    /// Runs `install` on copies of `manifests`, unless it has succeeded on equal ones.
    fn install_from(
        &self,
        manifests: &[&str],
        install: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut wanted = Vec::new();
        for name in manifests {
            copy_file(&root().join("interop").join(name), &self.0.join(name))?;
            wanted.extend(fs::read(self.0.join(name))?);
        }
        let stamp = self.0.join(manifests[0]).with_extension("installed");
        if fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        eprintln!("installing interop/{} in {}", manifests[0], self.0.display());
        fs::write(&stamp, "")?;
        install()?;
        Ok(fs::write(stamp, wanted)?)
    }
}

fn copy_file(from: &Path, to: &Path) -> anyhow::Result<()> {
    let copied = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(from, to));
    copied.map(drop).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
