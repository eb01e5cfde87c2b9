//! What a jq program is given: the queue message, with its body parsed.

use std::collections::BTreeMap;

use inbox::{Body, Metadata};
use jaq_json::Val;
use platform::json;
use serde::Deserialize;
use serde_json::Value;

/// One event, parsed once for all the programs that run on it.
#[derive(Clone)]
pub struct Input {
    pub(crate) value: Val,
    pub(crate) body_bytes: usize,
}

impl Input {
    /// `body` is the event's bytes as they were received. If they are JSON or a form, `.body` is their content.
    pub fn new(event: &Metadata, body: &[u8]) -> Result<Self, String> {
        let body = event.decode(body).map_err(|error| error.to_string())?;
        let content_type = event.headers.get("content-type").map(|value| value.to_ascii_lowercase());
        let is_form = content_type.is_some_and(|value| value.starts_with("application/x-www-form-urlencoded"));
        // JSON comes first, since some senders label it as a form.
        let with_body = match serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body)) {
            Ok(content) => object("body", content),
            Err(_) if is_form => object("body", value_of(&form(&body))),
            Err(_) => value_of(&Body::from(body.to_vec())),
        };
        Ok(Self { value: merged(value_of(event), with_body), body_bytes: body.len() })
    }

    /// The same event as one route sees it.
    pub(crate) fn on_route(&self, route: &str) -> Self {
        Self { value: merged(self.value.clone(), object("route", route.to_owned().into())), ..*self }
    }
}

/// A field that comes more than once becomes an array.
fn form(body: &[u8]) -> Value {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in form_urlencoded::parse(body) {
        fields.entry(name).or_default().push(value);
    }
    let one_or_all = |mut values: Vec<_>| if values.len() == 1 { Value::from(values.remove(0)) } else { values.into() };
    fields.into_iter().map(|(name, values)| (name, one_or_all(values))).collect()
}

fn value_of(value: &impl serde::Serialize) -> Val {
    Val::deserialize(&mut serde_json::Deserializer::from_str(&json::encode(value))).expect("we wrote this JSON")
}

fn object(name: &str, value: Val) -> Val {
    Val::obj([(name.to_owned().into(), value)].into_iter().collect())
}

fn merged(one: Val, other: Val) -> Val {
    (one + other).expect("two objects can be added")
}
