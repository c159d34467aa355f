//! House rules on which crate may know what, and on keeping the build quick.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// Each crate, and the crates of this workspace that it may import.
const IMPORTS: &[(&str, &[&str])] = &[
    ("protocol", &[]),
    ("client", &["protocol"]),
    // The rules judge the client, so they must not know it.
    ("rules", &["protocol"]),
    ("tape", &["protocol"]),
    ("import", &["protocol", "tape"]),
    ("replay", &["protocol", "rules", "tape"]),
    ("http", &["protocol", "rules", "tape", "import", "replay"]),
    ("driver", &["protocol", "client", "rules", "tape", "import", "replay", "http"]),
    ("msgtape", &["protocol", "rules", "tape", "import", "replay", "http"]),
    ("conform", &["protocol", "client", "rules", "tape", "import", "replay", "http", "driver"]),
    (
        "cli",
        &["protocol", "client", "rules", "tape", "import", "replay", "http", "driver", "conform"],
    ),
];

/// The crates that take their input and the time as arguments.
const PURE: [&str; 4] = ["protocol", "client", "rules", "replay"];
const IMPURE_MODULES: [&str; 7] = ["env", "fs", "io", "net", "os", "process", "thread"];
const IMPURE_WORDS: [&str; 14] = [
    "Mutex",
    "RwLock",
    "Condvar",
    "mpsc",
    "::now(",
    ".elapsed(",
    "println!",
    "print!",
    "dbg!",
    ".exists()",
    ".is_dir()",
    ".is_file()",
    "Tape::open",
    "Tape::rewrite",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn package(short_name: &str) -> String {
    if short_name == "msgtape" { short_name.into() } else { format!("msgtape-{short_name}") }
}

/// Each crate that `cargo tree` lists with these arguments: its name, and its version and features.
fn tree(args: &[&str]) -> BTreeSet<(String, String)> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["tree", "--prefix=none", "--format={p} [{f}]"]).args(args).current_dir(root());
    // With this set, every package would seem to use the features of all the others.
    let output = command.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    let crates = listing.lines().filter_map(|line| line.trim_end_matches(" (*)").split_once(' '));
    crates.map(|(name, rest)| (name.into(), rest.into())).collect()
}

/// What a user of the crate builds.
fn dependencies(short_name: &str) -> BTreeSet<(String, String)> {
    let mut crates = tree(&["--edges=normal", "--package", &package(short_name)]);
    crates.retain(|(name, _)| *name != package(short_name));
    crates
}

#[test]
fn a_crate_imports_only_what_it_may() {
    for folder in std::fs::read_dir(root().join("crates")).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        let entry = IMPORTS.iter().find(|(short_name, _)| package(short_name) == name);
        let (short_name, allowed) = entry.unwrap_or_else(|| panic!("add {name} to IMPORTS"));
        for (dependency, _) in dependencies(short_name) {
            let is_allowed = allowed.iter().any(|allowed| package(allowed) == dependency);
            assert!(
                is_allowed || !dependency.starts_with("msgtape"),
                "{name} imports {dependency}"
            );
            let is_runtime = ["tokio", "hyper", "parking_lot"].contains(&&*dependency);
            assert!(!is_runtime || !PURE.contains(short_name), "{name} imports {dependency}");
        }
    }
}

#[test]
fn a_test_that_only_replays_builds_no_tls_or_command_line() {
    for (name, features) in dependencies("msgtape") {
        assert!(
            !["reqwest", "rustls", "clap", "rustyline", "proptest"].contains(&&*name),
            "{name}"
        );
        // A feature of serde_json would change how the user's own code behaves.
        assert!(
            name != "serde_json" || features.ends_with("[default,raw_value,std]"),
            "{features}"
        );
    }
}

#[test]
fn the_everyday_commands_share_one_build() {
    let tested = tree(&["--edges=normal,build,dev"]);
    for (command, args) in [
        ("cargo run and cargo xtask", &["--edges=normal,build"][..]),
        ("cargo test -p snapshots", &["--edges=normal,build,dev", "--package=snapshots"]),
    ] {
        let others = Vec::from_iter(tree(args).into_iter().filter(|it| !tested.contains(it)));
        assert!(
            others.is_empty(),
            "{command} would compile these again, with fewer features than `cargo test` gives them. \
             Have snapshots/Cargo.toml depend on whatever adds those: {others:#?}"
        );
    }
}

#[test]
fn the_pure_crates_have_no_io_lock_clock_or_environment() {
    let folders = PURE.map(|name| root().join("crates").join(package(name)).join("src"));
    for file in folders.iter().filter(|folder| folder.exists()).flat_map(walkdir::WalkDir::new) {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let found = impurity(&std::fs::read_to_string(&path).unwrap());
            assert_eq!(found, None, "{}", path.display());
        }
    }
}

#[test]
fn an_impurity_is_found_however_it_is_imported() {
    for source in [
        "use std::{fs, io};",
        "use std::{\n    collections::{BTreeMap, HashMap},\n    io::Write,\n};",
        "let text = ::std::fs::read(path);",
        "use std::sync::{Arc, Mutex};",
    ] {
        assert!(impurity(source).is_some(), "{source}");
    }
    assert_eq!(impurity("use std::{fmt, ops::Range};\n// std::fs\nfn process(env: u8) {}"), None);
}

fn impurity(source: &str) -> Option<&'static str> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(code).join("\n");
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    let mut imported = code.split("std::").skip(1).flat_map(|rest| {
        let path = match rest.starts_with('{') {
            true => rest.split(';').next(),
            false => rest.split(|character| !is_name(character)).next(),
        };
        path.unwrap_or_default().split(|character| !is_name(character))
    });
    let module = imported.find_map(|name| IMPURE_MODULES.into_iter().find(|it| *it == name));
    module.or_else(|| IMPURE_WORDS.into_iter().find(|word| code.contains(word)))
}
