//! House rules on which crate may know what.

use std::path::Path;
use std::process::Command;

/// Each crate may import only those before it.
const LAYERS: [&str; 10] = [
    "msgtape-protocol",
    "msgtape-client",
    "msgtape-rules",
    "msgtape-tape",
    "msgtape-import",
    "msgtape-http",
    "msgtape-driver",
    "msgtape",
    "msgtape-conform",
    "msgtape-cli",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each crate that a user of `package` builds, with its features.
fn dependencies(package: &str) -> Vec<(String, String)> {
    let tree =
        ["tree", "--edges=normal", "--prefix=none", "--format={p}|{f}", "--package", package];
    let output = Command::new(env!("CARGO")).args(tree).current_dir(root()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let parse = |line: &str| {
        (line.split(' ').next().unwrap().into(), line.split('|').nth(1).unwrap().into())
    };
    String::from_utf8(output.stdout).unwrap().lines().skip(1).map(parse).collect()
}

#[test]
fn imports_point_one_way() {
    assert_eq!(std::fs::read_dir(root().join("crates")).unwrap().count(), LAYERS.len());
    for (layer, package) in LAYERS.iter().enumerate() {
        for (dependency, _) in dependencies(package) {
            assert!(!LAYERS[layer..].contains(&&*dependency), "{package} imports {dependency}");
        }
    }
}

#[test]
fn the_rules_judge_the_client_without_knowing_it() {
    assert!(dependencies("msgtape-rules").iter().all(|(name, _)| name != "msgtape-client"));
}

#[test]
fn a_test_that_only_replays_builds_no_tls_importers_or_command_line() {
    for (name, features) in dependencies("msgtape") {
        assert!(
            !["reqwest", "rustls", "saphyr-parser", "clap", "rustyline"].contains(&&*name),
            "{name}"
        );
        if name == "serde_json" {
            assert_eq!(features.trim_end_matches(" (*)"), "default,raw_value,std");
        }
    }
}

#[test]
fn the_core_crates_have_no_io_clock_or_environment() {
    for package in &LAYERS[..3] {
        for entry in walkdir::WalkDir::new(root().join("crates").join(package).join("src")) {
            let path = entry.unwrap().into_path();
            let source =
                if path.is_file() { std::fs::read_to_string(&path).unwrap() } else { continue };
            for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let outside = [
                    "std::fs",
                    "std::io",
                    "std::net",
                    "std::env",
                    "std::process",
                    "::now()",
                    "println!",
                ];
                assert!(
                    !outside.iter().any(|name| line.contains(name)),
                    "{}: {line}",
                    path.display()
                );
            }
        }
    }
}
