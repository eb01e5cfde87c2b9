//! Everything that is kept: the table, the bodies in S3 and the queue messages. docs/formats.md has the layout.
//!
//! This is the only code that knows the table. The rest of the project calls the named operations of [`Inbox`].

#![warn(missing_docs, unreachable_pub)]

mod bodies;
mod claim;
mod delivery;
mod enqueue;
mod erase;
mod history;
mod index;
mod item;
mod lease;
mod mark;
mod message;
mod notes;
mod pace;
mod pending;
mod place;
mod queue;
mod rejected;
mod spill;
mod state;
mod store;
mod stream;
mod subject;
mod table;
mod unspill;
mod variants;

use std::sync::Arc;
use std::time::Duration;

pub use claim::{Admission, Applicant, Claim, Ending, Try};
pub use delivery::{DEFAULT_ROUTE, Delivery, Replacement, Saved, route_id, route_in};
pub use enqueue::{Choice, Enqueued, Routed};
pub use history::{OnRoute, Step};
pub use index::{Listed, Order, Page, SHARDS};
pub use item::Stored;
pub use lease::Lease;
pub use mark::Mark;
pub use message::{Body, DeadLetter, Message, Metadata, S3Object};
pub use notes::{SavedReplay, SweepPositions};
pub use pending::Pending;
pub use place::{Kept, MAX_VARIANTS, Outcome};
use platform::{Aws, Error, Urgency, env};
pub use queue::{QUEUE_RETENTION, Queues};
pub use rejected::{Budget, Gap, Rejected};
pub use spill::Packing;
pub use state::{Change, State};
pub use store::Progress;
pub use stream::StreamRecord;
pub use subject::Turn;
pub use table::Read;
pub use variants::Variants;

/// The format version of items and messages.
pub const VERSION: u32 = 1;

/// How long an event is kept, unless the stack says otherwise.
pub const DEFAULT_RETENTION_DAYS: u32 = 35;

/// One stack's table and bucket.
#[derive(Clone)]
pub struct Inbox {
    /// The clients that it calls AWS with.
    pub aws: Arc<Aws>,
    /// How long an item is kept.
    pub retention: Duration,
    table: String,
    bucket: String,
}

impl Inbox {
    /// The inbox with this table and bucket.
    pub fn new(aws: Arc<Aws>, table: String, bucket: String, retention_days: u32) -> Self {
        Self { aws, table, bucket, retention: Duration::from_hours(24) * retention_days }
    }

    /// The inbox that a function's environment names.
    pub fn from_env(urgency: Urgency) -> Result<Self, Error> {
        let (table, bucket) = (env::required("WEBHOOK_TABLE")?, env::required("WEBHOOK_BUCKET")?);
        let retention_days = env::optional("WEBHOOK_RETENTION_DAYS")?.unwrap_or(DEFAULT_RETENTION_DAYS);
        Ok(Self::new(Arc::new(Aws::from_env(urgency)?), table, bucket, retention_days))
    }
}

/// Check this before reading anything else: a later format may fail to parse, and that must not look like damage.
fn check_version(found: u32) -> Result<(), Error> {
    if found > VERSION { Err(Error::Version { found }) } else { Ok(()) }
}
