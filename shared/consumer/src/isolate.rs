//! Runs a handler so that its panic or hang fails its own message only.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use crate::{Event, Failure, Handler};

/// How long after its time a handler is taken to be blocking its thread.
const GRACE: Duration = Duration::from_millis(250);

/// `None` if the handler is blocking and cannot be stopped. It has a thread of its own for that reason.
pub async fn run(handler: Handler, event: Event, until: Instant) -> Option<Result<(), Failure>> {
    let allowed = until.saturating_duration_since(Instant::now());
    let thread = tokio::task::spawn_blocking(move || Handle::current().block_on(timeout_at(until, handler(event))));
    Some(match timeout_at(until + GRACE, thread).await.ok()? {
        Ok(Ok(result)) => result,
        Ok(Err(_elapsed)) => Err(Failure::retry(format!("the handler did not finish in {allowed:.0?}"))),
        Err(panic) => Err(Failure::retry(format!("the handler failed: {panic}"))),
    })
}
