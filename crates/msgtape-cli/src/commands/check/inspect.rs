//! Runs the rules on one input.

use std::collections::HashSet;

use msgtape_import::load::{Input, Item, Stream};
use msgtape_protocol::Catalog;
use msgtape_rules::{Body, Conversation, Finding, Location, Permitted, ResponseChecker, Rule};
use msgtape_tape::{Error, Exchange, Located, Locator, Tape};

use super::diagnostic::{Diagnostic, Site};
use super::excerpt::Window;

pub struct Inspector<'a> {
    pub catalog: &'a Catalog,
    pub allowed: &'a [&'static Rule],
}

/// What came of one file or tape.
#[derive(Default)]
pub struct Inspected {
    pub path: String,
    /// None are counted for an unrelated file.
    pub exchanges: usize,
    pub diagnostics: Vec<Diagnostic>,
    /// Why it could not be read.
    pub unreadable: Option<String>,
}

impl Inspector<'_> {
    pub fn inspect(&self, item: &Item) -> Inspected {
        let path = item.path().to_string_lossy().into_owned();
        match self.read(item) {
            Ok((exchanges, diagnostics)) => {
                Inspected { path, exchanges, diagnostics, unreadable: None }
            }
            Err(error) => {
                Inspected { path, unreadable: Some(error.to_string()), ..Default::default() }
            }
        }
    }

    fn read(&self, item: &Item) -> Result<(usize, Vec<Diagnostic>), Error> {
        Ok(match item.load()? {
            None => (0, Vec::new()),
            Some(Input::Stream(stream)) => (1, self.check_stream(stream)?),
            Some(input) => {
                let tape = input.into_tape()?;
                (tape.exchanges.len(), self.check_tape(&tape))
            }
        })
    }

    /// The stream is never held. It is read again only as far as a finding's excerpt.
    fn check_stream(&self, mut stream: Stream) -> Result<Vec<Diagnostic>, Error> {
        let asked = Permitted::default();
        let mut checker = ResponseChecker::new(&asked);
        stream.parse(&mut checker)?;
        let mut site = |place: &Location| {
            let mut window = Window::around(place.span.clone());
            stream.chunks(|chunk| window.feed(chunk))?;
            Ok(Site::new(&stream.head().body, place, window))
        };
        let locate = |finding: Finding| {
            let earlier = finding.earlier.as_ref().map(&mut site).transpose()?;
            Ok(Diagnostic::new(site(&finding.at)?, earlier, finding))
        };
        self.kept(checker.into_findings()).map(locate).collect()
    }

    fn check_tape(&self, tape: &Tape) -> Vec<Diagnostic> {
        let mut conversation = Conversation::new(self.catalog).allowing(self.allowed);
        let (mut diagnostics, mut locator) = (Vec::new(), Locator::default());
        let mut reported = HashSet::new();
        for exchange in &tape.exchanges {
            let mut site = |place: &Location| {
                let numbered = |number| tape.exchanges.iter().find(|it| it.number == number);
                site_in(place.exchange.and_then(numbered).unwrap_or(exchange), place, &mut locator)
            };
            for finding in conversation.check_exchange(exchange) {
                let at = site(&finding.at);
                // A tape writes a message once, however many requests hold it.
                if reported.insert((
                    at.position(),
                    finding.rule.id,
                    finding.severity,
                    finding.message.clone(),
                )) {
                    diagnostics.push(Diagnostic::new(
                        at,
                        finding.earlier.as_ref().map(&mut site),
                        finding,
                    ));
                }
            }
        }
        diagnostics
    }

    fn kept(&self, findings: Vec<Finding>) -> impl Iterator<Item = Finding> {
        findings.into_iter().filter(|finding| !self.allowed.contains(&finding.rule))
    }
}

fn site_in(exchange: &Exchange, place: &Location, locator: &mut Locator) -> Site {
    let span = place.span.clone();
    let Located { file, span } = match &exchange.request.body {
        Some(body) if place.body != Body::Response => match body.as_whole() {
            Some(bytes) => {
                let (path, lines_before) = (body.path.clone(), body.lines_before);
                Located {
                    file: msgtape_protocol::Body { bytes: bytes.clone(), path, lines_before },
                    span,
                }
            }
            None => locator.locate(body, &place.pointer),
        },
        _ => {
            let file = exchange.response.as_ref().map(|response| response.body.clone());
            Located { file: file.unwrap_or_default(), span }
        }
    };
    let mut window = Window::around(span);
    let _ = window.feed(&file.bytes);
    Site::new(&file, place, window)
}
