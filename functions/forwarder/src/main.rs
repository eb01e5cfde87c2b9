//! Posts each event to its route's URL, signed as Standard Webhooks or as its provider.

mod signing;
mod target;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use consumer::{Event, Failure, Stack};
use http::StatusCode;
use http::response::Parts;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use platform::Error;
use platform::http::Http;
use routes::forward::{Post, PostError};
use routes::{Route, RouteStore, SignAs};

use crate::signing::SigningSecrets;
use crate::target::Targets;

/// The status decides, so an application that is slow to finish its reply is not waited for.
const READ_REPLY_WITHIN: Duration = Duration::from_millis(500);

struct Forwarder {
    stack: Stack,
    routes: RouteStore,
    targets: Targets,
    secrets: SigningSecrets,
    /// By route, so that one application's traffic does not hide that another's connections are idle.
    clients: Mutex<HashMap<String, Http>>,
}

fn main() -> std::process::ExitCode {
    consumer::run_with(async |stack| {
        let forwarder = Arc::new(Forwarder::from_env(stack)?);
        let _ = tokio::time::timeout(Duration::from_secs(3), forwarder.warm_up()).await;
        Ok(move |event| forwarder.clone().forward(event))
    })
}

impl Forwarder {
    fn from_env(stack: &Stack) -> Result<Self, Error> {
        Ok(Self {
            stack: stack.clone(),
            routes: RouteStore::from_env(stack.aws().clone()),
            targets: Targets::from_env(stack.clone())?,
            secrets: SigningSecrets::from_env(stack.aws().clone())?,
            clients: Mutex::default(),
        })
    }

    /// Reads the secrets of paced routes now. Read on its way, a first request would be late and crowd the next.
    async fn warm_up(&self) {
        for endpoint in self.routes.routed_endpoints() {
            let Ok(routes) = self.routes.of(endpoint).await else { continue };
            for (name, Route { settings, .. }) in &routes.by_name {
                if settings.forward_url.is_some() && settings.max_per_second.is_some() {
                    let signer = self.secrets.for_route(endpoint, name, settings);
                    let _ = tokio::join!(signer.current(), self.targets.of(endpoint, settings));
                }
            }
        }
    }

    async fn forward(self: Arc<Self>, event: Event) -> Result<(), Failure> {
        let routes = self.routes.of(&event.endpoint).await.map_err(Failure::of_stack)?;
        let route = routes.by_name.get(&event.route).ok_or("the endpoint no longer has this route")?;
        let target = self.targets.of(&event.endpoint, &route.settings).await?;
        let signer = self.secrets.for_route(&event.endpoint, &event.route, &route.settings);
        let provider = match route.settings.sign_as {
            Some(SignAs::Provider) => {
                let entry = catalog::find(&event.provider).ok_or("the provider is new; deploy the forwarder again")?;
                Some((entry.provider, &routes.options))
            }
            Some(SignAs::Standard) | None => None,
        };
        let secrets = signer.current().await?;
        let post = Post { url: &target.url, headers: target.headers.clone(), provider, secrets: &secrets };
        let request = post.request(&event, event.body().to_vec(), Some(route)).map_err(|error| match error {
            PostError::Transform(cause) => Failure::never_retry("the route's transform failed").with_detail(cause),
            PostError::Sign(cause) => Failure::retry(format!("it cannot be signed: {cause}")),
        })?;

        let answer = self.client(&event).deliver(request.url.parse()?, request).await;
        let answer = answer.map_err(|error| Failure::retry(target.without_secrets(&Error::chain(&error))))?;
        let (status, verdict) = (answer.head.status, verdict(&answer.head));
        let reply = answer.read(READ_REPLY_WITHIN.min(event.time_left() / 2)).await;
        event.keep_reply(status.as_u16(), &target.without_secrets(&String::from_utf8_lossy(&reply)));
        if status == StatusCode::UNAUTHORIZED {
            signer.reload().await;
        }
        verdict
    }

    fn client(&self, event: &Event) -> Http {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.entry(event.route_id()).or_insert_with(|| self.stack.aws().http()).clone()
    }
}

fn verdict(answer: &Parts) -> Result<(), Failure> {
    let cause = format!("the application answered {}", answer.status);
    match answer.status {
        status if status.is_success() => Ok(()),
        StatusCode::GONE => Err(Failure::never_retry(cause)),
        status if status.is_redirection() => Err(Failure::retry(format!("{cause}; redirects are not followed"))),
        // Other 4xx answers too: a wrong secret or a half-finished deploy must not lose events.
        _ => {
            let delay = answer.headers.get("retry-after").and_then(|value| retry_after(value.to_str().ok()?));
            Err(Failure::retry_after(delay.unwrap_or_default(), cause))
        }
    }
}

/// Seconds, or an HTTP date.
fn retry_after(value: &str) -> Option<Duration> {
    let date = || Timestamp::now().duration_until(DateTimeParser::new().parse_timestamp(value).ok()?).try_into().ok();
    value.parse().ok().map(Duration::from_secs).or_else(date)
}
