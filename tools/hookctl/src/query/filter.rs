//! What a person asks of events.

use anyhow::{Context, Result, ensure};
use inbox::{Metadata, OnRoute, State};
use jiff::Timestamp;
use memchr::memmem;
use routes::{Input, Program, Types};
use serde_json::Value;

use super::Found;

/// JSON in a string in a form is as deep as real senders go.
const MAX_LAYERS: usize = 3;

/// An event matches if it meets all that is given.
#[derive(Clone, Default)]
pub struct Filter {
    /// Only this route's states count.
    pub route: Option<String>,
    /// Globs, of which one must match. None is any.
    pub types: Vec<String>,
    /// None is any.
    pub states: Vec<State>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub content: Content,
}

/// What can be checked only by reading the event itself.
#[derive(Clone, Default, serde::Serialize)]
pub struct Content {
    pub subject: Option<String>,
    pub contains: Option<String>,
    /// In jq.
    pub program: Option<String>,
}

impl Content {
    pub fn is_empty(&self) -> bool {
        self.subject.is_none() && self.contains.is_none() && self.program.is_none()
    }

    pub(crate) fn needs_body(&self) -> bool {
        self.contains.is_some() || self.program.is_some()
    }
}

impl Filter {
    /// Whether it says nothing about which events, whatever it says about routes.
    pub fn is_empty(&self) -> bool {
        self.takes_all() && self.since.is_none() && self.until.is_none()
    }

    /// Whether `time` is within its period.
    pub(crate) fn covers(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time <= until)
    }

    /// Whether it admits every event of its period.
    pub(super) fn takes_all(&self) -> bool {
        self.types.is_empty() && self.states.is_empty() && self.content.is_empty()
    }

    /// The same, but for a listing: with a route and no states, it leaves out what that route does not want.
    pub fn for_listing(mut self) -> Self {
        if self.route.is_some() && self.states.is_empty() {
            self.states = State::ALL.into_iter().filter(|&state| state != State::Unrouted).collect();
        }
        self
    }

    /// The routes on which the event is in one of the states. It counts as `unrouted` only if it is so on all of them.
    pub(crate) fn routes_of<'a>(&self, event: &'a Found) -> impl Iterator<Item = &'a OnRoute> {
        let counts = |on: &&OnRoute| on.state != State::Unrouted || event.state == Some(State::Unrouted);
        event.routes.iter().filter(counts).filter(|on| self.states.contains(&on.state))
    }
}

/// A filter that has been checked, with its globs and its program compiled.
pub struct Matcher {
    pub filter: Filter,
    types: Option<Types>,
    program: Option<Program>,
}

impl Matcher {
    pub fn new(filter: Filter) -> Result<Self> {
        if let Some((since, until)) = filter.since.zip(filter.until) {
            ensure!(since <= until, "--since ({since:.0}) is later than --until ({until:.0}), so nothing can match");
        }
        // A variable that is not set gives this, and it would match every event.
        ensure!(filter.content.contains.as_ref().is_none_or(|text| !text.trim().is_empty()), "--contains is blank");
        let types = if filter.types.is_empty() { None } else { Some(Types::new(&filter.types).context("in --type")?) };
        let program = filter.content.program.as_deref().map(Program::compile).transpose().context("in --where")?;
        Ok(Self { filter, types, program })
    }

    pub(crate) fn admits_type(&self, event: &Found) -> bool {
        self.types.as_ref().is_none_or(|types| types.admit(event.kind.as_deref()))
    }

    pub(crate) fn admits_subject(&self, event: &Metadata) -> bool {
        self.filter.content.subject.is_none() || self.filter.content.subject == event.subject
    }

    /// The error says why the program could not tell.
    pub(crate) fn admits_body(&self, event: &Metadata, body: &[u8]) -> Result<bool, String> {
        if let Some(text) = &self.filter.content.contains {
            let beside =
                [&event.id].into_iter().chain(event.headers.values()).chain(&event.subject).chain(&event.query);
            let decoded = event.decode(body).unwrap_or(body.into());
            if !beside.map(String::as_bytes).chain([&*decoded]).any(|bytes| holds(bytes, text, MAX_LAYERS)) {
                return Ok(false);
            }
        }
        match &self.program {
            Some(program) => program.accepts(&Input::new(event, body)?),
            None => Ok(true),
        }
    }
}

/// Whether `text` is in `bytes`, as it is or under the escapes of JSON or of a form.
fn holds(bytes: &[u8], text: &str, layers: usize) -> bool {
    if memmem::find(bytes, text.as_bytes()).is_some() {
        return true;
    }
    if layers == 0 || memchr::memchr3(b'\\', b'%', b'+', bytes).is_none() {
        return false;
    }
    match serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)) {
        Ok(value) => in_strings(&value, &|string| holds(string.as_bytes(), text, layers - 1)),
        Err(_) => form_urlencoded::parse(bytes)
            .any(|(name, value)| name.contains(text) || holds(value.as_bytes(), text, layers - 1)),
    }
}

fn in_strings(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(string) => test(string),
        Value::Array(items) => items.iter().any(|item| in_strings(item, test)),
        Value::Object(members) => members.iter().any(|(name, member)| test(name) || in_strings(member, test)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_under_the_escapes_that_senders_use() {
        for (body, text, expected) in [
            (r#"{"name":"Zo\u00eb"}"#, "Zoë", true),
            (r#"{"id":"gid:\/\/shop\/1"}"#, "gid://shop/1", true),
            ("to=ada%40example.com&name=Ada+L", "ada@example.com", true),
            ("to=ada%40example.com&name=Ada+L", "Ada L", true),
            ("payload=%7B%22a%22%3A%22Zo%5Cu00eb%22%7D", "Zoë", true),
            (r#"{"inner":"{\"a\":\"Zo\\u00eb\"}"}"#, "Zoë", true),
            (r#"{"name":"ada"}"#, "Ada", false),
            (r#"{"a":"x\n","b":"y"}"#, "x\ny", false),
        ] {
            assert_eq!(holds(body.as_bytes(), text, MAX_LAYERS), expected, "{body}");
        }
    }
}
