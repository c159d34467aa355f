//! Writes one response in the chosen form.

use std::io::{self, Write};
use std::path::Path;

use msgtape_import::load::Stream;
use msgtape_protocol::json::{self, Document};
use msgtape_protocol::{Accumulator, ApiError, Defect, Event, Listener, OnEvent, Round};
use msgtape_tape::Response;

use msgtape_tape::redact::Redactor;

use super::Form;
use super::veil::Veil;
use crate::render::{Renderer, shortened};
use crate::terminal::{ERROR, inert};

pub enum Source<'a> {
    Stream(&'a mut Stream),
    Recorded(&'a Response),
}

pub struct Soundness {
    pub is_sound: bool,
    /// For standard error: whether each breaks the message, and what it is.
    pub complaints: Vec<(bool, String)>,
}

impl Source<'_> {
    pub fn path(&self) -> &Path {
        match self {
            Self::Stream(stream) => stream.path(),
            Self::Recorded(response) => &response.body.path,
        }
    }

    fn parse(&mut self, listener: &mut impl Listener) -> anyhow::Result<Round> {
        Ok(match self {
            Self::Stream(stream) => stream.parse(listener)?,
            Self::Recorded(response) => response.parse(listener),
        })
    }
}

pub fn write(
    source: &mut Source<'_>,
    form: Form,
    redactor: &Redactor,
    out: &mut impl Write,
) -> anyhow::Result<Soundness> {
    if let Source::Recorded(response) = source
        && response.status >= 300
    {
        write_refusal(response, form, redactor, out)?;
        return Ok(Soundness { is_sound: true, complaints: Vec::new() });
    }
    let mut defects = Vec::<Defect>::new();
    let round = match form {
        Form::Message => {
            let mut accumulator = Accumulator::default();
            let round = source.parse(&mut (&mut accumulator, &mut defects))?;
            let message = accumulator.into_message().to_json();
            writeln!(out, "{}", inert(&Redactor::hide_real_keys(&message)))?;
            round
        }
        Form::Events => write_events(source, &mut defects, redactor, out, |event, out| {
            write_json(event, redactor, out)
        })?,
        Form::Rendered => {
            let mut renderer = Renderer::default();
            write_events(source, &mut defects, redactor, out, |event, out| {
                renderer.event(event, out)
            })?
        }
    };
    let error =
        round.error.filter(|_| form == Form::Message).map(|error| (true, error.to_string()));
    let defects = defects.iter().map(|defect| (defect.kind.breaks_message(), defect.to_string()));
    Ok(Soundness { is_sound: round.complete, complaints: defects.chain(error).collect() })
}

/// A body that is no message, such as a token count.
pub fn render_body(
    response: &Response,
    redactor: &Redactor,
    out: &mut impl Write,
) -> io::Result<()> {
    if response.status >= 300 {
        return write_refusal(response, Form::Rendered, redactor, out);
    }
    writeln!(out, "{}", inert(&shortened(one_line(response, redactor))))
}

fn write_events<W: Write>(
    source: &mut Source<'_>,
    defects: &mut Vec<Defect>,
    redactor: &Redactor,
    out: &mut W,
    mut write: impl FnMut(Event<'_>, &mut W) -> io::Result<()>,
) -> anyhow::Result<Round> {
    // Standard input may be a live stream, which is shown as it arrives.
    let is_live = source.path() == Path::new("<stdin>");
    let (mut veil, mut written) = (Veil::new(redactor, is_live), Ok(()));
    let on_event = OnEvent(|event: Event<'_>| {
        if written.is_ok() {
            written = veil
                .pass(event, &mut |event| write(event, out))
                .and_then(|()| if is_live { out.flush() } else { Ok(()) });
        }
    });
    let round = source.parse(&mut (on_event, defects))?;
    written?;
    Ok(round)
}

fn write_json(event: Event<'_>, redactor: &Redactor, out: &mut impl Write) -> io::Result<()> {
    let json = serde_json::to_string(&event)?;
    let json = match event {
        // The veil has seen to the deltas, and a signature has to stay valid.
        Event::Text { .. } | Event::Thinking { .. } | Event::ToolInput { .. } => (&*json).into(),
        Event::ThinkingEnd { .. } => (&*json).into(),
        _ => redactor.hide_json(&json),
    };
    writeln!(out, "{}", inert(&json))
}

/// An error response, which is a sound answer and no broken stream.
fn write_refusal(
    response: &Response,
    form: Form,
    redactor: &Redactor,
    out: &mut impl Write,
) -> io::Result<()> {
    let error = ApiError::from_body(&response.body.bytes).unwrap_or_else(|| {
        ApiError::for_status(response.status, shortened(one_line(response, redactor)))
    });
    match form {
        Form::Rendered => {
            writeln!(
                out,
                "{ERROR}✘ {} {}{ERROR:#}",
                response.status,
                inert(&redactor.hide(&error.to_string()))
            )
        }
        Form::Message => {
            writeln!(out, "{}", inert(&redactor.hide_json(&error.to_envelope().to_string())))
        }
        Form::Events => {
            write_json(Event::Error(&error), redactor, out)?;
            write_json(
                Event::Round(&Round { error: Some(error), ..Round::default() }),
                redactor,
                out,
            )
        }
    }
}

fn one_line(response: &Response, redactor: &Redactor) -> String {
    let bytes = &response.body.bytes;
    match (Document::from_bytes(bytes), str::from_utf8(bytes)) {
        (Ok(document), _) => redactor.hide_json(&json::compact(document.root())).into(),
        (_, Ok(text)) => redactor.hide(text).replace(['\r', '\n'], " "),
        _ => msgtape_protocol::text::count(bytes.len(), "byte"),
    }
}
