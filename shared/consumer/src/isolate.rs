//! Runs a handler so that its panic or hang fails its own message only.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use crate::{Event, Failure, Handler, Line};

/// How long after its time a handler is taken to be blocking its thread.
const GRACE: Duration = Duration::from_millis(250);

/// The usual hook writes in pieces, which break up the lines that other handlers are logging.
pub fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
        Line::new("panicked").cause(panic).with("backtrace", backtrace.map(|trace| trace.to_string())).print();
    }));
}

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
