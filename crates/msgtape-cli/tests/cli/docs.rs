//! Runs the manual: every `console` block, in order, in a scratch folder with a copy of the fixtures.

use std::path::{Path, PathBuf};

use crate::support::{Sandbox, finish, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let manual =
        std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let read = |path: PathBuf| {
        (path.clone(), std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"))
    };
    pages.chain([repository().join("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let opened = page.split(&format!("```{language}\n")).skip(1).collect::<Vec<_>>();
    opened
        .into_iter()
        .map(|rest| rest.split_once("```\n").map_or(rest, |(block, _)| block))
        .collect()
}

/// A line `...` stands for any lines.
fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match (expected, actual) {
        (["...", rest @ ..], _) => {
            (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..]))
        }
        ([first, rest @ ..], [line, more @ ..]) => {
            first.trim_end() == line.trim_end() && matches(rest, more)
        }
        _ => expected.is_empty() && actual.is_empty(),
    }
}

#[test]
#[cfg(unix)]
fn every_console_block_prints_what_it_shows() {
    let mut commands = 0;
    for (path, page) in pages() {
        let sandbox = Sandbox::new();
        assert!(
            sandbox
                .program("cp")
                .arg("-R")
                .arg(repository().join("fixtures"))
                .arg(".")
                .status()
                .unwrap()
                .success()
        );
        for block in blocks(&page, "console") {
            for step in format!("\n{block}").split("\n$ ").skip(1) {
                let mut lines = step.lines();
                let command = lines.next().unwrap();
                let script =
                    format!("exec 2>&1; {}", command.replace("cargo run -q --", "msgtape"));
                let printed = finish(sandbox.program("sh").args(["-c", &script]), "").stdout;
                let is_shown = matches(&Vec::from_iter(lines), &Vec::from_iter(printed.lines()));
                assert!(is_shown, "{}: `{command}` printed:\n{printed}", path.display());
                commands += 1;
            }
        }
    }
    assert!(commands >= 10, "only {commands} commands were found");
}

/// Commands that need a key, a server or another language cannot run here, but their flags must exist.
#[test]
fn every_other_command_uses_flags_that_exist() {
    let sandbox = Sandbox::new();
    let mut commands = 0;
    for (path, page) in pages() {
        let lines = blocks(&page, "sh").concat().replace("\\\n", "");
        for line in lines.lines().filter_map(|line| line.strip_prefix("msgtape ")) {
            let words = Vec::from_iter(
                line.split_whitespace()
                    .take_while(|word| !["--", "#", "|", ">", "&"].contains(word)),
            );
            let depth = if words[0] == "conform" { 2 } else { 1 };
            let help = sandbox.run(&[&words[..depth], &["--help"]].concat());
            let flags = words.iter().filter(|word| word.starts_with("--"));
            let mut flags = flags.map(|flag| flag.split('=').next().unwrap());
            assert!(
                help.status == 0 && flags.all(|flag| help.stdout.contains(flag)),
                "{}: {line}",
                path.display()
            );
            commands += 1;
        }
    }
    assert!(commands >= 10, "only {commands} commands were found");
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    for (path, page) in pages() {
        let name = path.strip_prefix(repository()).unwrap().to_string_lossy().replace('\\', "/");
        assert!(
            name == "README.md" || readme.contains(&format!("({name})")),
            "the README lacks {name}"
        );
        for link in page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let target: &Path = &path.with_file_name(link);
            assert!(link.contains("://") || link.is_empty() || target.exists(), "{name}: {link}");
        }
    }
}
