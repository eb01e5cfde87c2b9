//! Refused requests, kept for diagnosis. They have no index entry and are not `event` items, so neither the relay nor
//! the sweeper can see them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use verify::Request;

use crate::bodies::{compress, decompress};
use crate::message::MAX_INLINE_BYTES;
use crate::table::{Key, Updated, from_item, number};
use crate::{Error, Inbox, random_id};

const PREFIX: &str = "rejected#";
const KEPT_FOR: Duration = Duration::from_hours(72);
const MAX_PACKED_BYTES: usize = 128 << 10;
/// An endpoint's budget across all its instances. A request is charged at least the minimum, so at most 1,024 are kept
/// an hour.
const KB_AN_HOUR: usize = 4096;
const MIN_CHARGE_KB: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Rejected {
    #[serde(flatten)]
    key: Key,
    pub received_at: Timestamp,
    pub cause: String,
    pub body_bytes: usize,
    /// False if the body was too large to keep.
    pub complete: bool,
    request_zlib: ByteBuf,
    expires_at: i64,
}

impl Rejected {
    /// `request` must hold no credentials.
    pub fn new(endpoint: &str, mut request: Request, cause: String, received_at: Timestamp) -> Self {
        let body_bytes = request.body.len();
        let whole = (body_bytes <= MAX_INLINE_BYTES).then(|| compress(&request.to_file()));
        let whole = whole.filter(|packed| packed.len() <= MAX_PACKED_BYTES);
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

    pub fn id(&self) -> &str {
        self.key.sk.trim_start_matches(PREFIX)
    }

    pub fn request(&self) -> Result<Request, Error> {
        Request::parse(&decompress(&self.request_zlib)?).map_err(|cause| Error::unreadable("rejected request", cause))
    }
}

impl Inbox {
    /// Keeps the request, unless this hour's budget is spent: then the answer is false.
    pub async fn keep_rejected(&self, rejected: &Rejected) -> Result<bool, Error> {
        let hour = rejected.received_at.as_second() / 3600;
        let budget = Key { pk: rejected.key.pk.clone(), sk: format!("budget#{hour}") };
        let charge = (rejected.request_zlib.len() / 1024 + 2).max(MIN_CHARGE_KB);
        let values =
            [(":zero", number(0)), (":charge", number(charge)), (":room", number(KB_AN_HOUR.saturating_sub(charge)))];
        let spend = "spent_kb = if_not_exists(spent_kb, :zero) + :charge";
        match self.update(&budget, spend, "attribute_not_exists(spent_kb) OR spent_kb <= :room", values).await? {
            Updated::Done => self.put(rejected).await.map(|()| true),
            Updated::Refused(_) => Ok(false),
        }
    }

    /// Up to `limit` requests kept since `since`, newest first.
    pub async fn rejected(&self, endpoint: &str, since: Timestamp, limit: usize) -> Result<Vec<Rejected>, Error> {
        let since = since.max(Timestamp::now() - KEPT_FOR).as_millisecond().to_string();
        self.get_prefixed(&Key::of_endpoint(endpoint, PREFIX), &since, limit).await
    }

    pub async fn rejected_by_id(&self, endpoint: &str, id: &str) -> Result<Option<Rejected>, Error> {
        let key = Key::of_endpoint(endpoint, format!("{PREFIX}{id}"));
        self.get_many(&[key], true).await?.pop().map(from_item).transpose()
    }

    pub async fn forget_rejected(&self, rejected: &Rejected) -> Result<(), Error> {
        self.delete(&rejected.key).await
    }
}
