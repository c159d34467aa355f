use crate::support::Sandbox;

#[test]
fn completions_name_the_commands_and_their_flags() {
    let script = Sandbox::new().run(&["completions", "bash"]);
    assert_eq!(script.status, 0);
    assert!(script.stdout.contains("conform") && script.stdout.contains("--version"));
}
