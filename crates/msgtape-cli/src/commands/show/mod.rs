//! `msgtape show`.

mod bodies;
mod request;
mod response;
mod veil;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use msgtape_import::load::{self, Input};
use msgtape_tape::diff::History;
use msgtape_tape::redact::{Keys, Redactor};
use msgtape_tape::{Exchange, Manifest, Origin, Tape};

use crate::terminal::{self, ERROR, HEADING, QUIET, WARNING, inert};
use bodies::BodyPrinter;
use request::RequestRenderer;
use response::Source;

/// Render a stream, request, response, tape or cassette
///
/// Exits 1 if a response is broken or ends in an error event, after printing what it has.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape show tapes/login
  msgtape show --requests tapes/login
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
    /// Print each whole request, one JSON object a line
    #[arg(long, conflicts_with_all = ["events", "message"])]
    requests: bool,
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
    if args.requests {
        return print_requests(&args.path);
    }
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

fn print_requests(path: &Path) -> anyhow::Result<ExitCode> {
    let (mut out, mut printed, mut broken) = (terminal::unstyled_stdout(), 0, 0);
    for item in load::scan(path)?.items {
        let Some(input @ (Input::Tape(_) | Input::Request(_))) = item.load()? else { continue };
        let tape = input.into_tape()?;
        let redactor = redactor_for(&tape);
        let is_redacted = matches!(tape.manifest.origin, Some(Origin::Recorded | Origin::Imported));
        let mut printer = BodyPrinter::new(Some(&redactor).filter(|_| !is_redacted));
        for exchange in &tape.exchanges {
            match printer.print(&exchange.request, &mut out) {
                Ok(has_line) => printed += usize::from(has_line),
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                Err(error) => {
                    terminal::tell(ERROR, "error", &error.to_string());
                    broken += 1;
                }
            }
        }
    }
    out.flush()?;
    ensure!(printed + broken > 0, "{}: holds no request", path.display());
    Ok(super::status(broken == 0))
}

/// A cassette still has the keys of its calls, which a body may quote.
fn redactor_for(tape: &Tape) -> Redactor {
    let redactor = Redactor::default();
    let headers = tape.exchanges.iter().filter_map(|exchange| exchange.request.headers.as_ref());
    headers.for_each(|headers| redactor.learn(Keys::of(headers.iter())));
    redactor
}

impl Show {
    fn input(&mut self, input: Input) -> anyhow::Result<()> {
        let redactor = &Redactor::default();
        match input {
            Input::Stream(mut stream) => self.response(Source::Stream(&mut stream), redactor),
            Input::Response(response) => self.response(Source::Recorded(&response), redactor),
            Input::Request(request) if self.form == Form::Rendered => {
                RequestRenderer::new(redactor).render(&request, None, &mut self.out)
            }
            Input::Request(_) => Ok(()),
            Input::Tape(tape) => self.tape(&tape),
        }
    }

    fn tape(&mut self, tape: &Tape) -> anyhow::Result<()> {
        let redactor = &redactor_for(tape);
        if self.form != Form::Rendered {
            return tape.exchanges.iter().try_for_each(|exchange| self.answer(exchange, redactor));
        } else if let Some(origin) = origin(&tape.manifest) {
            writeln!(self.out, "{QUIET}{}{QUIET:#}", inert(&redactor.hide(&origin)))?;
        }
        let mut requests = RequestRenderer::new(redactor);
        for (at, (exchange, step)) in tape.exchanges.iter().zip(History::of(tape)).enumerate() {
            let Exchange { number, request, .. } = exchange;
            let gap = if at > 0 { "\n" } else { "" };
            let call = format!("#{number} {} {}", request.method, redactor.hide(&request.path));
            let stale =
                if request.stale { " (its reply was recorded for an earlier request)" } else { "" };
            writeln!(self.out, "{gap}{HEADING}{}{HEADING:#}{stale}", inert(&call))?;
            // A tape can rightly hold a request that the API refused as malformed.
            if let Err(error) = requests.render(request, step.as_ref(), &mut self.out) {
                writeln!(self.out, "{QUIET}{}{QUIET:#}", inert(&error.to_string()))?;
            }
            self.answer(exchange, redactor)?;
        }
        Ok(())
    }

    fn answer(&mut self, exchange: &Exchange, redactor: &Redactor) -> anyhow::Result<()> {
        match &exchange.response {
            Some(response) if exchange.request.endpoint() == msgtape_tape::Endpoint::Messages => {
                self.response(Source::Recorded(response), redactor)
            }
            _ if self.form != Form::Rendered => Ok(()),
            Some(response) => Ok(response::render_body(response, redactor, &mut self.out)?),
            None => Ok(writeln!(self.out, "{QUIET}(no response){QUIET:#}")?),
        }
    }

    fn response(&mut self, mut source: Source<'_>, redactor: &Redactor) -> anyhow::Result<()> {
        let outcome = response::write(&mut source, self.form, redactor, &mut self.out)?;
        self.responses += 1;
        self.broken += usize::from(!outcome.is_sound);
        if !outcome.complaints.is_empty() {
            self.out.flush()?;
        }
        for (is_error, cause) in outcome.complaints {
            let (style, label) = if is_error { (ERROR, "error") } else { (WARNING, "warning") };
            let cause = redactor.hide(&cause);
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
