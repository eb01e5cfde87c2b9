//! The mark that an event has been queued. It is one small item, however many routes the event has.

use std::collections::HashMap;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use platform::Error;
use serde::{Deserialize, Serialize};

use crate::table::{ITEMS_A_WRITE, Key, from_item, milliseconds};
use crate::{DEFAULT_ROUTE, Inbox, Metadata, Read};

pub(crate) const QUEUED: &str = "queued";

/// Which routes an event was sent to, the first time or in one replay.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    /// When it was sent.
    #[serde(with = "milliseconds")]
    pub at: Timestamp,
    /// The routes that have it, in their queue or among their dead letters.
    #[serde(default = "only_the_default", skip_serializing_if = "is_only_the_default")]
    pub routes: Vec<String>,
    /// The routes that it could not be sent to, and that may want it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<String>,
}

impl Mark {
    /// What it says about all routes but these.
    pub fn without(mut self, routes: &[String]) -> Self {
        self.routes.retain(|route| !routes.contains(route));
        self.owed.retain(|route| !routes.contains(route));
        self
    }
}

#[derive(Serialize)]
struct MarkItem<'a> {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    mark: &'a Mark,
}

fn only_the_default() -> Vec<String> {
    vec![DEFAULT_ROUTE.to_owned()]
}

fn is_only_the_default(routes: &[String]) -> bool {
    routes == [DEFAULT_ROUTE]
}

impl Inbox {
    pub(crate) async fn save_marks(&self, marks: &[(&Metadata, Mark)]) -> Result<(), Error> {
        // A stream can repeat a record, and DynamoDB refuses a batch that names a key twice.
        let key = |event: &Metadata| Key::new(&event.endpoint, &event.id, QUEUED).in_replay(event.replay_id.as_deref());
        let by_key: HashMap<_, _> = marks.iter().map(|(event, mark)| (key(event), mark)).collect();
        let items: Vec<_> = by_key.into_iter().map(|(key, mark)| self.item(&MarkItem { key, mark })).collect();
        try_join_all(items.chunks(ITEMS_A_WRITE).map(|some| self.put_many(some.to_vec()))).await.map(drop)
    }

    /// The marks of those of `ids` that have been queued: for the first time, or else in the replay that is named.
    pub async fn marks(
        &self,
        endpoint: &str,
        ids: &[&str],
        replay_id: Option<&str>,
        read: Read,
    ) -> Result<HashMap<String, Mark>, Error> {
        let keys = ids.iter().map(|id| Key::new(endpoint, id, QUEUED).in_replay(replay_id));
        let items = self.get_many(keys, read).await?;
        items.into_iter().map(|(key, item)| Ok((key.id().to_owned(), from_item(item)?))).collect()
    }
}
