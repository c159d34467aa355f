//! Reads a fault's spelling.

use std::str::FromStr;
use std::time::Duration;

use super::{Break, Effect, Fault, Place};

const FORMS: &str = "the faults are cut@PLACE, reset@PLACE, stall:2s@PLACE, error:TYPE@PLACE, \
                     status:529, status:429x2, status:429+1s, advisor-error:CODE and chunk:1";

const PLACES: &str = "the places are thinking, text, tool-input, advisor-call, start, block:N, \
                      after-block:N, message-stop, body, event:N and byte:N";

/// Text that is no fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{spelling:?} is not a fault: {cause}")]
pub struct FaultError {
    spelling: String,
    cause: &'static str,
}

type Parsed<T> = Result<T, &'static str>;

impl FromStr for Fault {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let spelling = text.trim().to_owned();
        match parse(&spelling) {
            Ok((exchange, effect)) => Ok(Self { spelling, exchange, effect }),
            Err(cause) => Err(FaultError { spelling, cause }),
        }
    }
}

fn parse(text: &str) -> Parsed<(Option<usize>, Effect)> {
    match text.split_once(':').and_then(|(number, rest)| Some((number.parse().ok()?, rest))) {
        Some((0, _)) => Err("exchanges are numbered from 1"),
        Some((exchange, rest)) => Ok((Some(exchange), effect(rest)?)),
        None => Ok((None, effect(text)?)),
    }
}

fn effect(text: &str) -> Parsed<Effect> {
    let (action, at) = split(text, '@');
    let place = || at.ok_or("it needs a place, such as @text").and_then(place);
    Ok(match (split(action, ':'), at) {
        (("cut", None), _) => Effect::Break(Break::Cut, place()?),
        (("reset", None), _) => Effect::Break(Break::Reset, place()?),
        (("error", Some(kind)), _) => Effect::Break(Break::Error(identifier(kind)?), place()?),
        (("stall", Some(time)), _) => Effect::Stall(duration(time)?, place()?),
        (("status", Some(value)), None) => status(value)?,
        (("advisor-error", Some(code)), None) => Effect::AdvisorError(identifier(code)?),
        (("chunk", Some(size)), None) => {
            let size = size.parse().ok().filter(|size| *size > 0);
            Effect::Chunk(size.ok_or("a chunk is a whole number of bytes, from 1")?)
        }
        _ => return Err(FORMS),
    })
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn place(text: &str) -> Parsed<Place> {
    Ok(match split(text, ':') {
        ("thinking", None) => Place::Thinking,
        ("text", None) => Place::Text,
        ("tool-input", None) => Place::ToolInput,
        ("advisor-call", None) => Place::AdvisorCall,
        ("start", None) => Place::Start,
        ("block", Some(number)) => Place::Block(block(number)?),
        ("after-block", Some(number)) => Place::AfterBlock(block(number)?),
        ("message-stop", None) => Place::MessageStop,
        ("body", None) => Place::Body,
        ("event", Some(count)) => Place::Event(count.parse().map_err(|_| PLACES)?),
        ("byte", Some(count)) => Place::Byte(count.parse().map_err(|_| PLACES)?),
        _ => return Err(PLACES),
    })
}

fn block(number: &str) -> Parsed<usize> {
    number.parse().ok().filter(|number| *number > 0).ok_or("blocks are numbered from 1")
}

fn status(text: &str) -> Parsed<Effect> {
    let (text, wait) = split(text, '+');
    let (status, times) = split(text, 'x');
    let status = status.parse().ok().filter(|status| (400..600).contains(status));
    let times = times.map_or(Some(1), |times| times.parse().ok()).filter(|times| *times > 0);
    Ok(Effect::Status {
        status: status.ok_or("a status is from 400 to 599")?,
        times: times.ok_or("the count after x is a whole number, from 1")?,
        wait: wait.map(duration).transpose()?,
    })
}

fn duration(text: &str) -> Parsed<Duration> {
    let seconds = [("ms", 0.001), ("s", 1.0), ("m", 60.0)]
        .iter()
        .find_map(|(unit, seconds)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds));
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|it| it.as_secs() < u32::MAX.into())
        .ok_or("a time has a unit, as in 250ms, 2s or 1m")
}

/// Any name is allowed, since the API adds error types and codes.
fn identifier(text: &str) -> Parsed<String> {
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_valid = !text.is_empty() && text.bytes().all(is_name);
    is_valid.then(|| text.into()).ok_or("an error type or code is letters, digits and underscores")
}
