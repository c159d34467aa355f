//! What the user sees: replies on standard output, warnings and failures on standard error.

use std::io::{self, Write};

use anstyle::Style;
use msgtape_client::{Command, Notice};
use msgtape_driver::Progress;

use crate::render::Renderer;
use crate::terminal::{self, ERROR, WARNING};

#[derive(Default)]
pub struct Screen {
    renderer: Renderer,
    /// The first write that failed. Reports cannot fail, so it is kept for the end of the turn.
    error: Option<io::Error>,
}

impl Screen {
    pub fn show(&mut self, report: Progress<'_>) {
        match report {
            // The abort that follows a closed pipe is no news.
            _ if self.is_closed() => {}
            Progress::Event(event) => {
                self.write(|renderer, mut out| renderer.event(event, &mut out))
            }
            Progress::Notice(notice) if is_warning(notice) => self.warn(&notice.to_string()),
            Progress::Notice(notice) => self.say(&notice.to_string()),
            Progress::Help => self.say(Command::HELP),
            Progress::Failed(error) => self.fail(&error.to_string()),
            Progress::Request(_)
            | Progress::Status(_)
            | Progress::Reply(_)
            | Progress::ToolResult(..) => {}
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
