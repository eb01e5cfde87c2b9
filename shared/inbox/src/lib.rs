//! Everything that is kept: the table, the bodies in S3, the queues and the secrets. docs/formats.md has the layout.

mod aws;
pub mod batch;
mod bodies;
pub mod env;
mod error;
mod forward;
pub mod http;
mod index;
mod item;
pub mod log;
mod message;
mod pending;
mod queue;
mod rejected;
mod secrets;
mod spill;
mod store;
pub mod table;

use std::sync::Arc;
use std::time::Duration;

pub use aws::Aws;
pub use error::Error;
pub use index::{Listed, Page, SHARDS};
pub use item::Stored;
pub use message::{Body, Message, S3Object};
pub use pending::Pending;
pub use queue::Queues;
pub use rejected::Rejected;
pub use secrets::SecretStore;
pub use store::Outcome;

/// The format version of items and messages.
pub const VERSION: u32 = 1;

/// One stack's table and bucket.
#[derive(Clone)]
pub struct Inbox {
    pub aws: Arc<Aws>,
    pub table: String,
    pub bucket: String,
    pub retention: Duration,
}

impl Inbox {
    /// `attempt` limits each try of a call to DynamoDB, SQS or SSM.
    pub fn from_env(attempt: Duration) -> Result<Self, Error> {
        Ok(Self {
            table: env::required("WEBHOOK_TABLE")?,
            bucket: env::required("WEBHOOK_BUCKET")?,
            retention: Duration::from_hours(24) * env::optional("WEBHOOK_RETENTION_DAYS")?.unwrap_or(35),
            aws: Arc::new(Aws::from_env(attempt)?),
        })
    }

    /// For a function that no sender is waiting on.
    pub fn in_background() -> Result<Self, Error> {
        Self::from_env(Duration::from_secs(2))
    }

    /// The `expires_at` of an item written now.
    pub fn expiry(&self) -> i64 {
        (jiff::Timestamp::now() + self.retention).as_second()
    }
}

/// 128 random bits in hex.
pub fn random_id() -> String {
    hex::encode(random::<16>())
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

/// Waits before try number `attempt + 1` of something that was throttled or met a conflict.
pub async fn pause(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(5..=20 << attempt.min(5)))).await;
}
