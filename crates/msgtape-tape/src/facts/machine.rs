//! Asks the machine for its facts.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use super::{FOLDER_NAME, Facts, TEMPORARY_FOLDER};
use crate::lock;

impl Facts {
    /// These facts, and those of this machine for a run in `folder`, or else in the working folder.
    ///
    /// The machine is asked once for each folder. What it does not know, such as the commit where
    /// there is no Git, is left out.
    #[must_use]
    pub fn with_machine(mut self, folder: Option<&Path>) -> Self {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Facts>>> = LazyLock::new(Mutex::default);
        let folder = folder.map_or_else(|| env::current_dir().unwrap_or_default(), Path::to_owned);
        let mut known = lock(&KNOWN);
        for fact in &known.entry(folder).or_insert_with_key(|folder| ask(folder)).0 {
            match self.0.iter_mut().find(|ours| ours.name == fact.name) {
                Some(ours) => ours.is_personal |= fact.is_personal,
                None => self.0.push(fact.clone()),
            }
        }
        self
    }
}

fn ask(folder: &Path) -> Facts {
    let variable = |names: &[&str]| names.iter().find_map(|name| env::var(name).ok());
    // All are started before any is waited for.
    let running = [
        "git rev-parse --show-toplevel HEAD --abbrev-ref HEAD",
        "git rev-parse --short HEAD",
        "git config user.name",
        "git config user.email",
        "uname -snrm",
        "id -un",
    ]
    .map(|command| start(command, folder));
    let [repository, short, git_user, git_email, system, account] = running.map(output);
    let [root, commit, branch] = first_three(repository.lines());
    let mut system = system.split_whitespace();
    let [os, host, release] = first_three(&mut system);
    let host = variable(&["COMPUTERNAME"]).unwrap_or(host.into());
    let home = env::home_dir().unwrap_or_default();
    let below_home = folder.strip_prefix(&home).ok().filter(|rest| rest.file_name().is_some());
    let below_home = below_home.map(|rest| Path::new("~").join(rest));
    let shell = PathBuf::from(variable(&["SHELL"]).unwrap_or_default());
    let platform = match env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    Facts::default()
        .with_folder("CWD", &folder.to_string_lossy())
        .with_folder("REPO", root)
        .with_folder("HOME", &home.to_string_lossy())
        .with_public("CWD_TILDE", &below_home.unwrap_or_default().to_string_lossy())
        .with_public(FOLDER_NAME, &folder.file_name().unwrap_or_default().to_string_lossy())
        .with_personal(
            "USER",
            &variable(&["USER", "USERNAME", "LOGNAME"]).unwrap_or(account.clone()),
        )
        .with_personal("ACCOUNT", &account)
        .with_personal("HOST", &host)
        .with_personal("HOST_SHORT", host.split('.').next().unwrap_or_default())
        .with_personal("GIT_USER", &git_user)
        .with_personal("GIT_EMAIL", &git_email)
        .with_public("GIT_BRANCH", branch)
        .with_public("GIT_COMMIT", commit.strip_prefix("HEAD").unwrap_or(commit))
        .with_public("GIT_COMMIT_SHORT", &short)
        .with_public("OS", os)
        .with_public("OS_VERSION", release)
        .with_public("PLATFORM", platform)
        .with_public("ARCH", system.next().unwrap_or_default())
        .with_public("SHELL", &shell.file_name().unwrap_or_default().to_string_lossy())
        .with_public(
            TEMPORARY_FOLDER,
            env::temp_dir().to_string_lossy().trim_end_matches(['/', '\\']),
        )
}

fn start(command: &str, folder: &Path) -> Option<Child> {
    let mut words = command.split(' ');
    let mut command = Command::new(words.next()?);
    command.args(words).current_dir(folder);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
}

fn output(child: Option<Child>) -> String {
    let output = child.and_then(|child| child.wait_with_output().ok());
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().into()).unwrap_or_default()
}

fn first_three<'a>(mut items: impl Iterator<Item = &'a str>) -> [&'a str; 3] {
    std::array::from_fn(|_| items.next().unwrap_or_default())
}
