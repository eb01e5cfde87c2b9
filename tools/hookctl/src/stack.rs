//! Finds a stack by its name, from the parameters that Terraform or `make dev` wrote.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_config::timeout::TimeoutConfig;
use aws_sdk_ssm::config::{Credentials, Region, SharedCredentialsProvider};
use aws_types::SdkConfig;
use inbox::{Inbox, Queues};
use platform::http::Http;
use platform::{Aws, Error, env};
use routes::{Route, Routes, Settings};
use serde::Deserialize;
use verify::{Options, Provider, Request, Secrets};

/// The stack's name where nothing gives one.
pub const DEFAULT_NAME: &str = "webhooks";
/// The consumer that posts events to a URL. Its signing secrets are kept under this name, as if it were an endpoint.
pub const FORWARDER: &str = "forwarder";
pub const RELAY: &str = "relay";
pub const SWEEPER: &str = "sweeper";
/// The functions that are neither a provider nor the user's own.
pub const OUR_FUNCTIONS: [&str; 3] = [FORWARDER, RELAY, SWEEPER];
/// The `consumer` of a route whose queue the user reads.
pub const NO_CONSUMER: &str = "none";

pub struct Stack {
    pub name: String,
    pub is_local: bool,
    pub inbox: Inbox,
    pub queues: Queues,
    pub config: SdkConfig,
    /// The digest of the code that Terraform gives a new function.
    pub placeholder_sha256: Option<String>,
}

#[derive(Deserialize)]
struct Description {
    table: String,
    bucket: String,
    queue_url_prefix: String,
    retention_days: u32,
    placeholder_sha256: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    #[serde(skip)]
    pub name: String,
    pub function: String,
    pub url: String,
    pub public_url: Option<String>,
    pub tolerance_secs: Option<u64>,
    pub options: Options,
    /// Of its default route, unless it has a `routes` parameter.
    pub(crate) consumer: String,
    #[serde(skip)]
    pub routes: Arc<Routes>,
}

impl Endpoint {
    /// For a command that was given a provider's name, and has no stack.
    pub fn of_provider(provider: &str, options: Options) -> Self {
        Self { name: provider.to_owned(), function: provider.to_owned(), options, ..Self::default() }
    }

    /// The functions that read its routes' queues.
    pub fn consumers(&self) -> impl Iterator<Item = &str> {
        self.routes.by_name.values().map(|route| route.settings.consumer.as_str()).filter(|&name| name != NO_CONSUMER)
    }

    pub fn route(&self, name: &str) -> Result<&Route> {
        let known = || format!("{} has no route {name}; it has: {}", self.name, self.routes.names().join(", "));
        self.routes.by_name.get(name).with_context(known)
    }

    /// The names of all its routes, or only of the named one.
    pub fn route_names(&self, only: Option<&str>) -> Result<Vec<&str>> {
        if let Some(name) = only {
            self.route(name)?;
        }
        Ok(self.routes.names().into_iter().filter(|&name| only.is_none_or(|only| only == name)).collect())
    }

    /// Likewise, but only those that a consumer of this stack reads.
    pub fn consumed_routes(&self, only: Option<&str>) -> Result<Vec<&str>> {
        let mut names = self.route_names(only)?;
        names.retain(|&name| self.routes.by_name[name].settings.consumer != NO_CONSUMER);
        Ok(names)
    }

    /// How a hookctl command names one of its routes.
    pub fn arguments_for(&self, route: &str) -> String {
        if self.routes.by_name.len() == 1 { self.name.clone() } else { format!("{} --route {route}", self.name) }
    }

    pub fn provider(&self) -> Result<&'static dyn Provider> {
        Ok(self.entry()?.provider)
    }

    pub fn entry(&self) -> Result<&'static catalog::Entry> {
        catalog::find(&self.function).with_context(|| {
            let known: Vec<_> = catalog::ALL.iter().map(|entry| entry.name).collect();
            let (name, known) = (&self.function, known.join(", "));
            format!("no provider is called {name}; if it is new, build hookctl again. These exist: {known}")
        })
    }

    pub fn tolerance(&self) -> Result<Duration> {
        Ok(self.tolerance_secs.map_or(self.provider()?.tolerance(), Duration::from_secs))
    }

    /// Gives `request` the URL and options that this endpoint's receiver would.
    pub fn adopt(&self, request: &mut Request) {
        if let Some(url) = &self.public_url {
            request.set_base_url(url);
        }
        request.options.clone_from(&self.options);
    }
}

impl Stack {
    /// The stack of `make dev`, whatever AWS settings the shell has.
    pub async fn local() -> Result<Self> {
        let http = Http::new()?;
        let stack = Self::open("local", local_config(&http)?, &http).await;
        Ok(Self { is_local: true, ..stack.context("cannot read the local stack; is `make dev` running?")? })
    }

    /// A stack on AWS. The profile and region are by default the shell's.
    pub async fn deployed(name: &str, profile: Option<&str>, region: Option<&str>) -> Result<Self> {
        let http = Http::new()?;
        let mut loader = aws_config::defaults(Aws::BEHAVIOR()).http_client(http.for_sdk()).timeout_config(timeouts());
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        let config = loader.load().await;
        let Some(region) = config.region().cloned() else {
            bail!("no AWS region is set; pass --region or set AWS_REGION, or use --local");
        };
        Self::open(name, config, &http).await.with_context(|| {
            format!("cannot read the stack {name} in {region}; check --stack, --region and --profile, or use --local")
        })
    }

    async fn open(name: &str, config: SdkConfig, http: &Http) -> Result<Self> {
        let aws = Arc::new(Aws::new(config.clone(), http));
        let text = aws.parameter(&format!("/lambda-webhooks/{name}/stack")).await?.context("it is not there")?;
        let found: Description =
            serde_json::from_str(&text).context("the stack's description is damaged; apply Terraform again")?;
        Ok(Self {
            name: name.to_owned(),
            is_local: false,
            inbox: Inbox::new(aws, found.table, found.bucket, found.retention_days),
            queues: Queues(found.queue_url_prefix),
            config,
            placeholder_sha256: found.placeholder_sha256,
        })
    }
}

/// Built by hand, so that nothing in the shell or in ~/.aws can point it at a real account.
fn local_config(http: &Http) -> Result<SdkConfig> {
    let port: u16 = env::optional("WEBHOOK_LOCAL_AWS_PORT")?.unwrap_or(4566);
    let credentials = Credentials::new("test", "test", None, None, "local");
    Ok(SdkConfig::builder()
        .behavior_version(Aws::BEHAVIOR())
        .region(Region::new("us-east-1"))
        .endpoint_url(format!("http://127.0.0.1:{port}"))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .timeout_config(timeouts())
        .http_client(http.for_sdk())
        .build())
}

fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(15)).build()
}

impl Stack {
    /// Such as `the stack prod in eu-west-1`.
    pub fn title(&self) -> String {
        if self.is_local {
            return "the local stack".to_owned();
        }
        format!("the stack {} in {}", self.name, self.config.region().map_or("", AsRef::as_ref))
    }

    pub fn parameter(&self, kind: &str, name: &str) -> String {
        format!("/lambda-webhooks/{}/{kind}/{name}", self.name)
    }

    /// Every endpoint, or only the named one.
    pub async fn endpoints(&self, only: Option<&str>) -> Result<Vec<Endpoint>> {
        match only {
            Some(name) => Ok(vec![self.endpoint(name).await?]),
            None => self.all_endpoints().await,
        }
    }

    /// Likewise, but with a `route` only those that have it.
    pub async fn endpoints_with(&self, only: Option<&str>, route: Option<&str>) -> Result<Vec<Endpoint>> {
        let mut endpoints = self.endpoints(only).await?;
        let Some(route) = route else { return Ok(endpoints) };
        if only.is_some() {
            endpoints[0].route(route)?;
        }
        endpoints.retain(|endpoint| endpoint.route(route).is_ok());
        ensure!(!endpoints.is_empty(), "no endpoint has a route {route}; `hookctl status` lists the routes");
        Ok(endpoints)
    }

    pub async fn endpoint(&self, name: &str) -> Result<Endpoint> {
        let read = async |kind| self.inbox.aws.parameter(&self.parameter(kind, name)).await;
        if let (Some(text), routes) = tokio::try_join!(read("endpoints"), read("routes"))? {
            return describe(name, &text, routes.as_ref());
        }
        let names: Vec<_> = self.all_endpoints().await?.into_iter().map(|endpoint| endpoint.name).collect();
        Err(anyhow!("the stack {} has no endpoint {name}; it has: {}", self.name, names.join(", ")))
    }

    async fn all_endpoints(&self) -> Result<Vec<Endpoint>> {
        let read = async |kind| self.parameters_under(self.parameter(kind, "").trim_end_matches('/')).await;
        let (endpoints, routes) = tokio::try_join!(read("endpoints"), read("routes"))?;
        endpoints.iter().map(|(name, text)| describe(name, text, routes.get(name))).collect()
    }

    /// The last part of the name and the text of each parameter in a folder, by name. Secrets stay encrypted.
    pub(crate) async fn parameters_under(&self, folder: &str) -> Result<BTreeMap<String, String>> {
        let list = self.inbox.aws.ssm().get_parameters_by_path().path(folder);
        let pages = list.into_paginator().send().try_collect().await;
        let pages = pages.map_err(|error| Error::aws("SSM GetParametersByPath", error))?;
        let parameters = pages.iter().flat_map(|page| page.parameters());
        let named = parameters.filter_map(|found| Some((found.name()?.strip_prefix(folder)?, found.value()?)));
        Ok(named.filter_map(|(name, text)| Some((name.strip_prefix('/')?.to_owned(), text.to_owned()))).collect())
    }

    /// The text of an endpoint's `secrets` parameter or, locally, of its `senders` one. Empty if there is none.
    pub async fn secret_text(&self, kind: &str, name: &str) -> Result<String> {
        Ok(self.inbox.aws.parameter(&self.parameter(kind, name)).await?.unwrap_or_default())
    }

    pub async fn secrets(&self, name: &str) -> Result<Secrets> {
        Ok(Secrets::parse(&self.secret_text("secrets", name).await?))
    }

    /// What to sign with. For a provider with a key pair, only the local stack has the private key.
    pub async fn signing_secrets(&self, name: &str) -> Result<Secrets> {
        let private = if self.is_local { self.secret_text("senders", name).await? } else { String::new() };
        let secrets = if private.is_empty() { self.secrets(name).await? } else { Secrets::parse(&private) };
        if secrets.keys().is_empty() {
            bail!("{name} has no secret; run `hookctl secrets add {name}`");
        }
        Ok(secrets)
    }
}

fn describe(name: &str, text: &str, routes: Option<&String>) -> Result<Endpoint> {
    let found: Endpoint = serde_json::from_str(text)
        .with_context(|| format!("{name}'s description is damaged; apply Terraform again"))?;
    let routes = match routes {
        Some(text) => Routes::parse(text)?,
        None => Routes::only_the_default(Settings { consumer: found.consumer.clone(), ..Settings::default() }),
    };
    Ok(Endpoint { name: name.to_owned(), routes: routes.into(), ..found })
}
