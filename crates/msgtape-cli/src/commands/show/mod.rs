//! `msgtape show`.

mod request;
mod response;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use msgtape_import::load::{self, Input};
use msgtape_tape::{Exchange, Manifest, Origin};

use crate::terminal::{self, ERROR, HEADING, QUIET, WARNING, inert};
use request::Turns;
use response::Source;

/// Render a stream, request, response, tape or cassette
///
/// Exits 1 if a response is broken or ends in an error event, after printing what it has.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape show tapes/login
  msgtape show --events reply.sse
  curl -sN ... | msgtape show --message -")]
pub struct Args {
    /// A file, a tape, a folder of them, or - for standard input
    path: PathBuf,
    /// Print the parser's events, one JSON object a line
    #[arg(long, conflicts_with = "message")]
    events: bool,
    /// Print each accumulated message as API JSON, one a line
    #[arg(long)]
    message: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Rendered,
    Events,
    Message,
}

struct Show {
    form: Form,
    out: Box<dyn Write>,
    responses: usize,
    broken: usize,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (form, out): (_, Box<dyn Write>) = match (args.events, args.message) {
        (true, _) => (Form::Events, Box::new(terminal::unstyled_stdout())),
        (_, true) => (Form::Message, Box::new(terminal::unstyled_stdout())),
        _ => (Form::Rendered, Box::new(terminal::stdout())),
    };
    let mut show = Show { form, out, responses: 0, broken: 0 };
    let mut shown = 0;
    for item in load::scan(&args.path)?.items {
        let Some(input) = item.load()? else { continue };
        if form == Form::Rendered && item.path() != args.path {
            let gap = if shown > 0 { "\n" } else { "" };
            let path = item.path().to_string_lossy();
            writeln!(show.out, "{gap}{HEADING}==> {} <=={HEADING:#}", inert(&path))?;
        }
        show.input(input)?;
        shown += 1;
    }
    show.out.flush()?;
    let path = args.path.display();
    ensure!(shown > 0, "{path}: holds no Messages API traffic");
    if form != Form::Rendered && show.responses == 0 {
        bail!("{path}: holds no response, so it has no events or message");
    }
    Ok(super::status(show.broken == 0))
}

impl Show {
    fn input(&mut self, input: Input) -> anyhow::Result<()> {
        match input {
            Input::Stream(mut stream) => self.response(Source::Stream(&mut stream)),
            Input::Response(response) => self.response(Source::Recorded(&response)),
            Input::Request(request) if self.form == Form::Rendered => {
                request::render(&request, Turns::All, &mut self.out)
            }
            Input::Request(_) => Ok(()),
            Input::Tape(tape) => {
                if let (Form::Rendered, Some(origin)) = (self.form, origin(&tape.manifest)) {
                    writeln!(self.out, "{QUIET}{}{QUIET:#}", inert(&origin))?;
                }
                let mut exchanges = tape.exchanges.iter().enumerate();
                exchanges.try_for_each(|(at, exchange)| self.exchange(exchange, at == 0))
            }
        }
    }

    fn exchange(&mut self, exchange: &Exchange, is_first: bool) -> anyhow::Result<()> {
        let Exchange { number, request, response } = exchange;
        if self.form == Form::Rendered {
            let gap = if is_first { "" } else { "\n" };
            let call = format!("#{number} {} {}", request.method, request.path);
            writeln!(self.out, "{gap}{HEADING}{}{HEADING:#}", inert(&call))?;
            let turns = if is_first { Turns::All } else { Turns::Latest };
            // A tape can rightly hold a request that the API refused as malformed.
            if let Err(error) = request::render(request, turns, &mut self.out) {
                writeln!(self.out, "{QUIET}{}{QUIET:#}", inert(&error.to_string()))?;
            }
        }
        match response {
            Some(response) if request.endpoint() == msgtape_tape::Endpoint::Messages => {
                self.response(Source::Recorded(response))
            }
            _ if self.form != Form::Rendered => Ok(()),
            Some(response) => Ok(response::render_body(response, &mut self.out)?),
            None => Ok(writeln!(self.out, "{QUIET}(no response){QUIET:#}")?),
        }
    }

    fn response(&mut self, mut source: Source<'_>) -> anyhow::Result<()> {
        let outcome = response::write(&mut source, self.form, &mut self.out)?;
        self.responses += 1;
        self.broken += usize::from(!outcome.is_sound);
        if !outcome.complaints.is_empty() {
            self.out.flush()?;
        }
        for (is_error, cause) in outcome.complaints {
            let (style, label) = if is_error { (ERROR, "error") } else { (WARNING, "warning") };
            terminal::tell(style, label, &format!("{}: {cause}", source.path().display()));
        }
        Ok(())
    }
}

fn origin(manifest: &Manifest) -> Option<String> {
    let origin = match manifest.origin? {
        Origin::Recorded => "Recorded",
        Origin::Imported => "Imported",
        Origin::Synthetic => "Synthetic",
    };
    Some(manifest.source.as_ref().map_or(origin.into(), |source| format!("{origin}: {source}")))
}
