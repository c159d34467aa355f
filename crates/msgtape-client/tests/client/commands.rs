//! The slash commands.

use msgtape_client::{Command, Settings, Thinking};

use crate::support::*;

#[test]
fn each_command_is_read() {
    for (line, command) in [
        ("/think", Command::ToggleThinking),
        (" /think  OFF ", Command::SetThinking(Thinking::Off)),
        ("/think adaptive", Command::SetThinking(Thinking::Adaptive)),
        ("/think 8000", Command::SetThinking(Thinking::Budget(8000))),
        ("/advisor", Command::ShowAdvisor),
        ("/advisor off", Command::SetAdvisor(None)),
        ("/advisor claude-opus-4-8", Command::SetAdvisor(Some(OPUS.into()))),
        ("/compact", Command::Compact),
        ("/help", Command::Help),
    ] {
        assert_eq!(Command::parse(line), Ok(Some(command)));
    }
}

#[test]
fn a_path_is_a_message_and_a_typo_is_an_error() {
    for line in ["Hello", "/etc/hosts is empty", "/ 2", ""] {
        assert_eq!(Command::parse(line), Ok(None));
    }
    let error = |line| Command::parse(line).unwrap_err().to_string();
    assert_eq!(error("/thinc"), "`/thinc` is no command; try /help");
    assert!(error("/think lots").ends_with("a number of tokens, not `lots`"));
}

#[test]
fn thinking_toggles_and_a_refused_setting_changes_nothing() {
    let mut conversation = conversation(Settings::new(SONNET));
    let on = conversation.toggle_thinking().unwrap().to_string();
    assert_eq!(on, "Thinking is on, with a budget of 2000 of the 4096 tokens.");
    assert!(conversation.set_thinking(Thinking::Budget(8000)).is_err());
    assert_eq!(conversation.settings().thinking, Thinking::On);
    assert_eq!(conversation.toggle_thinking().unwrap().to_string(), "Thinking is off.");
}
