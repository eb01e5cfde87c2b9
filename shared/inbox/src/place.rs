//! Where an event goes when its id is taken. This decides; `store` makes the calls.
//!
//! | The new copy has | It is |
//! |---|---|
//! | The same content | A duplicate |
//! | Other content and another type | Another event, whose id gains its type |
//! | Other content and the same type | A variant, which is kept beside the event and not delivered |

use crate::bodies::sha256;
use crate::item::EVENT;
use crate::pending::bounded;
use crate::table::Key;
use crate::{Body, Pending, Stored, variants};

/// The most variants that one event keeps. Further ones are only counted.
pub const MAX_VARIANTS: u32 = 10;

/// What became of an event that was given to the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is new, and will be delivered.
    Stored,
    /// The table has this content already, as the event or as one of its variants.
    Duplicate,
    /// It is kept beside the event that has its id, and will not be delivered.
    Variant,
    /// It would be a variant, but that event has [`MAX_VARIANTS`] already.
    VariantDropped,
}

/// An outcome, and the id under which the table has the event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    /// What became of the event.
    pub outcome: Outcome,
    /// Not always the one that it came with.
    pub id: String,
}

/// One item that an event could be stored as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    id: String,
    /// `None` is the event itself.
    pub(crate) variant: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Try(Place),
    Stop(Kept),
}

impl Place {
    pub(crate) fn first(pending: &Pending) -> Self {
        Self { id: pending.message.id.clone(), variant: None }
    }

    pub(crate) fn key(&self, endpoint: &str) -> Key {
        match self.variant {
            None => Key::new(endpoint, &self.id, EVENT),
            Some(number) => variants::key(endpoint, &self.id, number),
        }
    }

    /// The outcome if this place was free.
    pub(crate) fn filled(self) -> Kept {
        Kept { outcome: if self.variant.is_some() { Outcome::Variant } else { Outcome::Stored }, id: self.id }
    }

    /// What to do if `holder` is in this place. A holder that cannot be read is `None`, and counts as other content.
    pub(crate) fn taken_by(self, holder: Option<&Stored>, pending: &Pending) -> Next {
        if holder.is_some_and(|holder| has_same_content(holder, pending)) {
            return Next::Stop(Kept { outcome: Outcome::Duplicate, id: self.id });
        }
        let kind = &pending.message.kind;
        // An erased event has no content to compare, and must not come back as a variant.
        if holder.is_some_and(|holder| holder.erased_at.is_some() && holder.message.kind == *kind) {
            return Next::Stop(Kept { outcome: Outcome::Duplicate, id: self.id });
        }
        if self == Self::first(pending) && holder.is_some_and(|holder| holder.message.kind != *kind) {
            // The sender's id names an object, not an event. A retry of this request comes to the same new id.
            let id = bounded(format!("{}~{}", self.id, kind.as_deref().unwrap_or_default()));
            return Next::Try(Self { id, variant: None });
        }
        match self.variant.unwrap_or(0) {
            MAX_VARIANTS => Next::Stop(Kept { outcome: Outcome::VariantDropped, id: self.id }),
            last => Next::Try(Self { id: self.id, variant: Some(last + 1) }),
        }
    }
}

fn has_same_content(holder: &Stored, pending: &Pending) -> bool {
    let (old, new) = (&holder.message, &pending.message);
    if holder.erased_at.is_some()
        || pending.dedupe.signed_headers.iter().any(|name| old.headers.get(name) != new.headers.get(name))
    {
        return false;
    }
    // Most retries are the same byte for byte.
    if old.query == new.query && has_same_bytes(&old.body, &new.body) {
        return true;
    }
    let old_content = pending.content_of(old).or_else(|| holder.content.clone());
    old_content.is_some() && old_content == pending.content()
}

fn has_same_bytes(one: &Body, other: &Body) -> bool {
    let digest = |body: &Body| match body {
        Body::S3(object) => Some(object.sha256.clone()),
        _ => body.inline().map(sha256),
    };
    match (one.inline(), other.inline()) {
        (Some(one), Some(other)) => one == other,
        _ => digest(one) == digest(other),
    }
}

#[cfg(test)]
mod tests;
