//! Checks JSON text and records where each value lies, in one pass.
//!
//! It accepts exactly what serde_json accepts, and leaves the wording of errors to it.

use super::string::{escape_length, find_special};
use crate::limits;

/// One value or key. A container's descendants follow it directly, in source order.
#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    pub descendants: u32,
    /// A string has no escapes; a container has no whitespace between its tokens.
    pub is_plain: bool,
}

pub(super) enum Rejection {
    Syntax,
    TooDeep { offset: usize },
}

pub(super) fn scan(text: &[u8]) -> Result<Vec<Node>, Rejection> {
    let nodes = Vec::with_capacity((text.len() / 6).min(60) + 1);
    let mut scanner = Scanner { text, at: 0, nodes, last_gap: 0, too_deep: false };
    match scanner.value(0).map(|()| scanner.peek()) {
        Some(None) => Ok(scanner.nodes),
        None if scanner.too_deep => Err(Rejection::TooDeep { offset: scanner.at }),
        _ => Err(Rejection::Syntax),
    }
}

/// Where the value that `text` starts with ends, if it is valid inside `depth` containers.
pub(crate) fn value_length(text: &[u8], depth: usize) -> Option<usize> {
    let mut scanner = Scanner { text, at: 0, nodes: Vec::new(), last_gap: 0, too_deep: false };
    scanner.value(depth).map(|()| scanner.at)
}

struct Scanner<'text> {
    text: &'text [u8],
    at: usize,
    nodes: Vec<Node>,
    /// The position after the latest whitespace.
    last_gap: usize,
    too_deep: bool,
}

impl Scanner<'_> {
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Option<()> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string(),
            b'{' => return self.container::<b'}'>(depth),
            b'[' => return self.container::<b']'>(depth),
            b'n' => self.literal(b"null")?,
            b't' => self.literal(b"true")?,
            b'f' => self.literal(b"false")?,
            _ => self.number()?,
        }
        self.push(start, true);
        Some(())
    }

    fn container<const CLOSE: u8>(&mut self, depth: usize) -> Option<()> {
        if depth == limits::NESTING {
            self.too_deep = true;
            return None;
        }
        let (start, node) = (self.at, self.nodes.len());
        self.push(start, true);
        self.at += 1;
        if !self.eat(CLOSE) {
            loop {
                if CLOSE == b'}' {
                    (self.peek()? == b'"').then_some(())?;
                    self.string()?;
                    self.eat(b':').then_some(())?;
                }
                self.value(depth + 1)?;
                if !self.eat(b',') {
                    break self.eat(CLOSE).then_some(())?;
                }
            }
        }
        let descendants = (self.nodes.len() - node - 1) as u32;
        let is_plain = self.last_gap <= start;
        self.nodes[node] = Node { start: start as u32, end: self.at as u32, descendants, is_plain };
        Some(())
    }

    #[inline(always)]
    fn string(&mut self) -> Option<()> {
        let mut at = self.at + 1;
        let mut is_plain = true;
        loop {
            at += find_special(&self.text[at..])?;
            if self.text[at] == b'"' {
                break;
            }
            at += escape_length(&self.text[at..])?;
            is_plain = false;
        }
        let start = std::mem::replace(&mut self.at, at + 1);
        self.push(start, is_plain);
        Some(())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Some(())
    }

    #[inline]
    fn digits(&mut self) -> Option<()> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }

    #[inline]
    fn literal<const N: usize>(&mut self, word: &[u8; N]) -> Option<()> {
        self.text[self.at..].starts_with(word).then(|| self.at += N)
    }

    #[inline]
    fn skip_one_of<const N: usize>(&mut self, choices: &[u8; N]) -> bool {
        let found =
            self.text.get(self.at).is_some_and(|next| choices.iter().any(|byte| byte == next));
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn eat(&mut self, token: u8) -> bool {
        let found = self.peek() == Some(token);
        self.at += usize::from(found);
        found
    }

    /// The next byte that is not whitespace.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
            self.at += 1;
            self.last_gap = self.at;
        }
    }

    #[inline(always)]
    fn push(&mut self, start: usize, is_plain: bool) {
        self.nodes.push(Node {
            start: start as u32,
            end: self.at as u32,
            descendants: 0,
            is_plain,
        });
    }
}
