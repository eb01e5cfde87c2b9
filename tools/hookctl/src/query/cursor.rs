//! Where one page of a listing ends and the next begins.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Found;

/// A place between two events. It stays right while new events arrive, and can be written as text and read back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub(super) stored_at: Timestamp,
    /// Orders the events of one millisecond. It is a digest, so that the text needs no quotes in a shell or a URL.
    tie_break: String,
}

impl Cursor {
    pub fn after(event: &Found) -> Self {
        Self { stored_at: event.stored_at, tie_break: verify::hashed(format!("{}#{}", event.endpoint, event.id)) }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.stored_at.as_millisecond(), self.tie_break)
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (time, tie_break) = text.split_once('-').filter(|(_, tie_break)| tie_break.len() == 32)?;
            Some(Self { stored_at: Timestamp::from_millisecond(time.parse().ok()?).ok()?, tie_break: tie_break.into() })
        };
        read().context("expected the cursor that the page before gave")
    }
}
