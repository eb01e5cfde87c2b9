//! Reads single values out of a JSON body without building a tree or changing a byte.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::value::RawValue;

/// A JSON value as it was written. In text that is not JSON, nothing is ever found.
#[derive(Clone, Debug)]
pub struct Json<'a> {
    raw: &'a str,
    members: OnceLock<BTreeMap<String, &'a RawValue>>,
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
        let mut steps = pointer.split('/').skip(1);
        let Some(first) = steps.next() else { return Some(self.raw.into()) };
        steps.try_fold(self.child(first)?, |value, step| value.child(step))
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

    /// One at a time: a body that nobody has verified yet may hold millions.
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
        arrays.iter().fold(self.raw.to_owned(), |text, array| {
            let json = Json::from(text.as_str());
            let is_array = json.at(array).is_some_and(|value| value.raw.starts_with('['));
            json.replace(array, "[]").filter(|_| is_array).unwrap_or(text)
        })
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
        let old = self.at(pointer)?.raw;
        let start = old.as_ptr().addr() - self.raw.as_ptr().addr();
        Some([&self.raw[..start], with, &self.raw[start + old.len()..]].concat())
    }

    fn child(&self, step: &str) -> Option<Self> {
        if self.raw.trim_start().starts_with('[') {
            let index = step.parse().ok()?;
            return self.each("").nth(index);
        }
        let members = self.members.get_or_init(|| serde_json::from_str(self.raw).unwrap_or_default());
        members.get(&step.replace("~1", "/").replace("~0", "~")).map(|value| value.get().into())
    }
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(raw: &'a str) -> Self {
        Self { raw, members: OnceLock::new() }
    }
}
