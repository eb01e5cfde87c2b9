//! Each route's health.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use inbox::{DEFAULT_ROUTE, QUEUE_RETENTION, State, route_id};
use jiff::Timestamp;
use routes::SignAs;
use serde::Serialize;

use super::{Failure, depth};
use crate::pause;
use crate::secrets;
use crate::stack::{Endpoint, FORWARDER, Stack};

const LONG_BACKLOG: usize = 1000;
/// This leaves four days before its messages expire.
const LONG_PAUSE: Duration = Duration::from_hours(10 * 24);

#[derive(Serialize)]
pub struct RouteReport {
    pub route: String,
    pub consumer: String,
    pub backlog: usize,
    pub in_flight: usize,
    pub dead_letters: usize,
    pub paused_at: Option<Timestamp>,
    /// Among the endpoint's newest events, the commonest first.
    pub failures: Vec<Failure>,
    /// What keeps the forwarder from posting.
    #[serde(skip)]
    missing_secrets: Vec<String>,
}

pub(super) async fn reports(stack: &Stack, endpoint: &Endpoint, only: Option<&str>) -> Result<Vec<RouteReport>> {
    let reports = try_join_all(endpoint.route_names(only)?.into_iter().map(|name| report(stack, endpoint, name)));
    let (mut reports, paused) = tokio::try_join!(reports, pause::paused(stack, endpoint))?;
    for report in &mut reports {
        report.paused_at = paused.get(&report.route).copied();
    }
    Ok(reports)
}

async fn report(stack: &Stack, endpoint: &Endpoint, route: &str) -> Result<RouteReport> {
    let id = route_id(&endpoint.name, route);
    let (main, dead, missing_secrets) = tokio::try_join!(
        depth(stack, stack.queues.main(&id)),
        depth(stack, stack.queues.dead(&id)),
        missing_secrets(stack, endpoint, route),
    )?;
    Ok(RouteReport {
        route: route.to_owned(),
        consumer: endpoint.route(route)?.settings.consumer.clone(),
        backlog: main.waiting,
        in_flight: main.in_flight,
        dead_letters: dead.total(),
        paused_at: None,
        failures: Vec::new(),
        missing_secrets,
    })
}

async fn missing_secrets(stack: &Stack, endpoint: &Endpoint, route: &str) -> Result<Vec<String>> {
    let (settings, mut problems) = (&endpoint.route(route)?.settings, Vec::new());
    if settings.consumer != FORWARDER {
        return Ok(problems);
    }
    let name = &endpoint.name;
    if settings.sign_as == Some(SignAs::Provider) {
        let (provider, secrets) = (endpoint.provider()?, stack.secrets(name).await?);
        let signs = |secret| provider.schemes().iter().any(|scheme| scheme.signing_key(secret).is_ok());
        if !secrets.keys().is_empty() && !secrets.keys().iter().any(signs) {
            problems.push(format!("{name} has only a public key, which cannot sign. Remove `sign_as: provider`"));
        }
    } else {
        let signer = secrets::signer_of(endpoint, route)?;
        if stack.secrets(&signer).await?.keys().is_empty() {
            let whose = if signer == FORWARDER { signer } else { format!("{name} --route {route}") };
            problems.push(format!("the forwarder has no secret to sign with. Run `hookctl secrets generate {whose}`"));
        }
    }
    for secret in settings.secret_names() {
        if stack.secret_text("secrets", &format!("{FORWARDER}/{secret}")).await?.is_empty() {
            problems.push(format!("the secret {secret} is missing. Run `hookctl secrets add {FORWARDER}/{secret}`"));
        }
    }
    Ok(problems)
}

impl RouteReport {
    /// Each with its remedy. `is_unread` says that Lambda has its trigger switched off.
    pub(super) fn problems(&self, endpoint: &Endpoint, is_unread: bool) -> Vec<String> {
        let (mut problems, name) = (self.missing_secrets.clone(), endpoint.arguments_for(&self.route));
        if let Some((setting, mistake)) = endpoint.routes.by_name[&self.route].mistake() {
            problems.push(format!("its {setting} fails every event: {mistake}. Correct it, apply, and redrive"));
        }
        match self.paused_at {
            Some(since) if since + LONG_PAUSE < Timestamp::now() => {
                let expiry = since + QUEUE_RETENTION;
                problems.push(format!(
                    "it is paused, and its messages expire from {expiry:.0}. Run `hookctl resume {name}`"
                ));
            }
            Some(_) => {}
            None if is_unread => problems.push(format!("the trigger on its queue is off. Run `hookctl resume {name}`")),
            None if self.backlog > LONG_BACKLOG => {
                problems.push("the consumer is behind or stopped. Read its log, or raise its concurrency".to_owned());
            }
            None => {}
        }
        let failing: Vec<_> = self.failures.iter().filter(|failure| failure.state == State::Failed).collect();
        if let Some(Failure { count, error, .. }) = failing.first() {
            let all: usize = failing.iter().map(|failure| failure.count).sum();
            problems.push(format!(
                "{all} events are failing, {count} of them with: {error}. See `hookctl events list {name} --state failed`"
            ));
        }
        if self.dead_letters > 0 {
            problems.push(format!(
                "it has dead letters. See `hookctl events list {name} --state dead`, then run `hookctl redrive {name}`"
            ));
        }
        if self.route == DEFAULT_ROUTE {
            return problems;
        }
        problems.into_iter().map(|problem| format!("on the route {}, {problem}", self.route)).collect()
    }
}
