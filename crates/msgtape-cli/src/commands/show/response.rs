//! Writes one response in the chosen form.

use std::io::{self, Write};
use std::path::Path;

use msgtape_import::load::Stream;
use msgtape_protocol::json::{self, Document};
use msgtape_protocol::{Accumulator, ApiError, Defect, Event, Listener, OnEvent, Round};
use msgtape_tape::Response;

use super::Form;
use crate::render::{Renderer, shortened};
use crate::terminal::{ERROR, inert};

pub enum Source<'a> {
    Stream(&'a mut Stream),
    Recorded(&'a Response),
}

pub struct Outcome {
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

pub fn write(source: &mut Source<'_>, form: Form, out: &mut impl Write) -> anyhow::Result<Outcome> {
    if let Source::Recorded(response) = source
        && response.status >= 300
    {
        write_refusal(response, form, out)?;
        return Ok(Outcome { is_sound: true, complaints: Vec::new() });
    }
    let mut defects = Vec::<Defect>::new();
    let round = match form {
        Form::Message => {
            let mut accumulator = Accumulator::default();
            let round = source.parse(&mut (&mut accumulator, &mut defects))?;
            writeln!(out, "{}", inert(&accumulator.into_message().to_json()))?;
            round
        }
        Form::Events => write_events(source, &mut defects, out, write_json)?,
        Form::Rendered => {
            let mut renderer = Renderer::default();
            write_events(source, &mut defects, out, |event, out| renderer.event(event, out))?
        }
    };
    let error =
        round.error.filter(|_| form == Form::Message).map(|error| (true, error.to_string()));
    let defects = defects.iter().map(|defect| (defect.kind.breaks_message(), defect.to_string()));
    Ok(Outcome { is_sound: round.complete, complaints: defects.chain(error).collect() })
}

/// A body that is no message, such as a token count.
pub fn render_body(response: &Response, out: &mut impl Write) -> io::Result<()> {
    if response.status >= 300 {
        return write_refusal(response, Form::Rendered, out);
    }
    writeln!(out, "{}", inert(&shortened(one_line(response))))
}

fn write_events<W: Write>(
    source: &mut Source<'_>,
    defects: &mut Vec<Defect>,
    out: &mut W,
    mut write: impl FnMut(Event<'_>, &mut W) -> io::Result<()>,
) -> anyhow::Result<Round> {
    // Standard input may be a live stream, which is shown as it arrives.
    let is_live = source.path() == Path::new("<stdin>");
    let mut written = Ok(());
    let on_event = OnEvent(|event: Event<'_>| {
        if written.is_ok() {
            written = write(event, out).and_then(|()| if is_live { out.flush() } else { Ok(()) });
        }
    });
    let round = source.parse(&mut (on_event, defects))?;
    written?;
    Ok(round)
}

fn write_json(event: Event<'_>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", inert(&serde_json::to_string(&event)?))
}

/// An error response, which is a sound answer and no broken stream.
fn write_refusal(response: &Response, form: Form, out: &mut impl Write) -> io::Result<()> {
    let error = ApiError::from_body(&response.body.bytes)
        .unwrap_or_else(|| ApiError::for_status(response.status, shortened(one_line(response))));
    match form {
        Form::Rendered => {
            writeln!(out, "{ERROR}✘ {} {}{ERROR:#}", response.status, inert(&error.to_string()))
        }
        Form::Message => writeln!(out, "{}", inert(&error.to_envelope().to_string())),
        Form::Events => {
            write_json(Event::Error(&error), out)?;
            write_json(Event::Round(&Round { error: Some(error), ..Round::default() }), out)
        }
    }
}

fn one_line(response: &Response) -> String {
    match Document::from_bytes(&response.body.bytes) {
        Ok(document) => json::compact(document.root()),
        Err(_) => String::from_utf8_lossy(&response.body.bytes).replace(['\r', '\n'], " "),
    }
}
