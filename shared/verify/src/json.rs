//! Reads single values out of a JSON body without building a tree or changing a byte.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A JSON value as it was written. In text that is not JSON, nothing is ever found.
#[derive(Clone, Debug)]
pub struct Json<'a> {
    raw: &'a str,
    /// Each object on the way to a value is read once, however many values are asked for.
    members: OnceLock<BTreeMap<String, Self>>,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).unwrap_or_default().into()
    }

    pub fn raw(&self) -> &'a str {
        self.raw
    }

    /// The value at a pointer such as `/data/items/0/id`. The empty pointer is the value itself.
    pub fn at(&self, pointer: &str) -> Option<Self> {
        let Some((step, rest)) = first_step(pointer) else { return Some(self.raw.into()) };
        if self.raw.trim_start().starts_with('[') {
            return self.each("").nth(step.parse().ok()?)?.at(rest);
        }
        let members = self.members.get_or_init(|| serde_json::from_str(self.raw).unwrap_or_default());
        members.get(step.as_ref())?.at(rest)
    }

    /// The string at `pointer`, or a number or boolean as it was written.
    pub fn text(&self, pointer: &str) -> Option<String> {
        let raw = self.at(pointer)?.raw;
        match raw.bytes().next()? {
            b'"' => serde_json::from_str(raw).ok(),
            b'{' | b'[' | b'n' => None,
            _ => Some(raw.to_owned()),
        }
    }

    /// The items of the array at `pointer`.
    pub fn items(&self, pointer: &str) -> Vec<Self> {
        self.each(pointer).collect()
    }

    /// Holds only a slice for each item until its turn: a body that nobody has verified yet may have millions.
    pub(crate) fn each(&self, pointer: &str) -> impl Iterator<Item = Self> {
        let items = self.at(pointer).and_then(|array| serde_json::from_str::<Vec<&RawValue>>(array.raw).ok());
        items.into_iter().flatten().map(|item| item.get().into())
    }

    /// The items of a batch that is a bare array. A lone object, such as an exported event, is a batch of one.
    pub fn batch(&self) -> Vec<Self> {
        if self.raw.trim_start().starts_with('{') { vec![self.clone()] } else { self.items("") }
    }

    /// This value's text with each of these arrays emptied: an envelope for [`Json::holding`] to fill.
    pub fn emptied(&self, arrays: &[&str]) -> String {
        let found = arrays.iter().filter_map(|array| self.at(array)).filter(|value| value.raw.starts_with('['));
        let mut spans: Vec<_> = found.map(|array| self.span(&array)).collect();
        spans.sort_by_key(|span| span.start);
        let (mut text, mut copied) = (String::new(), 0);
        for span in spans {
            // One that is inside the last is gone already.
            text.extend(self.raw.get(copied..span.start).into_iter().flat_map(|before| [before, "[]"]));
            copied = copied.max(span.end);
        }
        text + &self.raw[copied..]
    }

    /// This value's text with `item` as the only item of `array`.
    pub fn holding(&self, array: &str, item: &str) -> String {
        self.replace(array, &format!("[{item}]")).unwrap_or_else(|| item.to_owned())
    }

    /// An id made of the texts at `pointers`, or `None` if the first is missing. Different parts give different ids.
    pub fn composite(&self, pointers: &[&str]) -> Option<String> {
        self.text(pointers.first()?).filter(|first| !first.is_empty())?;
        let part = |pointer: &&str| self.text(pointer).unwrap_or_default().replace('%', "%25").replace(':', "%3A");
        Some(pointers.iter().map(part).collect::<Vec<_>>().join(":").trim_end_matches(':').to_owned())
    }

    /// This value's text with the value at `pointer` replaced by the JSON `with`.
    pub fn replace(&self, pointer: &str, with: &str) -> Option<String> {
        let old = self.span(&self.at(pointer)?);
        Some([&self.raw[..old.start], with, &self.raw[old.end..]].concat())
    }

    /// Where a value that was found in this one lies.
    fn span(&self, part: &Self) -> Range<usize> {
        let start = part.raw.as_ptr().addr() - self.raw.as_ptr().addr();
        start..start + part.raw.len()
    }
}

/// A pointer's first step, unescaped, and the pointer that remains.
fn first_step(pointer: &str) -> Option<(Cow<'_, str>, &str)> {
    let (_, steps) = pointer.split_once('/')?;
    let (step, rest) = steps.split_at(steps.find('/').unwrap_or(steps.len()));
    Some((if step.contains('~') { step.replace("~1", "/").replace("~0", "~").into() } else { step.into() }, rest))
}

impl<'a> Deserialize<'a> for Json<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|value| value.get().into())
    }
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(raw: &'a str) -> Self {
        Self { raw, members: OnceLock::new() }
    }
}
