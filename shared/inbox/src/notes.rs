//! What the relay, the sweeper and hookctl write down about an endpoint.

use std::collections::HashMap;

use jiff::Timestamp;
use platform::Error;
use serde::{Deserialize, Serialize};

use crate::table::{Key, Update, from_item, milliseconds, number};
use crate::{Inbox, Read, SHARDS};

const SECRET_USED: &str = "secret#";

/// For each shard, the time of storing before which every event is queued or recorded as stuck.
pub type SweepPositions = [Timestamp; SHARDS];

#[derive(Serialize, Deserialize)]
struct SweepItem {
    #[serde(flatten)]
    key: Key,
    /// Unix milliseconds.
    positions: [i64; SHARDS],
}

#[derive(Deserialize)]
struct SecretUseItem {
    #[serde(with = "milliseconds")]
    at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct ReplayItem {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    saved: SavedReplay,
}

/// What it takes to resume a replay.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedReplay {
    /// When its first event was stored. "The last two days" would be other events an hour later.
    pub since: Timestamp,
    /// When its last was.
    pub until: Timestamp,
    /// The rest of its filter, as hookctl wrote it. Release 0.1.0 saved none.
    pub filter: Option<String>,
}

fn sweep_key(endpoint: &str, pass: &str) -> Key {
    Key::of_endpoint(endpoint, format!("sweep#{pass}"))
}

fn secret_key(endpoint: &str, fingerprint: &str) -> Key {
    Key::of_endpoint(endpoint, format!("{SECRET_USED}{fingerprint}"))
}

fn replay_key(endpoint: &str, replay_id: &str) -> Key {
    Key::of_endpoint(endpoint, "replay").in_replay(Some(replay_id))
}

impl Inbox {
    /// Where the sweeper's pass of this name stopped. One that has never run is at the start of 1970.
    pub async fn sweep_positions(&self, endpoint: &str, pass: &str) -> Result<SweepPositions, Error> {
        let saved: Option<SweepItem> = self.get(sweep_key(endpoint, pass)).await?;
        let positions = saved.map_or([0; SHARDS], |saved| saved.positions);
        Ok(positions.map(|position| Timestamp::from_millisecond(position).unwrap_or_default()))
    }

    /// Saves those for the pass's next run.
    pub async fn save_sweep_positions(&self, endpoint: &str, pass: &str, at: SweepPositions) -> Result<(), Error> {
        let positions = at.map(Timestamp::as_millisecond);
        self.put(self.item(&SweepItem { key: sweep_key(endpoint, pass), positions })).await
    }

    /// Records that a secret signed a new event, unless a later use is recorded.
    pub async fn note_secret_use(&self, endpoint: &str, fingerprint: &str, at: Timestamp) -> Result<(), Error> {
        let change = Update {
            set: "#at = :at",
            only_if: Some("attribute_not_exists(#at) OR #at < :at"),
            values: vec![(":at", number(at.as_millisecond()))],
        };
        self.update(&secret_key(endpoint, fingerprint), change).await.map(drop)
    }

    /// When each of these secrets last signed a new event, by fingerprint. One that never did is left out.
    pub async fn secret_uses(
        &self,
        endpoint: &str,
        fingerprints: &[String],
    ) -> Result<HashMap<String, Timestamp>, Error> {
        let keys = fingerprints.iter().map(|fingerprint| secret_key(endpoint, fingerprint));
        let mut uses = HashMap::new();
        for (key, item) in self.get_many(keys, Read::Consistent).await? {
            uses.insert(key.sk.trim_start_matches(SECRET_USED).to_owned(), from_item::<SecretUseItem>(item)?.at);
        }
        Ok(uses)
    }

    /// Saves what a replay covers.
    pub async fn save_replay(&self, endpoint: &str, replay_id: &str, saved: SavedReplay) -> Result<(), Error> {
        self.put(self.item(&ReplayItem { key: replay_key(endpoint, replay_id), saved })).await
    }

    /// What was saved for a replay, if there was one with this id.
    pub async fn saved_replay(&self, endpoint: &str, replay_id: &str) -> Result<Option<SavedReplay>, Error> {
        self.get(replay_key(endpoint, replay_id)).await
    }
}
