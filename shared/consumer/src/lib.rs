//! Runs one async handler as the consumer of a route's queue.
//!
//! SQS delivers at least once. This claims each event with a lease, so that one handler runs it at a time and none
//! runs it once it is done.
//!
//! ```no_run
//! use consumer::{Event, Failure};
//!
//! async fn handle(event: Event) -> Result<(), Failure> {
//!     tracing::info!(bytes = event.body().len(), "got an event");
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     consumer::run(handle)
//! }
//! ```

#![warn(missing_docs, unreachable_pub)]

mod batch;
mod event;
mod failure;
mod isolate;
mod logging;
mod outcome;
mod pace;
mod process;
mod schedule;
mod settings;
mod stack;
mod visit;

use std::process::ExitCode;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, LocalBoxFuture};
pub use inbox::Metadata;
use inbox::Queues;
use platform::lambda::{self, Fatal};
use platform::log;
pub use platform::log::Line;
pub use verify::Stage;

pub use crate::event::{Event, Pretend};
pub use crate::failure::Failure;
pub use crate::settings::DEFAULT_MAX_TRIES;
use crate::settings::Settings;
pub use crate::stack::Stack;

type Handler = Arc<dyn Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

struct Consumer {
    stack: Stack,
    queues: Queues,
    settings: Settings,
    handler: Handler,
}

/// Serves until Lambda stops the process.
pub fn run<H, F>(handler: H) -> ExitCode
where
    H: Fn(Event) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    run_with(async |_| Ok(handler))
}

/// Like [`run`], for a handler that needs something made once at start-up, such as a connection pool.
pub fn run_with<H, F>(set_up: impl AsyncFnOnce(&Stack) -> Result<H, Fatal>) -> ExitCode
where
    H: Fn(Event) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    // All the rest is in a function that is not generic. It is then compiled once, and not after each edit of a handler.
    start(
        async {
            let stack = Stack::from_env()?;
            let handler = set_up(&stack).await?;
            let handler: Handler = Arc::new(move |event| handler(event).boxed());
            Ok((stack, handler))
        }
        .boxed_local(),
    )
}

fn start(set_up: LocalBoxFuture<Result<(Stack, Handler), Fatal>>) -> ExitCode {
    isolate::log_panics();
    let serve = async {
        let (stack, handler) = logging::start_around(set_up).await?;
        let consumer = Consumer { stack, queues: Queues::from_env()?, settings: Settings::from_env()?, handler };
        lambda::serve(async |batch, invocation| {
            log::name_request(&invocation.request_id);
            Ok(consumer.handle(batch?, invocation.deadline).await)
        })
        .await
    };
    log::exit(tokio::runtime::Runtime::new().map_err(Fatal::from).and_then(|runtime| runtime.block_on(serve)))
}
