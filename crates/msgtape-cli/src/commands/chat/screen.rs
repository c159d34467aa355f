//! What the user sees: replies on standard output, warnings and failures on standard error.

use std::io::{self, Write};

use anstyle::Style;
use msgtape::driver::Report;
use msgtape_client::{Command, Notice};

use crate::render::Renderer;
use crate::terminal::{self, ERROR, WARNING};

#[derive(Default)]
pub struct Screen {
    renderer: Renderer,
    /// The first write that failed. Reports cannot fail, so it is kept for the end of the turn.
    error: Option<io::Error>,
}

impl Screen {
    pub fn show(&mut self, report: Report<'_>) {
        match report {
            // The abort that follows a closed pipe is no news.
            _ if self.is_closed() => {}
            Report::Event(event) => self.write(|renderer, mut out| renderer.event(event, &mut out)),
            Report::Notice(notice) if is_warning(notice) => self.warn(&notice.to_string()),
            Report::Notice(notice) => self.say(&notice.to_string()),
            Report::Help => self.say(Command::HELP),
            Report::Failed(error) => self.fail(&error.to_string()),
            Report::Request(_) | Report::Status(_) | Report::Reply(_) | Report::ToolResult(..) => {}
        }
    }

    pub fn say(&mut self, text: &str) {
        self.write(|renderer, mut out| renderer.line(Style::new(), text, &mut out));
    }

    pub fn warn(&self, text: &str) {
        terminal::tell(WARNING, "note", text);
    }

    pub fn fail(&self, text: &str) {
        terminal::tell(ERROR, "error", text);
    }

    pub fn is_closed(&self) -> bool {
        self.error.is_some()
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn write(&mut self, write: impl FnOnce(&mut Renderer, &mut dyn Write) -> io::Result<()>) {
        if self.error.is_none() {
            let mut out = terminal::stdout();
            self.error = write(&mut self.renderer, &mut out).and_then(|()| out.flush()).err();
        }
    }
}

fn is_warning(notice: &Notice) -> bool {
    matches!(
        notice,
        Notice::ThinksAnyway(_)
            | Notice::AdvisorSkipped(_)
            | Notice::AdvisorStrip { .. }
            | Notice::Retry { .. }
            | Notice::Fallback { .. }
    )
}
