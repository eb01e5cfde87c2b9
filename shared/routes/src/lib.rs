//! An endpoint's routes: which of them want an event, and what the forwarder posts for it.
//!
//! The relay, the sweeper, the forwarder and hookctl use this. Receivers and users' handlers do not, so they hold no jq.

#![warn(missing_docs, unreachable_pub)]

mod choose;
pub mod forward;
mod input;
mod jq;
mod route;
mod store;
mod types;

pub use choose::Sending;
pub use input::Input;
pub use jq::Program;
pub use route::{Mistake, Route, Routes, Settings, SignAs, Text};
pub use store::RouteStore;
pub use types::Types;
