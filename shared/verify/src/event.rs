//! What a provider says about an event in a verified request.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::Unit;
use crate::algorithm::sha256;

/// How a retry of the event is recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// By the provider's event id.
    Id(String),
    /// By the same body, type and signed URL, arriving within the provider's retry period.
    Content,
    /// Likewise, but by this digest in place of the body's.
    Digest([u8; 32]),
    /// Never: the sender repeats bodies for different events and gives no id.
    Unique,
}

#[derive(Clone)]
pub struct Event<'a> {
    pub identity: Identity,
    pub kind: Option<String>,
    /// What the event is about, for handlers that want only its newest event.
    pub subject: Option<String>,
    pub occurred_at: Option<Timestamp>,
    /// This event's share of a batch. `None` is the whole body.
    pub body: Option<Cow<'a, [u8]>>,
}

impl<'a> Event<'a> {
    /// An event with this id. Without one it is still kept, and known by its content.
    pub fn new(id: Option<impl Into<String>>) -> Self {
        Self { identity: present(id).map_or(Identity::Content, Identity::Id), ..Self::by_content() }
    }

    pub fn by_content() -> Self {
        Self { identity: Identity::Content, kind: None, subject: None, occurred_at: None, body: None }
    }

    /// An event with no id whose retry may have other bytes, or whose body alone does not tell it from another.
    pub fn known_by(parts: &[&[u8]]) -> Self {
        let digests: Vec<_> = parts.iter().map(|&part| sha256(&[part.into()]).to_vec().into()).collect();
        Self { identity: Identity::Digest(sha256(&digests)), ..Self::by_content() }
    }

    pub fn never_a_duplicate() -> Self {
        Self { identity: Identity::Unique, ..Self::by_content() }
    }

    pub fn kind(self, kind: Option<impl Into<String>>) -> Self {
        Self { kind: present(kind), ..self }
    }

    /// A type in two parts, such as `issues.opened`.
    pub fn kind_and_action(self, kind: Option<impl Into<String>>, action: Option<impl Into<String>>) -> Self {
        let parts: Vec<_> = [present(kind), present(action)].into_iter().flatten().collect();
        self.kind(Some(parts.join(".")))
    }

    pub fn subject(self, subject: Option<impl Into<String>>) -> Self {
        Self { subject: present(subject), ..self }
    }

    /// When it happened, if `text` is a time in `unit` and no earlier call found one.
    pub fn occurred(self, text: Option<impl AsRef<str>>, unit: Unit) -> Self {
        Self { occurred_at: self.occurred_at.or_else(|| unit.parse(text?.as_ref())), ..self }
    }

    pub fn body(self, body: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }
}

/// A blank id would merge every event that lacks one.
fn present(text: Option<impl Into<String>>) -> Option<String> {
    text.map(Into::into).filter(|text| !text.trim().is_empty())
}
