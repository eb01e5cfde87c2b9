//! Erases an event: all that the table and the bucket hold of its content. A tombstone stays, so a resend is a duplicate.

use std::collections::{BTreeSet, HashSet};

use aws_sdk_dynamodb::primitives::Blob;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use platform::{Error, random_id};
use serde::Serialize;

use crate::bodies::folder;
use crate::item::EVENT;
use crate::mark::QUEUED;
use crate::spill::{BATCH_NAME, open_batch};
use crate::table::{AttributeValue, Item, Key, text, text_in};
use crate::{
    Claim, Delivery, Inbox, Mark, Order, Outcome, Page, QUEUE_RETENTION, Read, SHARDS, State, route_id, subject,
    variants,
};

/// Marks an erasure that has begun and not ended. Its event may no longer match the search that found it.
const ERASING: &str = "erasing#";
/// What a tombstone keeps of its event.
const KEPT: [&str; 10] =
    ["pk", "sk", "version", "shard", "stored_at", "expires_at", "provider", "secret", "type", "received_at"];

#[derive(Serialize)]
struct ClaimItem {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    claim: Claim,
}

impl Inbox {
    /// The ids of the events whose erasure was interrupted.
    pub async fn unfinished_erasures(&self, endpoint: &str) -> Result<Vec<String>, Error> {
        let items = self.get_prefixed(&Key::of_endpoint(endpoint, ERASING), "", usize::MAX).await?;
        Ok(items.iter().filter_map(|item| Some(text_in(item, "sk")?.strip_prefix(ERASING)?.to_owned())).collect())
    }

    /// Erases an event and its variants. `routes` are those that its endpoint has now. Doing it twice does no harm.
    /// It counts as unfinished until [`Inbox::finish_erasure`].
    pub async fn erase(&self, endpoint: &str, id: &str, routes: &[&str]) -> Result<(), Error> {
        self.put(self.item(&unfinished_key(endpoint, id))).await?;
        let routes = self.erase_deliveries(endpoint, id, routes).await?;
        // An item goes only after what it points at, which a second run could otherwise not find.
        for event in self.get_many([Key::new(endpoint, id, EVENT)], Read::Consistent).await?.into_values() {
            self.delete_what_it_names(endpoint, &event, &routes).await?;
            self.put(tombstone(event)).await?;
        }
        // After the tombstone, since no variant is added from then on.
        for variant in self.variant_items(endpoint, id).await? {
            self.delete_what_it_names(endpoint, &variant, &routes).await?;
            self.delete(&Key::of(&variant)).await?;
        }
        Ok(())
    }

    /// Call it only while none of the endpoint's events is spilled. It deletes bodies that no item points at, and a
    /// spill message may point at one.
    pub async fn finish_erasure(&self, endpoint: &str, id: &str) -> Result<(), Error> {
        self.delete_resent_bodies(endpoint, id).await?;
        self.delete(&unfinished_key(endpoint, id)).await
    }

    /// Replaces the claim of every delivery, with its errors and replies, by one that makes a consumer drop the
    /// message. Gives every route that the event may have been on.
    async fn erase_deliveries(&self, endpoint: &str, id: &str, routes: &[&str]) -> Result<BTreeSet<String>, Error> {
        let marks = self.with_replay_ids::<Mark>(&Key::new(endpoint, id, QUEUED)).await?;
        let mut routes: BTreeSet<_> = routes.iter().map(ToString::to_string).collect();
        routes.extend(marks.iter().flat_map(|(_, mark)| mark.routes.clone()));
        let on_each_route = routes.iter().map(async |route| {
            let mut replay_ids = HashSet::from([None]);
            replay_ids.extend(marks.iter().map(|(replay_id, _)| replay_id.clone()));
            replay_ids.extend(self.claims_on(endpoint, route, id).await?.into_iter().map(|(replay_id, _)| replay_id));
            for replay_id in replay_ids {
                let key = Delivery::first(endpoint, route, id).key.in_replay(replay_id.as_deref());
                let claim =
                    Claim { state: State::Erased, at: Timestamp::now(), token: random_id(), ..Claim::default() };
                self.put(self.item(&ClaimItem { key, claim })).await?;
            }
            Ok::<_, Error>(())
        });
        try_join_all(on_each_route).await?;
        Ok(routes)
    }

    /// Deletes the body in S3 of an event or a variant, and its subject's item, whose key holds the subject.
    async fn delete_what_it_names(&self, endpoint: &str, item: &Item, routes: &BTreeSet<String>) -> Result<(), Error> {
        if let Some(key) = body_key(item).filter(|key| key.starts_with(&format!("{endpoint}/"))) {
            self.delete_object(key).await?;
        }
        if let Some(name) = text_in(item, "subject") {
            for route in routes {
                self.delete(&subject::key(&route_id(endpoint, route), name)).await?;
            }
        }
        Ok(())
    }

    async fn variant_items(&self, endpoint: &str, id: &str) -> Result<Vec<Item>, Error> {
        self.get_prefixed(&Key::new(endpoint, id, variants::PREFIX), "", usize::MAX).await
    }

    /// A large resend with other bytes leaves a body in S3 that no item points at.
    ///
    /// Its folder is that of the sender's id, which events of other types can share, as `<id>~<type>`. Theirs stay.
    async fn delete_resent_bodies(&self, endpoint: &str, id: &str) -> Result<(), Error> {
        let senders_ids = id.match_indices('~').map(|(end, _)| &id[..end]).chain([id]);
        for senders_id in senders_ids.filter(|&name| name != BATCH_NAME) {
            let mut objects = self.objects(&folder(endpoint, senders_id)).await?;
            if objects.is_empty() {
                continue;
            }
            for other in self.ids_sharing(endpoint, senders_id).await? {
                let mut items = self.variant_items(endpoint, &other).await?;
                items.extend(self.get_many([Key::new(endpoint, &other, EVENT)], Read::Consistent).await?.into_values());
                objects.retain(|(key, _)| !items.iter().any(|item| body_key(item) == Some(key)));
            }
            for (key, _) in objects {
                self.delete_object(&key).await?;
            }
        }
        Ok(())
    }

    /// This reads the endpoint's whole index, but few erasures need it.
    async fn ids_sharing(&self, endpoint: &str, senders_id: &str) -> Result<Vec<String>, Error> {
        let (mut ids, start) = (vec![senders_id.to_owned()], format!("{senders_id}~"));
        // A long id is hashed, so any such one may share it.
        let may_share = |id: &&str| id.starts_with(&start) || id.starts_with(crate::pending::HASHED);
        for shard in 0..SHARDS {
            let mut page = Page::of_events(endpoint, shard, Timestamp::MIN..=Timestamp::MAX, Order::OldestFirst);
            while !page.is_finished() {
                let entries = self.list(&mut page, usize::MAX).await?;
                ids.extend(entries.iter().map(|entry| entry.id()).filter(may_share).map(String::from));
            }
        }
        Ok(ids)
    }

    /// Empties the spilled batches that are left in S3, and says how many of their events the table lacked.
    ///
    /// The relay empties a batch once it is stored, but a receiver that gave up on one leaves it, and so did release
    /// 0.1.0. A batch may also still be waiting for the relay, so its events are stored first.
    pub async fn empty_spilled_batches(&self, endpoint: &str) -> Result<usize, Error> {
        let mut kept = Vec::new();
        for (key, written_at) in self.objects(&folder(endpoint, BATCH_NAME)).await? {
            // No spill message can still point at an older one.
            if written_at + QUEUE_RETENTION > Timestamp::now() {
                let array = self.get_object(&self.bucket, &key).await?;
                if !array.is_empty() {
                    self.store_spilled(&open_batch(endpoint, &array)?, &mut kept).await?;
                }
            }
            self.empty_object(&key).await?;
        }
        Ok(kept.iter().filter(|one| one.outcome != Outcome::Duplicate).count())
    }
}

fn unfinished_key(endpoint: &str, id: &str) -> Key {
    Key::of_endpoint(endpoint, format!("{ERASING}{id}"))
}

fn body_key(item: &Item) -> Option<&str> {
    text_in(item.get("body_s3")?.as_m().ok()?, "key")
}

/// It is a valid event with nothing in it, so that every release can read it.
fn tombstone(mut event: Item) -> Item {
    let erased_at = event.remove("erased_at").unwrap_or_else(|| text(Timestamp::now().to_string()));
    event.retain(|name, _| KEPT.contains(&name.as_str()));
    event.insert("headers".into(), AttributeValue::M(Item::new()));
    event.insert("body".into(), AttributeValue::B(Blob::new([])));
    event.insert("erased_at".into(), erased_at);
    event
}
