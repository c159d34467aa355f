//! The user's lines, from a terminal or a pipe.

use std::io::{self, IsTerminal};

use anyhow::Context;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::sync::{mpsc, oneshot};

pub enum Input {
    /// The editor is away on a thread while a line is typed, so that a signal can end the wait.
    Terminal(Option<Box<DefaultEditor>>),
    /// Lines are read on a thread, so that Ctrl-C can end the wait for one.
    Piped { lines: mpsc::Receiver<io::Result<String>>, number: usize },
}

impl Input {
    pub fn open() -> anyhow::Result<Self> {
        if io::stdin().is_terminal() {
            let editor = DefaultEditor::new().context("cannot use the terminal")?;
            return Ok(Self::Terminal(Some(editor.into())));
        }
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            io::stdin().lines().try_for_each(|line| sender.blocking_send(line))
        });
        Ok(Self::Piped { lines, number: 0 })
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal(_))
    }

    /// The next line, or `None` at the end. On a terminal, Ctrl-C gives up the line being typed.
    pub async fn next_line(&mut self) -> anyhow::Result<Option<String>> {
        match self {
            Self::Terminal(place) => {
                let Some(mut editor) = place.take() else { return Ok(None) };
                let (sender, typed) = oneshot::channel();
                std::thread::spawn(move || sender.send((editor.readline("> "), editor)).is_ok());
                let (line, editor) = typed.await?;
                let editor = place.insert(editor);
                match line {
                    Ok(line) => {
                        editor.add_history_entry(&line)?;
                        Ok(Some(line))
                    }
                    Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
                    Err(ReadlineError::Eof) => Ok(None),
                    Err(error) => Err(error).context("cannot read the terminal"),
                }
            }
            Self::Piped { lines, number } => {
                *number += 1;
                let line = tokio::select! {
                    line = lines.recv() => line.transpose(),
                    Ok(()) = tokio::signal::ctrl_c() => Ok(None),
                };
                let line = line.with_context(|| format!("standard input, line {number}"))?;
                Ok(line.map(|line| line.trim_start_matches('\u{feff}').into()))
            }
        }
    }
}
