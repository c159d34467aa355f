//! What may differ between a recording and a run, and what looks like it but is a change.

use msgtape_protocol::script::Step;
use msgtape_replay::Options;
use msgtape_tape::facts::{FOLDER_NAME, Facts};
use serde_json::{Value, json};

use crate::support::{
    Rig, asking, followed, recorded_with, reporting, saying, streamed, tape, with, with_var,
};

/// Each row is `recorded => sent`. The reply quotes the recorded text.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table
        .lines()
        .filter(|row| !row.trim().is_empty())
        .map(|row| row.trim().split_once(" => ").unwrap())
}

fn answer(request: fn(&str) -> Value, old: &str, new: &str) -> Result<String, String> {
    let tape = recorded_with(&laptop(), tape([(request(old), saying(old))]));
    Rig::with(tape, Options { facts: ci(), ..Options::default() }).ask(request(new))
}

#[track_caller]
fn assert_served(request: fn(&str) -> Value, table: &str) {
    let missed =
        Vec::from_iter(rows(table).filter(|(old, new)| answer(request, old, new).is_err()));
    assert!(missed.is_empty(), "these missed: {missed:#?}");
}

/// Served, and the reply has this run's values.
#[track_caller]
fn assert_renamed(table: &str) {
    let got = rows(table).map(|(old, new)| (new, answer(asking, old, new)));
    let wrong = Vec::from_iter(got.filter(|(new, got)| got.as_deref() != Ok(new)));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn assert_drift(request: fn(&str) -> Value, table: &str) {
    let served = Vec::from_iter(rows(table).filter(|(old, new)| answer(request, old, new).is_ok()));
    assert!(served.is_empty(), "these were served: {served:#?}");
}

fn machine(home: &str, folder: &str, who: [&str; 4], public: [&str; 5]) -> Facts {
    let facts = Facts::default().with_folder("CWD", folder).with_folder("HOME", home);
    let personal = ["USER", "HOST", "GIT_USER", "GIT_EMAIL"].into_iter().zip(who);
    let facts = personal.fold(facts, |facts, (name, value)| facts.with_personal(name, value));
    let names = ["GIT_BRANCH", "GIT_COMMIT_SHORT", "PLATFORM", "OS_VERSION", "TMP"];
    names.into_iter().zip(public).fold(facts, |facts, (name, value)| facts.with_public(name, value))
}

fn laptop() -> Facts {
    let who = ["laptopuser", "laptop-mbp", "Laptop User", "laptopuser@corp.example"];
    let public = ["main", "9c1eb26", "darwin", "24.1.0", "/var/folders/x1/k3j9z0000gn/T"];
    machine("/Users/laptopuser", "/Users/laptopuser/my_proj", who, public)
}

fn ci() -> Facts {
    let who = ["runner", "fv-az12", "CI Bot", "bot@ci.example"];
    let public = ["HEAD", "4410937", "linux", "6.8.0-1017-azure", "/tmp"];
    machine("/home/runner", "/home/runner/work/repo", who, public)
}

#[test]
fn facts_of_the_machine_vary() {
    assert_renamed(
        "cwd: /Users/laptopuser/my_proj => cwd: /home/runner/work/repo
        Read /Users/laptopuser/my_proj/src/a.py. => Read /home/runner/work/repo/src/a.py.
        /Users/laptopuser/.agent/-Users-laptopuser-my-proj/x => /home/runner/.agent/-home-runner-work-repo/x
        ?dir=%2FUsers%2Flaptopuser%2Fmy_proj => ?dir=%2Fhome%2Frunner%2Fwork%2Frepo
        the database laptopuser_dev => the database runner_dev
        file:///Users/laptopuser/my_proj/a => file:///home/runner/work/repo/a
        laptopuser@laptop-mbp:~$ => runner@fv-az12:~$
        Author: Laptop User <laptopuser@corp.example> => Author: CI Bot <bot@ci.example>
        9c1eb26 First commit => 4410937 First commit
        Kernel 24.1.0 => Kernel 6.8.0-1017-azure",
    );
    assert_served(asking, "On branch main, on darwin => On branch HEAD, on linux");
}

#[test]
fn only_this_runs_fact_stands_for_the_recorded_one() {
    assert_drift(
        asking,
        "cwd: /Users/laptopuser/my_proj => cwd: /srv/elsewhere
        /Users/laptopuser/my_proj/a.py => /home/runner/work/repo/b.py
        /Users/laptopuser/my_proj/a.py => /home/runner/a.py
        Hello, laptopuser => Hello, somebody
        On branch main => On branch release",
    );
}

#[test]
fn a_common_word_that_is_a_fact_is_left_alone_in_replies() {
    let text = "The main function, on branch main.";
    assert_eq!(answer(asking, text, "The main function, on branch HEAD.").unwrap(), text);
}

#[test]
fn a_reply_gets_this_runs_folder_unless_no_request_has_it() {
    let (then, now) = ("/Users/laptopuser/my_proj", "/home/runner/work/repo");
    let text = |folder: &str| format!("You are in {folder}. The notes say {then}.");
    assert_eq!(answer(asking, &text(then), &text(now)).unwrap().matches(now).count(), 2);
    assert_eq!(answer(asking, then, then).unwrap(), then);
}

#[test]
fn the_folders_name_varies_in_requests_but_stays_in_code() {
    let named = |name| Facts::default().with_public(FOLDER_NAME, name);
    let recorded = tape([(asking("Project my_proj"), saying("import my_proj"))]);
    let options = Options { facts: named("checkout2"), ..Options::default() };
    let mut rig = Rig::with(recorded_with(&named("my_proj"), recorded), options);
    assert_eq!(rig.ask(asking("Project checkout2")).unwrap(), "import my_proj");
}

#[test]
fn a_date_that_an_update_adds_moves_on_from_then() {
    let prompted = |system: &str| with(asking("Tide?"), "system", system);
    let updated = |system: &str| {
        let mut tape = tape([(prompted("Be brief."), saying("Low"))]);
        let mut rig = Rig::with(tape.clone(), Options { update: true, ..Options::default() });
        rig.ask(prompted(system)).unwrap();
        rig.replay.updates(&Facts::default(), rig.now)[0].apply(&mut tape);
        tape
    };
    let tape = updated("Be brief. Today is 2027-01-04.");
    let mut rig = Rig::at("2027-07-28T08:00:00Z", vec![tape], Options::default());
    assert!(rig.ask(prompted("Be brief. Today is 2027-07-20.")).is_err());
    assert_eq!(rig.ask(prompted("Be brief. Today is 2027-07-28.")).unwrap(), "Low");
    assert!(updated("Be kind.").manifest.updated.is_empty());
}

#[test]
fn text_that_only_looks_like_a_placeholder_stays() {
    let text = "Fill {{CWD}} and {{USER}} in /Users/laptopuser/my_proj";
    let sent = "Fill {{CWD}} and {{USER}} in /home/runner/work/repo";
    assert_eq!(answer(asking, text, sent).unwrap(), sent);
}

#[test]
fn a_fact_of_the_users_own_varies() {
    let named = |value| Facts::default().set("TENANT", value).unwrap();
    let recorded = tape([(asking("Bill acme."), saying("Billed acme."))]);
    let options = Options { facts: named("globex"), ..Options::default() };
    let mut rig = Rig::with(recorded_with(&named("acme"), recorded), options);
    assert!(rig.ask(asking("Bill initech.")).is_err());
    assert_eq!(rig.ask(asking("Bill globex.")).unwrap(), "Billed globex.");
    assert_eq!(rig.replay.verdict().varied, ["TENANT"]);
}

#[test]
fn a_folder_of_the_users_own_varies_as_a_slug_too() {
    let named = |value| Facts::default().set("WORK", value).unwrap();
    let recorded = tape([(asking("In /srv/a.1, see state/-srv-a-1/"), saying("-srv-a-1"))]);
    let options = Options { facts: named("/opt/b"), ..Options::default() };
    let mut rig = Rig::with(recorded_with(&named("/srv/a.1"), recorded), options);
    assert_eq!(rig.ask(asking("In /opt/b, see state/-opt-b/")).unwrap(), "-opt-b");
}

#[test]
fn dates_vary_by_the_time_that_has_passed() {
    assert_renamed(
        "Today is 2026-11-25. => Today is 2027-01-04.
        Due 2026-12-02, sent 2026-11-24 => Due 2027-01-11, sent 2027-01-03
        Wed Nov 25 2026 => Mon Jan 04 2027
        Wednesday, November 25, 2026 => Monday, January 4, 2027
        the 25th November 2026 => the 4th January 2027
        11/25/2026, 10:15:02 AM (UTC) => 1/4/2027, 2:39:05 PM (UTC)
        11/25/26 => 01/04/27
        25.11.2026 => 04.01.2027
        2026-11-25T10:15:01.482Z => 2027-01-04T14:39:05.007Z
        2026-11-25 11:15:01+01:00 => 2027-01-04 15:39:05+01:00
        Date:   Wed Nov 25 10:14:58 2026 +0000 => Date:   Mon Jan 4 14:39:01 2027 +0000
        Wed, 25 Nov 2026 10:15:00 GMT => Mon, 04 Jan 2027 14:39:05 GMT
        4096 Nov 25 10:14 calc.py => 4096 Jan  4 14:39 calc.py
        The month is November 2026. => The month is January 2027.
        run_20261125_101501.log => run_20270104_143905.log
        at 1795601701482 => at 1799073545007
        It is 10:15. => It is 14:39.",
    );
    assert_served(
        asking,
        "The year is 2026. => The year is 2027.
        Happy Wednesday => Happy Monday
        It is currently 2026-11-25 10:00:00 => It is currently 2027-01-04 14:00:00",
    );
}

#[test]
fn a_fixed_date_that_changed_is_drift() {
    assert_drift(
        asking,
        "Born 1990-05-17 => Born 1990-05-18
        Today is 2026-11-25 => Today is 2027-01-05
        Due 2026-12-02 => Due 2027-01-04
        Since 2019 => Since 2021
        Meet at 09:00 => Meet at 17:30
        Closed on Saturday => Closed on Sunday
        In March 2024 => In April 2024",
    );
}

#[test]
fn a_run_may_cross_midnight_and_so_may_its_recording() {
    let days = |days: [&str; 2]| {
        let first = asking(&format!("Today is {}.", days[0]));
        [followed(&first, "Noted.", format!("Now it is {}.", days[1])), first]
    };
    for (created, recorded, started, sent) in [
        (
            "2026-11-25T10:15:00Z",
            ["2026-11-25"; 2],
            "2027-01-04T23:59:58Z",
            ["2027-01-04", "2027-01-05"],
        ),
        (
            "2026-11-25T23:59:58Z",
            ["2026-11-25", "2026-11-26"],
            "2027-01-04T14:00:00Z",
            ["2027-01-04"; 2],
        ),
    ] {
        let ([then, first], [next, start]) = (days(recorded), days(sent));
        let mut tape = tape([(first, saying("Noted.")), (then, saying("Yes."))]);
        tape.manifest.created = Some(created.into());
        let mut rig = Rig::at(started, vec![tape], Options::default());
        rig.ask(start).unwrap();
        rig.wait(4);
        assert_eq!(rig.ask(next).unwrap(), "Yes.");
    }
}

#[test]
fn ids_that_the_client_made_up_vary() {
    assert_renamed(
        "Job 3f2b8c1e-9d4a-4b7e-8f10-2c6d5e7a9b01. => Job a81c04d7-55e2-4c19-b3aa-90f7e6d2c418.
        ses_8HSZfSqfbP7A0O => ses_Kq29xLmW0pTzR4
        sha256:9f86d081884c7d659a2feaa0c55ad015 => sha256:60303ae22b998861bce3b28f33eec1be
        [work 1a2b3c4] Fix add => [work e90d7f1] Fix add
        [work 1a2b3c4] Fix add => [work 5830917] Fix add
        <Order at 0x7f5c193a4a40> => <Order at 0x7fe6389a4a40>
        5830917 Fix add => 9216450 Fix add
        01ARZ3NDEKTSV4RRFFQ69G5FAV => 01JGXK8Q7M2WZC5T9HBD3YPN6E
        id V1StGXR8_Z5jdHi6B-myT => id 4f90d13a-QpLx_0wZk7Ue",
    );
}

#[test]
fn words_numbers_names_and_versions_are_drift() {
    assert_drift(
        asking,
        "Refund 1200 => Refund 1300
        Order 48213377 => Order 90561248
        Call getUserName => Call setUserRole
        Use sha256sum => Use base64url
        Set MAX_RETRY_COUNT_A => Set MIN_BATCH_LIMIT_B
        Call toJSONString => Call isURLAllowed
        Call getElementById => Call addEventToLogs
        The decade => The facade
        Use requests 2.31.0 => Use requests 2.32.0
        claude-sonnet-4-5-20250929 => claude-sonnet-4-5-20251101
        Open report1.csv => Open report2.csv
        Ticket PROJ-1234 => Ticket PROJ-9876
        Part SN74HC595N => Part SN74LS164N
        Pay DE89370400440532013000 => Pay GB29NWBK60161331926819
        Colour #ff00aa80 => Colour #00ffbb40
        Colour #a1b2c3 => Colour #f0e9d8
        See https://example.com:8080/ => See https://example.com:9090/
        Wait 5s => Wait 30s",
    );
}

#[test]
fn an_id_that_a_reply_gave_must_come_back_as_it_was() {
    let (given, other) =
        ("3f2b8c1e-9d4a-4b7e-8f10-2c6d5e7a9b01", "a81c04d7-55e2-4c19-b3aa-90f7e6d2c418");
    let reading = |id| asking(&format!("Read {id}."));
    let mut rig =
        Rig::new(tape([(asking("Which?"), saying(given)), (reading(given), saying("Read."))]));
    rig.ask(asking("Which?")).unwrap();
    assert!(rig.ask(reading(other)).unwrap_err().contains("a reply gave"));
    assert_eq!(rig.ask(reading(given)).unwrap(), "Read.");
}

#[test]
fn folders_below_the_temporary_one_vary_but_not_their_files() {
    assert_renamed(
        "/tmp/pytest-of-x/pytest-3/test_a0/notes.txt => /tmp/pytest-of-x/pytest-41/test_a0/notes.txt
        ~/.agent/-tmp-pytest-3-test-a0/memory => ~/.agent/-private-var-folders-x1-T-pytest-41-test-a0/memory
        sessions/--tmp-run-1--/a.jsonl => sessions/--tmp-run-2--/a.jsonl
        cd /tmp/build-XkQzWp => cd /tmp/build-mJvRqT
        cd /tmp/tmpk_zqwhab => cd /tmp/tmp0f8e1xyz
        /var/folders/x1/k3j9z0000gn/T/job-Ab12/in.csv => /tmp/job-Zy98/in.csv",
    );
    assert_drift(
        asking,
        "/tmp/run-1/a.csv => /tmp/run-2/b.csv
        /tmp/run-1/in/a.csv => /tmp/run-2/out/a.csv
        notes/tmp-1/a.csv => notes/tmp-2/a.csv
        /tmp/app/v1/schema.sql => /tmp/app/v2/schema.sql
        /tmp/a1.csv => /tmp/a2.csv
        /srv/run-1/a.csv => /srv/run-2/a.csv",
    );
}

#[test]
fn ports_of_loopback_urls_vary() {
    assert_renamed(
        "http://localhost:40123/a => http://localhost:5173/a
        http://127.0.0.1:8000 => http://127.0.0.1:8001",
    );
}

#[test]
fn durations_vary_in_a_tools_result() {
    assert_served(
        reporting,
        r#"Ran 1 test in 0.003s => Ran 1 test in 0.41s
        1 passed in 62.50s (0:01:02) => 1 passed in 75.01s (0:01:15)
        Time: 812 ms => Time: 1.2 s
        built in 1m 3s => built in 58s
        {"duration_ms": 75} => {"duration_ms": 1204}"#,
    );
    assert_drift(
        reporting,
        "Ran 1 test in 0.003s => Ran 2 tests in 0.003s
        Depth: 12m => Depth: 14m
        exit code 0 => exit code 1",
    );
}

#[test]
fn a_tool_call_gets_this_runs_secret() {
    let key = format!("sk-ant-api03-{}", "Zq7".repeat(20));
    let call = Step::new().tool("login", r#"{"key":"REDACTED","password":"REDACTED_2"}"#);
    let mut rig =
        Rig::new(tape([(asking("Use REDACTED and DB_PASSWORD=REDACTED_2"), streamed(call))]));
    let content = rig.content(asking(&format!("Use {key} and DB_PASSWORD=c0rrect-h0rse")));
    assert_eq!(content[0]["input"], json!({"key": key, "password": "c0rrect-h0rse"}));
    assert!(!rig.replay.verdict().to_string().contains("h0rse"));
}

#[test]
fn a_secret_stands_for_no_change_beside_it() {
    assert_drift(
        asking,
        "Use REDACTED now => Use abc123 later
        Use REDACTED => Use abc123 and delete it all",
    );
}

#[test]
fn a_var_is_for_the_rest() {
    let find = |recorded: &str, sent: &str| {
        let tape = with_var(tape([(asking(recorded), saying(recorded))]), "PID", r"pid \d+");
        Rig::new(tape).ask(asking(sent)).ok()
    };
    assert_eq!(
        find("Kill pid 12, not 12", "Kill pid 900, not 12").unwrap(),
        "Kill pid 900, not 12"
    );
    assert_eq!(find("Kill {{PID}}", "Kill pid 900").unwrap(), "Kill pid 900");
    assert_eq!(find("Kill pid 12, not 12", "Kill pid 900, not 900"), None);
}

#[test]
fn a_var_for_a_folder_does_not_swallow_a_files_name() {
    let tape = tape([(asking("Read /srv/pytest-1/t0/a.csv"), saying("Read."))]);
    let tape = with_var(tape, "TMP", r"/srv/pytest-[\w/-]+");
    assert!(Rig::new(tape.clone()).ask(asking("Read /srv/pytest-2/t0/b.csv")).is_err());
    assert!(Rig::new(tape).ask(asking("Read /srv/pytest-2/t0/a.csv")).is_ok());
}

#[test]
fn a_whole_tool_loop_moves_to_another_folder_and_its_thinking_still_verifies() {
    let question =
        |folder: &str| with(asking("Fix it."), "system", format!("You work in {folder}."));
    let result = |content: &Value, folder: &str| json!([{"type": "tool_result", "tool_use_id": content[1]["id"], "content": format!("Wrote {folder}/a.py")}]);
    let (then, now) = ("/Users/laptopuser/my_proj", "/home/runner/work/repo");
    let step = Step::new().thinking(format!("It is in {then}."));
    let call = streamed(step.tool("write", json!({"path": format!("{then}/a.py")})));
    let content = serde_json::to_value(call.reply().message.content).unwrap();
    let second = followed(&question(then), content.clone(), result(&content, then));
    let tape = recorded_with(&laptop(), tape([(question(then), call), (second, saying("Done."))]));
    assert!(!format!("{tape:?}").contains("laptopuser"));

    let mut rig = Rig::with(tape, Options { facts: ci(), ..Options::default() });
    let content = rig.content(question(now));
    assert_eq!(content[1]["input"]["path"], format!("{now}/a.py"));
    let second = followed(&question(now), content.clone(), result(&content, now));
    assert_eq!(rig.ask(second).unwrap(), "Done.");
    rig.assert_passed();
}
