//! Checks of the chat-completions request that a translating gateway sent.
//!
//! They ask whether the model gets to read the same. Parts may be joined or split, ids renamed,
//! text added, and the system prompt given as any role but the assistant's.

use msgtape_protocol::json::{Document, Json, Kind, compact, quote};

use super::compare::CHAT_REQUEST;
use super::upstream::{body_of, parsed};
use super::{Judgement, Miss, Trial, require};
use crate::Mismatch;
use msgtape_driver::scenario::JsonObject;

const ROLES: [&str; 5] = ["system", "developer", "user", "assistant", "tool"];
const PART_TYPES: [&str; 5] = ["text", "image_url", "file", "input_audio", "refusal"];

/// Finds the blocks of a Messages request in the chat messages, in order.
struct Search<'a> {
    sent: Vec<Json<'a>>,
    /// The first chat message that the current turn can be in.
    floor: usize,
    /// The last one that held anything so far.
    reached: usize,
    /// The message, and the place in its text, where the last text ended.
    text_end: (usize, usize),
    /// The id of each call so far, and the id that the gateway gave it.
    ids: Vec<(String, String)>,
}

impl Trial<'_> {
    pub(super) fn valid_chat_request(self) -> Judgement {
        let request = parsed(body_of(self.last_request()?))?;
        let Err(fault) = find_fault(request.root()) else { return Ok(()) };
        require(false, "the upstream request", "one that chat completions accepts", fault)
    }

    pub(super) fn same_conversation(self) -> Judgement {
        let (asked, sent) =
            (parsed(body_of(&self.seen.asked))?, parsed(body_of(self.last_request()?))?);
        let sent = sent.root().list("messages").collect();
        let mut search = Search { sent, floor: 0, reached: 0, text_end: (0, 0), ids: Vec::new() };
        for text in asked.root().get("system").map(texts_of).unwrap_or_default() {
            search.text(&["system", "developer", "user"], &text)?;
        }
        search.text_end = (0, 0);
        search.reached = 0;
        asked.root().list("messages").try_for_each(|message| search.turn(message))
    }

    pub(super) fn sends_one_of(self, spellings: &[JsonObject]) -> Judgement {
        let sent = body_of(self.last_request()?);
        let covered =
            |fields: &JsonObject| CHAT_REQUEST.covers("", fields.0.to_string().as_bytes(), sent);
        let mut tries = spellings.iter().map(covered);
        let first = tries.next().expect("there is a spelling");
        Ok(tries.find(Result::is_ok).unwrap_or(first)?)
    }
}

impl<'a> Search<'a> {
    fn turn(&mut self, message: Json<'_>) -> Judgement {
        self.floor = self.reached;
        let role = message.text("role").unwrap_or_default();
        if let Some(text) = message.text("content") {
            return self.text(&[&role], &text);
        }
        message.list("content").try_for_each(|block| {
            match &*block.text("type").unwrap_or_default() {
                "text" => self.text(&[&role], &block.text("text").unwrap_or_default()),
                "image" => self.image(block, "an image of the user's"),
                "tool_use" => self.call(block),
                "tool_result" => self.result(block),
                _ => Ok(()),
            }
        })
    }

    fn text(&mut self, roles: &[&str], text: &str) -> Judgement {
        let (text, (last, end)) = (text.trim(), self.text_end);
        let found =
            self.with_role(roles).filter(|(nth, _)| *nth >= last).find_map(|(nth, message)| {
                let from = if nth == last { end } else { 0 };
                Some((nth, from + text_of(message)[from..].find(text)? + text.len()))
            });
        match found {
            _ if text.is_empty() => Ok(()),
            Some(end) => {
                (self.text_end, self.reached) = (end, self.reached.max(end.0));
                Ok(())
            }
            None => Err(self.lacks(
                &format!("{} text", roles[0]),
                format!("{}, in its place", quote(text)),
                roles,
            )),
        }
    }

    fn image(&self, block: Json<'_>, what: &str) -> Judgement {
        let source = |key| block.get("source").and_then(|source| source.text(key));
        let data = source("data").unwrap_or_default();
        let inline = || format!("data:{};base64,{data}", source("media_type").unwrap_or_default());
        let url = source("url").map_or_else(inline, Into::into);
        let mut parts =
            self.with_role(&["user", "tool"]).flat_map(|(_, message)| message.list("content"));
        match parts.any(|part| part.pointer("/image_url/url").is_some_and(|sent| sent.is_str(&url)))
        {
            true => Ok(()),
            false => {
                Err(self.lacks(what, format!("an image_url part with {url}"), &["user", "tool"]))
            }
        }
    }

    fn call(&mut self, block: Json<'_>) -> Judgement {
        let (name, input) = (block.text("name").unwrap_or_default(), block.get("input"));
        let is_same = |call: &Json<'_>| {
            let function = |key| call.get("function").and_then(|function| function.text(key));
            let arguments = function("arguments").unwrap_or_default();
            let arguments = Document::parse(&arguments).ok();
            function("name").as_ref() == Some(&name)
                && arguments.zip(input).is_some_and(|(sent, input)| sent.root().same_value(input))
        };
        let found = self.with_role(&["assistant"]).find_map(|(nth, message)| {
            Some((nth, message.list("tool_calls").find(is_same)?.text("id")?.into_owned()))
        });
        let Some((nth, id)) = found else {
            let expected =
                format!("a call of {name} with {}", input.map(compact).unwrap_or_default());
            return Err(self.lacks("a tool call", expected, &["assistant"]));
        };
        self.reached = self.reached.max(nth);
        self.ids.push((block.text("id").unwrap_or_default().into(), id));
        Ok(())
    }

    fn result(&mut self, block: Json<'_>) -> Judgement {
        let asked_id = block.text("tool_use_id").unwrap_or_default();
        let id = self.ids.iter().rfind(|(id, _)| *id == asked_id).map_or("", |(_, sent)| sent);
        let answers =
            |(_, message): &(usize, Json<'_>)| message.text("tool_call_id").as_deref() == Some(id);
        // Parallel calls may have become rounds of one call each, so a result can be anywhere.
        let mut homes: Vec<_> = self.sent.iter().copied().enumerate().filter(answers).collect();
        let lacks = |what: String| {
            self.lacks("a tool result", format!("{what} for the call {id}"), &["tool"])
        };
        let (place, _) = *homes.last().ok_or_else(|| lacks("a tool message".into()))?;
        let image = block.list("content").find(|part| part.is_type("image"));
        // OpenAI takes no image in a tool message, so such a result may move to a user's.
        homes.extend(self.with_role(&["user"]).filter(|(nth, _)| image.is_some() && *nth > place));
        let said: String = homes.iter().map(|(_, message)| text_of(*message)).collect();
        let texts = block.get("content").map(texts_of).unwrap_or_default();
        if let Some(lost) = texts.iter().find(|text| !said.contains(text.trim())) {
            return Err(lacks(quote(lost)));
        }
        self.reached = self.reached.max(place);
        let Some(image) = image else { return Ok(()) };
        let data = image.pointer("/source/data").and_then(Json::as_str).unwrap_or_default();
        if said.contains(&*data) {
            let observed = format!("its data as text: {said}");
            return require(false, "an image in a tool result", "an image_url part", observed);
        }
        self.image(image, "an image in a tool result").map_err(Miss::excused)
    }

    fn with_role(&self, roles: &[&str]) -> impl Iterator<Item = (usize, Json<'a>)> {
        let later = self.sent.iter().copied().enumerate().skip(self.floor);
        later.filter(|(_, message)| roles.contains(&&*message.text("role").unwrap_or_default()))
    }

    fn lacks(&self, what: &str, expected: String, roles: &[&str]) -> Miss {
        let near: Vec<_> = self.with_role(roles).map(|(_, message)| compact(message)).collect();
        let observed = if near.is_empty() { "no such message".into() } else { near.join(" ") };
        Mismatch::new(format!("{what} in the upstream request"), expected, observed).into()
    }
}

/// What OpenAI refuses in the shape of a request. Unknown fields pass, as many upstreams take them.
fn find_fault(request: Json<'_>) -> Result<(), String> {
    let ensure = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
    let mut unanswered = Vec::new();
    for (nth, message) in request.list("messages").enumerate() {
        let role = message.text("role").unwrap_or_default();
        ensure(ROLES.contains(&&*role), format!("message {nth} has the role {role:?}"))?;
        let content = message.non_null("content").map(Json::kind);
        let may_be_silent = content.is_none() && message.list("tool_calls").next().is_some();
        let has_content = matches!(content, Some(Kind::String | Kind::Array)) || may_be_silent;
        ensure(has_content, format!("a message has no content: {}", compact(message)))?;
        for part in message.list("content") {
            let part_type = part.text("type").unwrap_or_default();
            ensure(
                PART_TYPES.contains(&&*part_type),
                format!("a message has a part of type {part_type:?}"),
            )?;
        }
        if role == "tool" {
            let place =
                unanswered.iter().position(|id| message.text("tool_call_id").as_ref() == Some(id));
            unanswered.remove(place.ok_or(format!("tool message {nth} answers no open call"))?);
            continue;
        }
        ensure(
            unanswered.is_empty(),
            format!("message {nth} comes before the results of {unanswered:?}"),
        )?;
        for call in message.list("tool_calls") {
            let is_text = |pointer| call.pointer(pointer).and_then(Json::as_str).is_some();
            let is_whole = ["/id", "/type", "/function/name", "/function/arguments"].map(is_text);
            let fault =
                format!("a call's id, type, name or arguments is no string: {}", compact(call));
            ensure(!is_whole.contains(&false), fault)?;
            unanswered.extend(call.text("id"));
        }
    }
    ensure(unanswered.is_empty(), format!("no tool message answers {unanswered:?}"))?;
    request.list("tools").try_for_each(|tool| {
        let is_function = tool.is_type("function") && tool.pointer("/function/name").is_some();
        ensure(is_function, format!("a tool is no named function: {}", compact(tool)))
    })
}

fn text_of(message: Json<'_>) -> String {
    message.get("content").map(texts_of).unwrap_or_default().concat()
}

/// A string, or the texts of a list of blocks or parts.
fn texts_of(content: Json<'_>) -> Vec<String> {
    let parts = content.items().filter_map(|part| part.text("text"));
    content.as_str().into_iter().chain(parts).map(Into::into).collect()
}
