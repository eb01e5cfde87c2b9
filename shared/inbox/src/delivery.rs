//! Reads and writes a delivery's claim. A consumer's role may only update items, so a refused update is how it reads.

use jiff::Timestamp;
use platform::{Error, random_id};

use crate::claim::short;
use crate::table::{Item, Key, Update, Write, from_item, number, text};
use crate::{Change, Claim, Inbox, Metadata, State};

pub(crate) const CLAIM: &str = "claim";

/// Each attribute of a claim, as the name of its value in an expression.
const ATTRIBUTES: [&str; 11] = [
    ":status",
    ":at",
    ":attempts",
    ":tries",
    ":last_error",
    ":next_try_at",
    ":of_variant",
    ":lease_until",
    ":alone",
    ":letter",
    ":token",
];

/// The route of an endpoint that lists none.
pub const DEFAULT_ROUTE: &str = "default";

/// A route's name within its stack. It names the route's queues, and starts its keys in the table.
///
/// The default route has its endpoint's name. No endpoint's name holds an underscore, so no two routes share an id.
pub fn route_id(endpoint: &str, route: &str) -> String {
    if route == DEFAULT_ROUTE { endpoint.to_owned() } else { format!("{endpoint}_{route}") }
}

/// The route's name in a [`route_id`].
pub fn route_in(route_id: &str) -> &str {
    route_id.split_once('_').map_or(DEFAULT_ROUTE, |(_, route)| route)
}

/// Names one event on one route, the first time or in a replay.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    pub(crate) key: Key,
}

impl Delivery {
    /// The event's first delivery on this route.
    pub fn first(endpoint: &str, route: &str, event_id: &str) -> Self {
        Self { key: Key::new(&route_id(endpoint, route), event_id, CLAIM) }
    }

    /// The delivery that a message from a route's queue stands for.
    pub fn of(message: &Metadata) -> Self {
        Self::on_route(message, &message.route)
    }

    pub(crate) fn on_route(event: &Metadata, route: &str) -> Self {
        Self { key: Self::first(&event.endpoint, route, &event.id).key.in_replay(event.replay_id.as_deref()) }
    }
}

/// What came of saving a claim.
pub enum Saved {
    /// The table now has this one.
    Ours(Claim),
    /// Someone else wrote first, and the table has this one.
    Theirs(Claim),
}

impl Claim {
    /// The claim that is to replace `self` in the table. Saving it twice does no harm.
    pub fn replaced_by(&self, next: Self) -> Replacement {
        Replacement { old_token: self.token.clone(), claim: Self { token: random_id(), ..next } }
    }
}

/// A change to a claim, which holds only if nobody else has changed it meanwhile.
pub struct Replacement {
    old_token: String,
    claim: Claim,
}

impl Inbox {
    /// Makes the change, or says what the table has instead.
    pub async fn save_claim(&self, delivery: &Delivery, change: &Replacement) -> Result<Saved, Error> {
        let mut item: Item = serde_dynamo::to_item(&change.claim).expect("a claim is a struct");
        let (mut set, mut remove, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for placeholder in ATTRIBUTES {
            let name = placeholder.trim_start_matches(':');
            match item.remove(name) {
                Some(value) => {
                    set.push(format!("#{name} = {placeholder}"));
                    values.push((placeholder, value));
                }
                None => remove.push(format!("#{name}")),
            }
        }
        // The new token is there already if the SDK retried a write whose answer was lost.
        let (set, only_if) = if change.old_token.is_empty() {
            (set.join(", "), "attribute_not_exists(#token) OR #token = :token")
        } else {
            values.push((":old_token", text(&change.old_token)));
            // A claim is never both running and dead, so there is always something to remove.
            (format!("{} REMOVE {}", set.join(", "), remove.join(", ")), "#token = :old_token OR #token = :token")
        };
        match self.update(&delivery.key, Update { set: &set, only_if: Some(only_if), values }).await? {
            Write::Done => Ok(Saved::Ours(change.claim.clone())),
            Write::Refused(theirs) => Ok(Saved::Theirs(from_item(theirs)?)),
        }
    }

    /// Records something that happened to a delivery outside a try. It changes nothing while a handler has the
    /// delivery, or in a state where `change` cannot happen.
    pub async fn note(&self, delivery: &Delivery, change: Change, error: Option<&str>) -> Result<(), Error> {
        // A change leads to one state, wherever it starts.
        let Some(next) = State::ALL.into_iter().find_map(|state| state.after(change)) else { return Ok(()) };
        let starts: Vec<_> = State::ALL.into_iter().filter(|state| state.after(change).is_some()).collect();
        let placeholders: Vec<_> = starts.iter().map(|state| format!(":{}", state.name())).collect();

        let mut in_such_a_state = format!("#status IN ({}) AND lease_until < :at", placeholders.join(", "));
        if State::Stored.after(change).is_some() {
            in_such_a_state = format!("attribute_not_exists(#status) OR ({in_such_a_state})");
        }
        let mut set = "#status = :status, #at = :at, #token = :token, lease_until = :zero".to_owned();
        let mut values = vec![
            (":status", text(next.name())),
            (":at", number(Timestamp::now().as_millisecond())),
            (":token", text(random_id())),
            (":zero", number(0)),
        ];
        values.extend(placeholders.iter().zip(starts).map(|(name, state)| (name.as_str(), text(state.name()))));
        if change == Change::Redriven {
            set.push_str(", attempts = :zero");
        }
        if let Some(error) = error {
            set.push_str(", last_error = :error");
            values.push((":error", text(short(error))));
        }
        set.push_str(" REMOVE next_try_at, #alone, #letter");
        self.update(&delivery.key, Update { set: &set, only_if: Some(&in_such_a_state), values }).await.map(drop)
    }
}
