//! Runs the rules on one input.

use msgtape_import::load::{Input, Item, Stream};
use msgtape_protocol::Catalog;
use msgtape_rules::{Asked, Body, Conversation, Finding, Location, ResponseChecker, Rule};
use msgtape_tape::{Error, Exchange, Tape};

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
        let asked = Asked::default();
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
        let mut diagnostics = Vec::new();
        for exchange in &tape.exchanges {
            let site = |place: &Location| {
                let numbered = |number| tape.exchanges.iter().find(|it| it.number == number);
                site_in(place.exchange.and_then(numbered).unwrap_or(exchange), place)
            };
            diagnostics.extend(conversation.check_exchange(exchange).into_iter().map(|finding| {
                Diagnostic::new(site(&finding.at), finding.earlier.as_ref().map(site), finding)
            }));
        }
        diagnostics
    }

    fn kept(&self, findings: Vec<Finding>) -> impl Iterator<Item = Finding> {
        findings.into_iter().filter(|finding| !self.allowed.contains(&finding.rule))
    }
}

fn site_in(exchange: &Exchange, place: &Location) -> Site {
    let response = exchange.response.as_ref().map(|response| &response.body);
    let request = exchange.request.body.as_ref().filter(|_| place.body != Body::Response);
    let request = request.map(|body| msgtape_tape::Body {
        bytes: body.bytes(),
        path: body.path.clone(),
        lines_before: body.lines_before,
    });
    let body = request.or(response.cloned()).unwrap_or_default();
    let mut window = Window::around(place.span.clone());
    let _ = window.feed(&body.bytes);
    Site::new(&body, place, window)
}
