//! The operations behind hookctl.
//!
//! Nothing here prints or asks. An operation returns data, and one that takes long reports its [`Progress`]. One that
//! changes many things is planned first, so that its caller can show the count and ask. `src/cli/` is the command line.

pub mod application;
pub mod backfill;
pub mod bulk;
pub mod check;
mod deliver;
pub mod erase;
pub mod events;
pub mod explain;
pub mod follow;
mod functions;
pub mod input;
pub mod lambda_event;
pub mod new;
mod parameter;
pub mod pause;
pub mod query;
pub mod redrive;
pub mod rejected;
pub mod replay;
pub mod secrets;
pub mod send;
pub mod stack;
pub mod stack_file;
pub mod status;

/// One step of a long operation.
#[derive(Debug)]
pub enum Progress<'a> {
    /// A search is about to read the content of up to about so many events.
    WillRead(usize),
    /// A search has looked at so many more events.
    Searched(usize),
    /// A search has ended, and could not look inside so many events. `cause` is that of the first.
    Unchecked { count: usize, cause: &'a str },
    /// Nothing will happen for a while, for this reason.
    Waiting(&'a str),
    /// One thing was done, or needed nothing.
    Done,
    /// One thing could not be, and the operation goes on.
    Failed { what: &'a str, error: &'a anyhow::Error },
}

/// Where a long operation reports its steps.
pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);
