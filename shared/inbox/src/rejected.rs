//! Refused requests, kept for diagnosis and recovery. They have no index entry and are not `event` items, so neither
//! the relay nor the sweeper can see them.

use std::time::Duration;

use jiff::Timestamp;
use platform::{Error, random_id};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use verify::Request;

use crate::Inbox;
use crate::bodies::{compress, decompress};
use crate::message::{MAX_INLINE_BYTES, MAX_MESSAGE_BYTES};
use crate::table::{Item, Key, Update, Write, from_item, milliseconds, number};

const PREFIX: &str = "rejected#";
const GAP_PREFIX: &str = "gap#";
const KEPT_FOR: Duration = Duration::from_hours(72);
const MAX_PACKED_BYTES: usize = 128 << 10;
const MAX_ORDINARY_PACKED_BYTES: usize = 16 << 10;
/// Budgets begin afresh this often.
const PERIOD_SECS: i64 = 6 * 3600;

/// Anyone can post to an endpoint, so what it keeps is limited across all its instances. Large requests have a budget
/// of their own, so that a few of them cannot crowd out the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Counts the periods since 1970.
    period: i64,
    is_for_large: bool,
}

impl Budget {
    /// In DynamoDB's write units. An ordinary request takes at most 18, so a period has room for over 1,000.
    fn write_units(self) -> usize {
        if self.is_for_large { 12_000 } else { 20_000 }
    }

    /// Whether the two are of the same period.
    pub fn is_alongside(self, other: Self) -> bool {
        self.period == other.period
    }

    fn key(self, endpoint: &str) -> Key {
        let size = if self.is_for_large { "large" } else { "ordinary" };
        Key::of_endpoint(endpoint, format!("budget#{}#{size}", self.period))
    }
}

/// A refused request.
#[derive(Default, Serialize, Deserialize)]
pub struct Rejected {
    #[serde(flatten)]
    key: Key,
    /// When it arrived.
    pub received_at: Timestamp,
    /// Why it was refused.
    pub cause: String,
    /// The size of its body.
    pub body_bytes: usize,
    /// False if the body was too large to keep.
    pub complete: bool,
    request_zlib: ByteBuf,
    expires_at: i64,
}

/// Refused requests that could not be kept.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Gap {
    /// There were at least so many.
    pub missed: usize,
    /// When the first of them was counted.
    #[serde(with = "milliseconds")]
    pub since: Timestamp,
    /// When the last was.
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
}

impl Rejected {
    /// `request` must hold no credentials.
    pub fn new(endpoint: &str, mut request: Request, cause: String, received_at: Timestamp) -> Self {
        let body_bytes = request.body.len();
        let whole = pack(&request);
        request.body.clear();
        Self {
            key: Key::of_endpoint(endpoint, format!("{PREFIX}{}-{}", received_at.as_millisecond(), &random_id()[..6])),
            received_at,
            cause,
            body_bytes,
            complete: whole.is_some(),
            request_zlib: whole.unwrap_or_else(|| compress(&request.to_file())).into(),
            expires_at: (received_at + KEPT_FOR).as_second(),
        }
    }

    /// A damaged item is listed like any other, and fails only when its request is asked for.
    fn from_item(item: Item) -> Self {
        let key = Key::of(&item);
        from_item(item).unwrap_or_else(|error| Self {
            key,
            cause: error.to_string(),
            complete: true,
            ..Self::default()
        })
    }

    /// Its name in lists and logs.
    pub fn id(&self) -> &str {
        self.key.sk.trim_start_matches(PREFIX)
    }

    /// What was kept of the request.
    pub fn request(&self) -> Result<Request, Error> {
        let file = decompress(&self.request_zlib, MAX_MESSAGE_BYTES)?;
        Request::parse(&file).map_err(|cause| Error::unreadable("rejected request", cause))
    }

    /// The budget that keeping it is charged to.
    pub fn budget(&self) -> Budget {
        Budget { period: period(self.received_at), is_for_large: self.request_zlib.len() > MAX_ORDINARY_PACKED_BYTES }
    }
}

/// `None` if the request is too large to keep whole.
fn pack(request: &Request) -> Option<Vec<u8>> {
    if request.body.len() > MAX_INLINE_BYTES {
        return None;
    }
    Some(compress(&request.to_file())).filter(|packed| packed.len() <= MAX_PACKED_BYTES)
}

fn period(time: Timestamp) -> i64 {
    time.as_second() / PERIOD_SECS
}

impl Inbox {
    /// Keeps the request, unless its budget is spent: then the answer is false.
    pub async fn keep_rejected(&self, rejected: &Rejected) -> Result<bool, Error> {
        let budget = rejected.budget();
        // A unit for each KB of the item, whose other fields take about 400 bytes, and one for this update.
        let charge = (rejected.request_zlib.len() + 400).div_ceil(1024) + 1;
        let room = budget.write_units() - charge;
        let spend = Update {
            set: "spent = if_not_exists(spent, :zero) + :charge",
            only_if: Some("attribute_not_exists(spent) OR spent <= :room"),
            values: vec![(":zero", number(0)), (":charge", number(charge)), (":room", number(room))],
        };
        if let Write::Refused(_) = self.update(&budget.key(rejected.key.endpoint()), spend).await? {
            return Ok(false);
        }
        self.put(self.item(rejected)).await?;
        Ok(true)
    }

    /// Up to `limit` requests kept since `since`, newest first.
    pub async fn rejected(&self, endpoint: &str, since: Timestamp, limit: usize) -> Result<Vec<Rejected>, Error> {
        let since = since.max(Timestamp::now() - KEPT_FOR).as_millisecond().to_string();
        let items = self.get_prefixed(&Key::of_endpoint(endpoint, PREFIX), &since, limit).await?;
        Ok(items.into_iter().map(Rejected::from_item).collect())
    }

    /// All of them, with those that have expired and that DynamoDB has yet to delete.
    pub async fn rejected_and_lingering(&self, endpoint: &str) -> Result<Vec<Rejected>, Error> {
        let items = self.get_prefixed(&Key::of_endpoint(endpoint, PREFIX), "", usize::MAX).await?;
        Ok(items.into_iter().map(Rejected::from_item).collect())
    }

    /// The kept request with this id.
    pub async fn rejected_by_id(&self, endpoint: &str, id: &str) -> Result<Option<Rejected>, Error> {
        self.get(Key::of_endpoint(endpoint, format!("{PREFIX}{id}"))).await
    }

    /// Deletes a kept request, once its events are stored or are to be erased.
    pub async fn forget_rejected(&self, rejected: &Rejected) -> Result<(), Error> {
        self.delete(&rejected.key).await
    }

    /// Counts `missed` more requests that were refused and could not be kept.
    pub async fn count_not_kept(&self, endpoint: &str, missed: usize, now: Timestamp) -> Result<(), Error> {
        let change = Update {
            set: "missed = if_not_exists(missed, :zero) + :missed, #since = if_not_exists(#since, :at), #at = :at",
            only_if: None,
            values: vec![(":zero", number(0)), (":missed", number(missed)), (":at", number(now.as_millisecond()))],
        };
        self.update(&Key::of_endpoint(endpoint, format!("{GAP_PREFIX}{}", period(now))), change).await.map(drop)
    }

    /// All those counts since `since` as one, if there are any.
    pub async fn gap(&self, endpoint: &str, since: Timestamp) -> Result<Option<Gap>, Error> {
        let since = since.max(Timestamp::now() - KEPT_FOR);
        let prefix = Key::of_endpoint(endpoint, GAP_PREFIX);
        let items = self.get_prefixed(&prefix, &period(since).to_string(), usize::MAX).await?;
        let gaps: Vec<Gap> = items.into_iter().map(from_item).collect::<Result<_, _>>()?;
        Ok(gaps.into_iter().filter(|gap| gap.at >= since).reduce(|one, other| Gap {
            missed: one.missed + other.missed,
            since: one.since.min(other.since),
            at: one.at.max(other.at),
        }))
    }
}
