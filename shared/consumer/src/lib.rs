//! Runs one async handler as the consumer of an endpoint's queue.
//!
//! SQS delivers at least once. This claims each event with a lease, so that one handler runs it at a time and none
//! runs it once it is done.
//!
//! ```no_run
//! use consumer::{Event, Failure};
//!
//! async fn handle(event: Event) -> Result<(), Failure> {
//!     println!("{} sent {} bytes", event.provider, event.body().len());
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     consumer::run(handle)
//! }
//! ```

mod batch;
mod claim;
mod event;
mod failure;
mod isolate;
mod subject;

use std::num::{NonZeroU32, NonZeroUsize};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
pub use inbox::log::Line;
use inbox::{Inbox, Queues, env, log};
use lambda_runtime::service_fn;

pub use crate::event::Event;
pub use crate::failure::Failure;

type Handler = Arc<dyn Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

struct Consumer {
    inbox: Inbox,
    queues: Queues,
    handler: Handler,
    concurrency: usize,
    handler_timeout: Duration,
    retry_base: Duration,
    max_tries: u32,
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
pub fn run_with<H, F>(set_up: impl AsyncFnOnce(&Inbox) -> Result<H, lambda_runtime::Error>) -> ExitCode
where
    H: Fn(Event) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    isolate::log_panics();
    let serve = async {
        let inbox = Inbox::in_background()?;
        let handler = set_up(&inbox).await?;
        let consumer = Consumer {
            inbox,
            queues: Queues::from_env()?,
            handler: Arc::new(move |event| handler(event).boxed()),
            concurrency: env::optional("WEBHOOK_CONCURRENCY")?.map_or(10, NonZeroUsize::get),
            handler_timeout: env::seconds("WEBHOOK_HANDLER_TIMEOUT_SECS")?.unwrap_or(Duration::from_secs(20)),
            retry_base: env::seconds("WEBHOOK_RETRY_BASE_SECS")?.unwrap_or(batch::RETRY_BASE),
            max_tries: env::optional("WEBHOOK_MAX_TRIES")?.map_or(batch::MAX_TRIES, NonZeroU32::get),
        };
        lambda_runtime::run(service_fn(async |event| Ok::<_, lambda_runtime::Error>(consumer.handle(event).await)))
            .await
    };
    log::exit(tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(serve)))
}
