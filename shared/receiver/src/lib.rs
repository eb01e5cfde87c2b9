//! Runs a provider as a Lambda function: verify, store, reply.

mod deliver;
mod keeper;
mod settings;
mod wire;

use std::convert::Infallible;
use std::process::ExitCode;
use std::time::Duration;

use inbox::{Inbox, SecretStore, env, log};
use lambda_http::lambda_runtime::Runtime;
use lambda_http::{Adapter, Service, service_fn};
use tokio::time::Instant;
use verify::Provider;

use crate::keeper::Keeper;
use crate::settings::Settings;

/// Slack and Zoom wait 3 s, and the answer still has to travel.
const ANSWER_WITHIN: Duration = Duration::from_millis(2300);
/// Leaves time to try a dead connection's call again, and then to spill.
const ATTEMPT_WITHIN: Duration = Duration::from_millis(500);

struct Receiver {
    provider: &'static dyn Provider,
    settings: Settings,
    inbox: Inbox,
    secrets: SecretStore,
    keeper: Keeper,
}

/// Serves until Lambda stops the process. Not generic, so that it is compiled once for all providers.
pub fn run(provider: &'static dyn Provider) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    log::exit(runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(serve(provider))))
}

async fn serve(provider: &'static dyn Provider) -> Result<(), lambda_http::Error> {
    let started = Instant::now();
    let inbox = Inbox::from_env(ATTEMPT_WITHIN)?;
    let secrets = SecretStore::new(inbox.aws.clone(), env::required("WEBHOOK_SECRETS_PARAMETER")?);
    let receiver =
        Receiver { provider, settings: Settings::from_env(provider)?, inbox, secrets, keeper: Keeper::new() };
    receiver.warm_up().await;

    let receiver: &Receiver = Box::leak(receiver.into());
    // The first sender has been waiting through start-up as well.
    let mut waited = started.elapsed();
    let handle = move |request| {
        let deadline = Instant::now() + ANSWER_WITHIN.saturating_sub(std::mem::take(&mut waited));
        async move {
            let reply = receiver.deliver(wire::request(request, &receiver.settings), deadline).await;
            Ok::<_, Infallible>(wire::response(reply))
        }
    };
    // This is `lambda_http::run`, with one step before it and without a tracing span that nothing reads.
    let mut adapter = Adapter::from(service_fn(handle));
    Runtime::new(service_fn(move |event| adapter.call(wire::with_valid_query(event)))).run().await
}

impl Receiver {
    /// Fetches the secrets while DynamoDB's connection opens. Start-up has a whole core; a request has a slice of one.
    async fn warm_up(&self) {
        let connecting = tokio::spawn(self.inbox.aws.connect_dynamodb());
        let build_client = async { self.inbox.aws.dynamodb() };
        tokio::join!(self.secrets.current(), build_client);
        // If it is slower than this, the put opens a connection of its own.
        let _ = tokio::time::timeout(Duration::from_millis(50), connecting).await;
    }
}
