//! Recording, updating and intercepting. The environment decides the first two, so those tests start
//! this program again, to run [`subject`] with the variables that they choose.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use msgtape::protocol::Reply;
use msgtape::sweep::Settings;
use msgtape::tape::Tape;
use msgtape::{Replay, Step};

use crate::support::{ask, asking, text_of};

#[test]
#[ignore = "the other tests of this file run it, each in an environment of its own"]
fn subject() {
    let Ok(expected) = std::env::var("EXPECTED") else { return };
    let system = std::env::var("SYSTEM").unwrap_or("Be brief.".into());
    let question = format!("Is hunter22 in {}?", std::env::current_dir().unwrap().display());
    let body = asking(&question).replacen('{', &format!(r#"{{"system":"{system}","#), 1);
    if std::env::var_os("SWEEP").is_some() {
        let only = Settings { only: vec!["cut@text".into()], ..Settings::default() };
        Replay::tape("tapes/tides").sweep(only, move |replay| {
            let reply = Reply::from_stream(ask(replay, &body).as_bytes());
            reply.round.complete.then_some(()).ok_or("the reply broke")
        });
        return;
    }
    let test = || {
        let replay = Replay::tape("tapes/tides").redact("hunter22").start();
        assert_eq!(Reply::from_stream(ask(&replay, &body).as_bytes()).message.text(), expected);
    };
    // Two tests that share the tape.
    std::thread::scope(|scope| [scope.spawn(test), scope.spawn(test)].map(drop));
}

/// What the subject printed, if it failed.
fn run(folder: &Path, upstream: &Replay, variables: &[(&str, &str)]) -> Result<(), String> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "record::subject"]).current_dir(folder).env_clear();
    command.envs(std::env::vars().filter(|(name, _)| name.eq_ignore_ascii_case("SystemRoot")));
    command.env("ANTHROPIC_BASE_URL", upstream.base_url()).env("EXPECTED", "Yes.");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stdout).into())
}

fn upstream() -> Replay {
    Replay::script(Step::from("Yes.").repeat()).start()
}

const MISSING: (&str, &str) = ("MSGTAPE_RECORD", "missing");
const UPDATE: (&str, &str) = ("MSGTAPE_UPDATE", "1");
const CI: (&str, &str) = ("CI", "true");

#[test]
fn a_missing_tape_is_recorded_once_and_replays_in_another_folder() {
    let (upstream, [here, there]) = (upstream(), [(); 2].map(|()| tempfile::tempdir().unwrap()));
    run(here.path(), &upstream, &[MISSING]).unwrap();
    let stored = msgtape::snapshot::tape(&Tape::open(here.path().join("tapes/tides")).unwrap());
    assert!(stored.contains("Is REDACTED in {{CWD}}?"), "{stored}");
    std::fs::rename(here.path().join("tapes"), there.path().join("tapes")).unwrap();
    run(there.path(), &upstream, &[MISSING]).unwrap();
    assert_eq!(upstream.requests().len(), 1);
    run(there.path(), &upstream, &[("MSGTAPE_RECORD", "all")]).unwrap();
    assert_eq!(upstream.requests().len(), 2);
}

#[test]
fn nothing_is_recorded_unasked_in_ci_or_by_a_test_that_fails() {
    let (upstream, folder) = (upstream(), tempfile::tempdir().unwrap());
    for variables in [&[][..], &[MISSING, CI]] {
        let report = run(folder.path(), &upstream, variables).unwrap_err();
        assert!(report.contains("there is no tape at tapes/tides"), "{report}");
    }
    assert!(upstream.requests().is_empty());
    run(folder.path(), &upstream, &[MISSING, ("EXPECTED", "No.")]).unwrap_err();
    assert!(!Tape::exists(folder.path().join("tapes/tides")));
}

#[test]
fn only_a_test_that_passes_outside_ci_updates_its_tape() {
    let (upstream, folder) = (upstream(), tempfile::tempdir().unwrap());
    let run = |variables: &[_]| run(folder.path(), &upstream, variables);
    let changed = ("SYSTEM", "Be kind.");
    run(&[MISSING]).unwrap();
    run(&[changed, UPDATE, CI]).unwrap_err();
    run(&[changed, UPDATE, ("EXPECTED", "No.")]).unwrap_err();
    assert!(run(&[changed]).unwrap_err().contains("MSGTAPE_UPDATE=1"));
    run(&[changed, UPDATE]).unwrap();
    run(&[changed]).unwrap();
    assert_eq!(upstream.requests().len(), 1);
}

#[test]
fn a_sweep_records_and_updates_first() {
    let (upstream, folder) = (upstream(), tempfile::tempdir().unwrap());
    let run = |variables: &[_]| run(folder.path(), &upstream, variables);
    let (sweep, changed) = (("SWEEP", "1"), ("SYSTEM", "Be kind."));
    run(&[sweep, MISSING]).unwrap();
    run(&[sweep, changed, ("MSGTAPE_UPDATE", "off")]).unwrap_err();
    run(&[sweep, changed, ("MSGTAPE_UPDATE", "True")]).unwrap();
    run(&[sweep, changed]).unwrap();
    assert_eq!(upstream.requests().len(), 1);
}

#[test]
fn a_command_is_given_the_base_url_and_the_proxy() {
    let replay = Replay::script(["Hi."]).intercept_host("gateway.test").start();
    let mut command = Command::new("agent");
    let variables = replay.configure(&mut command).get_envs();
    let variables = HashMap::<_, _>::from_iter(
        variables.filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?))),
    );
    let proxy = replay.proxy().unwrap();
    assert_eq!(variables["ANTHROPIC_BASE_URL"], replay.base_url());
    assert_eq!(variables["HTTPS_PROXY"], proxy.url());
    let trusted = std::fs::read_to_string(variables["SSL_CERT_FILE"]).unwrap();
    assert!(trusted.starts_with(proxy.certificate()));
    assert_eq!(text_of(&replay, "Hello"), "Hi.");
}
