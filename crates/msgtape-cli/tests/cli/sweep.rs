//! `msgtape sweep`, as a process. Outcomes and plans are tested in `msgtape-replay`.

use serde_json::Value;

use crate::support::{Finished, Sandbox, finish};

/// The reference client, which gives up on a broken stream.
const ASK: &str = "echo 'When is high tide?' | msgtape chat --model claude-sonnet-4-6";

/// The same, but it hides that.
const HIDE: &str = "echo 'When is high tide?' | msgtape chat --model claude-sonnet-4-6; echo '<b>'";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tide.yaml", "steps:\n  - reply: High tide is at noon, give or take.\n");
    sandbox
}

fn sweep(sandbox: &Sandbox, flags: &str, client: &str) -> Finished {
    let flags = shlex::split(flags).unwrap();
    let flags = Vec::from_iter(flags.iter().map(String::as_str));
    sandbox.run(&[&["sweep", "tide.yaml"], &flags[..], &["--", "sh", "-c", client]].concat())
}

fn outcomes(finished: &Finished) -> Vec<String> {
    let runs = finished.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    runs.map(|run| format!("{} {}", run["fault"], run["outcome"]).replace('"', "")).collect()
}

#[test]
fn the_report_has_a_map_and_each_cause_once() {
    let finished = sweep(&sandbox(), "--only cut,529 --match order --jobs 2", HIDE);
    assert_eq!(finished.status, 1, "{finished:?}");
    insta::assert_snapshot!(finished.stdout);
}

#[test]
fn the_repeating_command_runs_as_it_is_printed() {
    let sandbox = sandbox();
    let flags =
        "--only cut@text --format json --var 'N=\\d+ items' --repeat --reset 'touch was-reset'";
    let run: Value = serde_json::from_str(&sweep(&sandbox, flags, HIDE).stdout).unwrap();
    std::fs::remove_file(sandbox.path("was-reset")).unwrap();
    let repeat = run["repeat"].as_str().unwrap();
    assert!(repeat.contains(r#" --var "N="#) && repeat.contains(" --repeat "), "{repeat}");
    let repeated = finish(sandbox.program("sh").args(["-c", repeat]), "");
    assert!(repeated.stderr.contains("recovery: after 1:cut@text"), "{repeated:?}");
    assert!(sandbox.path("was-reset").exists());
}

#[test]
fn giving_up_fails_only_a_strict_sweep() {
    for (flag, status) in [("", 0), ("--strict", 1)] {
        let finished = sweep(&sandbox(), &format!("--only 500,cut@text --format json {flag}"), ASK);
        assert_eq!(outcomes(&finished), ["1:status:500 recovered", "1:cut@text gave-up"]);
        assert_eq!(finished.status, status);
    }
}

#[test]
fn an_unharmed_run_that_fails_stops_the_sweep() {
    for (client, cause) in [("echo Oops; exit 3", "Oops"), ("true", "no request arrived")] {
        let finished = sweep(&sandbox(), "", client);
        assert_eq!((finished.status, &*finished.stdout), (2, ""));
        assert!(finished.stderr.contains(cause), "{}", finished.stderr);
    }
}

#[test]
fn a_command_that_changes_its_own_start_needs_a_reset() {
    let client = format!("[ -e done ] && exit; touch done; {ASK}");
    let finished = sweep(&sandbox(), "--only 529 --format json", &client);
    assert_eq!(
        (finished.status, outcomes(&finished)),
        (1, vec!["1:status:529 not-reached".into()])
    );
    let finished = sweep(&sandbox(), "--only 529 --format json --reset 'rm -f done'", &client);
    assert_eq!((finished.status, outcomes(&finished)), (0, vec!["1:status:529 recovered".into()]));
    for flags in ["--reset false", "--reset true --jobs 2"] {
        let refused = sweep(&sandbox(), flags, ASK);
        assert!(refused.status == 2 && refused.stderr.contains("--reset"), "{refused:?}");
    }
}

#[test]
fn a_hung_client_is_stopped_with_all_that_it_started() {
    let sandbox = sandbox();
    // Reading the pipe ends only when no process holds its other end.
    let client = format!("{ASK} || {{ sleep 600 >pipe & wait; }}");
    let sweep =
        r#"msgtape sweep tide.yaml --only cut@text --timeout 5 --format json -- sh -c "$0""#;
    let line = format!("mkfifo pipe; cat pipe & {sweep}; wait");
    let finished = finish(sandbox.program("sh").args(["-c", &line, &client]), "");
    assert_eq!(outcomes(&finished), ["1:cut@text hung"]);
}

#[test]
fn a_signal_ends_the_sweep_with_the_runs_so_far() {
    let client = format!("{ASK} || {{ kill -TERM $PPID; sleep 600; }}");
    let finished = sweep(&sandbox(), "--only 529,cut@text --format json", &client);
    assert_eq!((finished.status, outcomes(&finished)), (2, vec!["1:status:529 recovered".into()]));
    assert!(finished.stderr.contains("stopped after 1 of 2 runs"), "{}", finished.stderr);
}

#[test]
fn known_failures_are_skipped_in_junit_and_output_stays_text_on_the_page() {
    let sandbox = sandbox();
    let flags = "--only cut@text,529 --known-failures known --format junit --html out/sweep.html";
    sandbox.write("known", "\u{feff}# Reported.\r\n1:cut@text  # Again.\r\n");
    let finished = sweep(&sandbox, flags, HIDE);
    assert_eq!((finished.status, finished.stdout.matches("<skipped").count()), (0, 1));
    let page = sandbox.read("out/sweep.html");
    assert!(page.contains("swallowed (known)") && page.contains("&#60;b&#62;"), "{page}");
    assert!(!page.contains("<b>") && !finished.stdout.contains("<b>"));

    sandbox.write("known", "cut\n529\n");
    let finished = sweep(&sandbox, flags, HIDE);
    assert!(finished.status == 1 && finished.stdout.contains("529 passes now"), "{finished:?}");
}
