//! One request, in the fixed order: signature, signed time, conditional put, answer.

use futures_util::{StreamExt, stream};
use inbox::log::Line;
use inbox::{Error, Outcome, Pending};
use jiff::Timestamp;
use tokio::time::Instant;
use verify::{Reply, Request, Verified, VerifyError, verify};

use crate::Receiver;

/// A small function cannot make many more puts than this before the sender gives up.
const MAX_DIRECT_PUTS: usize = 10;

impl Receiver {
    /// Answers the request and logs one line about it.
    pub async fn deliver(&self, request: Request, deadline: Instant) -> Reply {
        let started = Instant::now();
        let (reply, line) = self.decide(request, deadline).await;
        line.endpoint(&self.settings.endpoint).with("status", reply.status).took(started.elapsed()).print();
        reply
    }

    async fn decide(&self, request: Request, deadline: Instant) -> (Reply, Line) {
        let (provider, now) = (self.provider, Timestamp::now());
        if !provider.methods().contains(&request.method) {
            let allowed: Vec<_> = provider.methods().iter().map(|method| method.as_str()).collect();
            let reply =
                Reply::json(r#"{"error":"method not allowed"}"#).status(405).header("allow", allowed.join(", "));
            return (reply, Line::new("wrong_method"));
        }

        let secrets = self.secrets.current().await;
        if let Some(reply) = provider.probe(&request, &secrets) {
            // A handshake usually follows a change of secret by seconds.
            let fresh = self.secrets.reload().await.and_then(|fresh| provider.probe(&request, &fresh));
            return (fresh.unwrap_or(reply), Line::new("handshake"));
        }

        let fresh;
        let mut checked = verify(provider, &request, &secrets, self.settings.tolerance, now);
        if let Err(VerifyError::Mismatch | VerifyError::NoSecret(_)) = checked
            && let Some(reloaded) = self.secrets.reload().await
        {
            fresh = reloaded;
            checked = verify(provider, &request, &fresh, self.settings.tolerance, now);
        }
        match checked {
            Ok(verified) => {
                let (reply, line) = self.accept(&verified, now, deadline).await;
                (reply, line.with("secret", verified.secret().fingerprint()))
            }
            Err(cause) => Box::pin(self.refuse(&request, cause, now, deadline)).await,
        }
    }

    async fn accept(&self, request: &Verified<'_>, now: Timestamp, deadline: Instant) -> (Reply, Line) {
        if let Some(reply) = self.provider.handshake(request) {
            return (reply, Line::new("handshake").metric("Accepted", 1));
        }
        let events = Pending::all(request, &self.settings.endpoint, now, self.settings.tolerance);
        let count = events.len();
        let spill_queue = self.settings.spill_queue_url.as_ref();

        let (mut unstored, mut stored, mut failure, mut first) = (Vec::new(), false, None, None);
        if count > MAX_DIRECT_PUTS && spill_queue.is_some() {
            unstored = events;
        } else {
            let store = async |mut event| (self.inbox.store(&mut event, deadline).await, event);
            let mut results = stream::iter(events).map(store).buffered(MAX_DIRECT_PUTS);
            while let Some((result, event)) = results.next().await {
                match result {
                    Ok(outcome) => {
                        stored |= outcome == Outcome::Stored;
                        first.get_or_insert(event);
                    }
                    Err(error) => {
                        failure = Some(error);
                        unstored.push(event);
                    }
                }
            }
        }
        let named = first.as_ref().or(unstored.first()).map(Pending::message);
        let (id, kind) = named.map(|message| (message.id.clone(), message.kind.clone())).unzip();
        let line = |outcome| {
            Line::new(outcome).with("event_id", id).with("type", kind).with("events", (count > 1).then_some(count))
        };

        let line = if unstored.is_empty() {
            line(if stored { "stored" } else { "duplicate" })
        } else if let Err(error) = Box::pin(self.spill(unstored, deadline)).await {
            let cause = failure.map_or_else(|| error.to_string(), |first| format!("{first}; then {error}"));
            return (unavailable(), line("unavailable").cause(cause).metric("Unavailable", 1));
        } else {
            stored = true;
            match failure {
                Some(cause) => line("spilled").cause(cause).metric("Spilled", 1),
                None => line("spilled"),
            }
        };
        let usual = || Reply::json(if stored { r#"{"status":"stored"}"# } else { r#"{"status":"duplicate"}"# });
        (self.provider.reply(request).unwrap_or_else(usual), line.metric("Accepted", 1))
    }

    async fn spill(&self, events: Vec<Pending>, deadline: Instant) -> Result<(), Error> {
        let queue = self.settings.spill_queue_url.as_ref();
        let queue = queue.ok_or_else(|| Error::setting("WEBHOOK_SPILL_QUEUE_URL", "it is not set"))?;
        Error::by(deadline, "spilling", self.inbox.spill(&self.settings.endpoint, queue, events)).await
    }

    async fn refuse(&self, request: &Request, cause: VerifyError, now: Timestamp, deadline: Instant) -> (Reply, Line) {
        let (reply, mut line, metric) = match cause {
            VerifyError::NoSecret(_) => {
                (unavailable(), Line::new("unavailable").with("parameter", &self.secrets.parameter), "Unavailable")
            }
            _ => (Reply::json(r#"{"error":"unauthorized"}"#).status(401), Line::new("rejected"), "Rejected"),
        };
        // A scanner sends nothing like a provider's headers. It is not kept, and must not page anyone.
        if self.looks_like_a_webhook(request) {
            line = line.metric(metric, 1).with("kept_as", self.keep(request, &cause, now, deadline).await);
        }
        (reply, line.cause(cause))
    }
}

fn unavailable() -> Reply {
    Reply::json(r#"{"error":"unavailable"}"#).status(503)
}
