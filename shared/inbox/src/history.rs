//! How far an event got on each route. Its own item is never updated, so this is read from its marks and claims.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use platform::Error;
use serde::{Deserialize, Serialize};

use crate::mark::QUEUED;
use crate::table::{Key, from_item, milliseconds};
use crate::{Change, Claim, Delivery, Inbox, Mark, Metadata, Read, State, Try};

const STUCK: &str = "stuck";

/// Where an event's first delivery on one route stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OnRoute {
    /// The route's name.
    pub route: String,
    /// How far it got.
    pub state: State,
    /// The tries that it has used.
    pub tries: u32,
    /// About when it runs again, if it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_try_at: Option<Timestamp>,
    /// Why it last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

/// One thing that happened to an event.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Step {
    /// When it happened.
    pub at: Timestamp,
    /// The state that it led to.
    pub state: State,
    /// `None` if it concerns every route.
    pub route: Option<String>,
    /// `None` for the event's first delivery.
    pub replay_id: Option<String>,
    /// The tries that the delivery has used since it was queued or redriven.
    pub attempts: Option<u32>,
    /// Why it last failed.
    pub last_error: Option<String>,
    /// Each run of the handler, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
}

#[derive(Serialize, Deserialize)]
struct StuckItem {
    #[serde(flatten)]
    key: Key,
    #[serde(with = "milliseconds")]
    at: Timestamp,
    last_error: Option<String>,
}

/// What has been read about some events of one endpoint.
struct Known<'a> {
    endpoint: &'a str,
    claims: HashMap<Delivery, Claim>,
    marks: HashMap<String, Mark>,
    stuck: HashMap<String, StuckItem>,
}

impl Known<'_> {
    fn claim(&self, id: &str, route: &str) -> Option<&Claim> {
        self.claims.get(&Delivery::first(self.endpoint, route, id))
    }

    /// Whether the relay or the sweeper has yet to deal with the event on this route.
    fn is_owed(&self, id: &str, route: &str) -> bool {
        let is_owed = self.marks.get(id).is_none_or(|mark| mark.owed.iter().any(|owed| owed == route));
        is_owed && self.claim(id, route).is_none()
    }

    /// The routes that the event was sent to, and that are none of `routes`. They have been removed since.
    fn removed_routes(&self, id: &str, routes: &[&str]) -> Vec<&str> {
        let marked = self.marks.get(id).into_iter().flat_map(|mark| &mark.routes);
        marked.map(String::as_str).filter(|route| !routes.contains(route)).collect()
    }

    fn on_route(&self, id: &str, route: &str) -> OnRoute {
        let claim = self.claim(id, route).cloned().unwrap_or_else(|| self.before_any_claim(id, route));
        let Claim { state, tries_used, next_try_at, last_error, .. } = claim;
        OnRoute { route: route.to_owned(), state, tries: tries_used, next_try_at, last_error }
    }

    fn before_any_claim(&self, id: &str, route: &str) -> Claim {
        let is_sent = self.marks.get(id).is_some_and(|mark| mark.routes.iter().any(|sent| sent == route));
        let (change, last_error) = match self.stuck.get(id) {
            _ if is_sent => (Change::Sent, None),
            _ if !self.is_owed(id, route) => (Change::NotWanted, None),
            Some(stuck) => (Change::Unsendable, stuck.last_error.clone()),
            None => return Claim::default(),
        };
        Claim { state: State::Stored.after(change).unwrap_or_default(), last_error, ..Claim::default() }
    }
}

impl Inbox {
    /// Records why an event can never be queued.
    pub async fn mark_stuck(&self, endpoint: &str, id: &str, cause: &Error) -> Result<(), Error> {
        let key = Key::new(endpoint, id, STUCK);
        self.put(self.item(&StuckItem { key, at: Timestamp::now(), last_error: Some(cause.to_string()) })).await
    }

    /// Where each event stands on each of `routes`, and on any removed route that it was sent to. The answer is in the
    /// order of `ids`.
    pub async fn states(&self, endpoint: &str, routes: &[&str], ids: &[&str]) -> Result<Vec<Vec<OnRoute>>, Error> {
        let mut known = Known { endpoint, claims: HashMap::new(), marks: HashMap::new(), stuck: HashMap::new() };
        let deliveries = |id: &str, routes: &[&str]| -> Vec<_> {
            routes.iter().map(|route| Delivery::first(endpoint, route, id)).collect()
        };
        known.claims = self.claims(ids.iter().flat_map(|id| deliveries(id, routes)).collect()).await?;

        // Most events are done, so most need no further read.
        let owed = |known: &Known| -> Vec<_> {
            let is_open = |id: &&str| routes.is_empty() || routes.iter().any(|route| known.is_owed(id, route));
            ids.iter().copied().filter(is_open).collect()
        };
        known.marks = self.marks(endpoint, &owed(&known), None, Read::Consistent).await?;
        let removed = ids.iter().flat_map(|id| deliveries(id, &known.removed_routes(id, routes))).collect();
        known.claims.extend(self.claims(removed).await?);
        let stuck_keys: Vec<_> = owed(&known).into_iter().map(|id| Key::new(endpoint, id, STUCK)).collect();
        for (key, item) in self.get_many(stuck_keys, Read::Consistent).await? {
            known.stuck.insert(key.id().to_owned(), from_item(item)?);
        }

        let on_each_route = |id: &&str| {
            let all = routes.iter().copied().chain(known.removed_routes(id, routes));
            all.map(|route| known.on_route(id, route)).collect()
        };
        Ok(ids.iter().map(on_each_route).collect())
    }

    async fn claims(&self, deliveries: Vec<Delivery>) -> Result<HashMap<Delivery, Claim>, Error> {
        let items = self.get_many(deliveries.into_iter().map(|delivery| delivery.key), Read::Consistent).await?;
        items.into_iter().map(|(key, item)| Ok((Delivery { key }, from_item(item)?))).collect()
    }

    /// The claim of each delivery of an event on one route, with its replay's id.
    pub async fn claims_on(
        &self,
        endpoint: &str,
        route: &str,
        id: &str,
    ) -> Result<Vec<(Option<String>, Claim)>, Error> {
        self.with_replay_ids(&Delivery::first(endpoint, route, id).key).await
    }

    /// The item with this key, and each replay's item of the same kind.
    pub(crate) async fn with_replay_ids<T>(&self, key: &Key) -> Result<Vec<(Option<String>, T)>, Error>
    where
        T: serde::de::DeserializeOwned,
    {
        let items = self.get_prefixed(key, "", usize::MAX).await?;
        items.into_iter().map(|item| Ok((Key::of(&item).replay_id().map(String::from), from_item(item)?))).collect()
    }

    /// Every step of every delivery of an event, oldest first. `routes` are those that its endpoint has now.
    pub async fn history(&self, event: &Metadata, routes: &[&str]) -> Result<Vec<Step>, Error> {
        let (endpoint, id) = (&event.endpoint, &event.id);
        let mut history = vec![Step { at: event.received_at, ..Step::default() }];
        let marks_key = Key::new(endpoint, id, QUEUED);
        let (stuck, marks) = tokio::try_join!(
            self.get::<StuckItem>(Key::new(endpoint, id, STUCK)),
            self.with_replay_ids::<Mark>(&marks_key),
        )?;
        if let Some(StuckItem { at, last_error, .. }) = stuck {
            history.push(Step { at, state: State::Stuck, last_error, ..Step::default() });
        }
        let mut routes: BTreeSet<_> = routes.iter().copied().collect();
        for (replay_id, mark) in &marks {
            let step = Step { at: mark.at, replay_id: replay_id.clone(), ..Step::default() };
            if mark.routes.is_empty() && replay_id.is_none() {
                history.push(Step { state: State::Unrouted, ..step.clone() });
            }
            for route in &mark.routes {
                history.push(Step { state: State::Queued, route: Some(route.clone()), ..step.clone() });
                routes.insert(route);
            }
        }
        let claims = try_join_all(routes.iter().map(|route| self.claims_on(endpoint, route, id))).await?;
        for (route, claims) in routes.into_iter().zip(claims) {
            for (replay_id, Claim { at, state, tries_used, last_error, tries, .. }) in claims {
                let route = Some(route.to_owned());
                history.push(Step { at, state, route, replay_id, attempts: Some(tries_used), last_error, tries });
            }
        }
        history.sort_by_key(|step| step.at);
        Ok(history)
    }
}
