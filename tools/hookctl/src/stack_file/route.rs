//! The rules for one route that a schema cannot state.

use anyhow::{Result, bail, ensure};
use routes::{Route, Settings, SignAs};
use serde_json::{Map, Value};

use super::{Checkout, did_you_mean};
use crate::stack::{FORWARDER, NO_CONSUMER};

const FORWARDER_ONLY: [&str; 4] = ["forward_headers", "transform", "sign_as", "own_signing_secret"];

/// `path` names the route in messages, and `function` is its endpoint's provider.
pub(super) fn check(
    path: &str,
    name: &str,
    given: &Map<String, Value>,
    function: &str,
    checkout: Option<&Checkout>,
) -> Result<()> {
    let route = Route::new(serde_json::from_value(given.clone().into())?);
    let Settings { consumer, forward_url, .. } = &route.settings;
    ensure!(
        !name.ends_with("-dead") && !name.ends_with("-spill"),
        "{path} has a name that is kept for queues; do not end it in -dead or -spill"
    );
    if let Some(Checkout { consumers, .. }) = checkout
        && consumer != NO_CONSUMER
        && !consumers.contains(consumer)
    {
        let known: Vec<_> = consumers.iter().map(String::as_str).chain([NO_CONSUMER]).collect();
        bail!("{path}.consumer: functions/ has no consumer {consumer}.{}", did_you_mean(consumer, &known));
    }
    ensure!(
        (consumer == FORWARDER) == forward_url.is_some(),
        "{path}: `consumer: forwarder` and forward_url go together; set both or neither"
    );
    for setting in FORWARDER_ONLY {
        ensure!(consumer == FORWARDER || !given.contains_key(setting), "{path}.{setting} needs `consumer: forwarder`");
    }
    ensure!(
        consumer != NO_CONSUMER || route.settings.max_per_second.is_none(),
        "{path}.max_per_second needs a consumer of this stack; with `consumer: none`, your own reader sets the pace"
    );
    if let Some((setting, mistake)) = route.mistake() {
        bail!("{path}.{setting}: {mistake}");
    }
    check_request(path, &route.settings, function)
}

fn check_request(path: &str, settings: &Settings, function: &str) -> Result<()> {
    for name in settings.forward_headers.iter().flatten().map(|(name, _)| name) {
        let lower = name.to_ascii_lowercase();
        let is_own = ["host", "content-length", "transfer-encoding", "connection"].contains(&lower.as_str());
        ensure!(
            !is_own && !lower.starts_with("webhook-") && !lower.starts_with("x-webhook-"),
            "{path}.forward_headers.{name} is a header that the forwarder sets itself"
        );
    }
    if settings.sign_as == Some(SignAs::Provider) {
        ensure!(
            catalog::find(function).is_none_or(|entry| entry.provider.shares_its_key()),
            "{path}.sign_as: only {function} has the private key that it signs with; use `sign_as: standard`"
        );
        ensure!(
            settings.own_signing_secret != Some(true),
            "{path}.own_signing_secret does not go with `sign_as: provider`, which signs with the endpoint's secret"
        );
    }
    Ok(())
}
