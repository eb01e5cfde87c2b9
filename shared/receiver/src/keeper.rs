//! Decides which refused requests are kept, and what of them.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use inbox::log::Line;
use inbox::{Error, Rejected};
use jiff::Timestamp;
use tokio::time::Instant;
use verify::http::HeaderValue;
use verify::{Field, Json, Request, Scheme, VerifyError};

use crate::Receiver;

/// An instance keeps a burst of this many, and then one every `GAP`.
const BURST: u32 = 20;
const GAP: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_millis(400);
const MAX_HEAD_FIELD_BYTES: usize = 4096;
const MAX_HEADERS: usize = 32;

/// A rate limit. It holds the time by which the requests kept so far are paid for.
pub struct Keeper(Mutex<Timestamp>);

impl Keeper {
    pub fn new() -> Self {
        Self(Timestamp::UNIX_EPOCH.into())
    }

    fn admit(&self, now: Timestamp) -> bool {
        let mut paid = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = now.max(*paid) + GAP;
        (next <= now + GAP * BURST).then(|| *paid = next).is_some()
    }

    fn rest(&self, now: Timestamp) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = now + Duration::from_mins(1) + GAP * BURST;
    }
}

impl Receiver {
    /// Whether it has a header of this provider's, or any provider's signature.
    pub fn looks_like_a_webhook(&self, request: &Request) -> bool {
        let signed_in_body = |scheme: &Scheme| match scheme.signature {
            Field::Json(pointer) => Json::new(&request.body).at(scheme.each.unwrap_or(pointer)).is_some(),
            Field::Header { .. } => false,
        };
        self.provider.own_headers().any(|name| request.headers.contains_key(name))
            || request.headers.keys().any(|name| is_signature(name.as_str()))
            || self.provider.schemes().iter().any(signed_in_body)
    }

    /// Keeps the request if the limits allow, and gives its id.
    pub async fn keep(
        &self,
        request: &Request,
        cause: &VerifyError,
        now: Timestamp,
        deadline: Instant,
    ) -> Option<String> {
        if !self.keeper.admit(now) {
            return None;
        }
        let rejected =
            Rejected::new(&self.settings.endpoint, self.without_credentials(request), cause.to_string(), now);
        let write = self.inbox.keep_rejected(&rejected);
        match Error::by(deadline.min(Instant::now() + MAX_WAIT), "keeping a rejected request", write).await {
            Ok(true) => return Some(rejected.id().to_owned()),
            Ok(false) => {}
            Err(error) => Line::new("not_kept").endpoint(&self.settings.endpoint).cause(error).print(),
        }
        // The hour's budget is spent or the table is in trouble, and even a refused write is billed.
        self.keeper.rest(now);
        None
    }

    /// Only what verification reads, under this provider's scheme or another's.
    fn without_credentials(&self, request: &Request) -> Request {
        let wanted = |name: &str| {
            name == "content-type"
                || self.provider.own_headers().any(|own| own == name)
                || is_signature(name)
                || is_of_a_scheme(name)
        };
        let headers =
            request.headers.iter().filter(|(name, value)| wanted(name.as_str()) && value.len() <= MAX_HEAD_FIELD_BYTES);
        let signs_url = self.provider.schemes().iter().any(Scheme::signs_url);
        let url = if signs_url { &request.url } else { request.url.split('?').next().unwrap_or_default() };
        Request {
            method: request.method.clone(),
            url: url[..url.floor_char_boundary(MAX_HEAD_FIELD_BYTES)].to_owned(),
            headers: headers
                .take(MAX_HEADERS)
                .map(|(name, value)| (name.clone(), without_secret_item(value)))
                .collect(),
            body: request.body.clone(),
            ..Request::default()
        }
    }
}

fn is_signature(name: &str) -> bool {
    name.contains("signature") || name.contains("hmac")
}

/// The times and ids that other providers sign. Any other id may be a client's or a session's.
fn is_of_a_scheme(name: &str) -> bool {
    name.ends_with("timestamp") || name.ends_with("message-id") || matches!(name, "webhook-id" | "svix-id")
}

/// Stripe's signature header can carry the end of the secret as an item of its own.
fn without_secret_item(value: &HeaderValue) -> HeaderValue {
    let items = value.as_bytes().split(|&byte| byte == b',').filter(|item| !item.trim_ascii().starts_with(b"secret="));
    HeaderValue::from_bytes(&items.collect::<Vec<_>>().join(&b',')).expect("part of a valid value")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_keeps_a_burst_and_then_two_a_second() {
        let (keeper, start) = (Keeper::new(), Timestamp::constant(1_800_000_000, 0));
        let admitted = |at| (0..100).filter(|_| keeper.admit(at)).count();
        assert_eq!(admitted(start), 20);
        assert_eq!(admitted(start + Duration::from_secs(3)), 6);
        keeper.rest(start);
        assert_eq!(admitted(start + Duration::from_secs(45)), 0);
    }
}
