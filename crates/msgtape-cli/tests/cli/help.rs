use crate::support::{Sandbox, finish};

#[test]
fn completions_name_the_commands_and_their_flags() {
    let script = Sandbox::new().run(&["completions", "bash"]);
    assert_eq!(script.status, 0);
    assert!(script.stdout.contains("conform") && script.stdout.contains("--version"));
}

#[test]
fn every_help_has_an_example() {
    let sandbox = Sandbox::new();
    let mut commands = vec![Vec::<String>::new()];
    let mut seen = 0;
    while let Some(command) = commands.pop() {
        let help = finish(sandbox.command(&[]).args(&command).arg("--help"), "").stdout;
        let examples =
            help.split_once("\nExample").unwrap_or_else(|| panic!("{command:?}: {help}")).1;
        assert!(
            examples.contains(&format!("msgtape {}", command.join(" "))),
            "{command:?}: {help}"
        );
        let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest).lines();
        let names =
            listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| [&command[..], &[name.into()]].concat()));
        seen += 1;
    }
    assert!(seen > 10);
}
