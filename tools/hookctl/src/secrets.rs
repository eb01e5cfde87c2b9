//! Secrets. An endpoint has one SSM parameter, with one secret a line and the newest first. A consumer's own secrets
//! have a parameter each.

mod vet;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use verify::{Provider, Secret, Secrets, standard};

pub(crate) use self::vet::looks_mistaken;
use crate::parameter;
use crate::stack::{Endpoint, FORWARDER, Stack};

#[derive(Serialize)]
pub struct Listed {
    /// The endpoint, `forwarder`, `<consumer>/<name>`, or a route's `forwarder/<endpoint>.<route>`.
    pub endpoint: String,
    pub fingerprint: String,
    pub kind: &'static str,
    pub last_matched_at: Option<Timestamp>,
}

/// What a text that is being added to an endpoint's secrets is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adding {
    /// A signing secret. It is refused if it looks like a mistake.
    Key,
    /// A signing secret, however it looks.
    KeyUnchecked,
    /// The token for a handshake.
    VerifyToken,
}

/// Whose secrets a name stands for.
pub struct Owner {
    pub name: String,
    kind: Kind,
}

enum Kind {
    Endpoint(&'static dyn Provider),
    /// It signs as Standard Webhooks.
    Forwarder,
    /// One secret of a consumer's own, which is any text.
    Consumer,
}

/// The name of the secrets that the forwarder signs with on this route, unless it signs as the provider.
pub fn signer_of(endpoint: &Endpoint, route: &str) -> Result<String> {
    if endpoint.route(route)?.settings.own_signing_secret != Some(true) {
        return Ok(FORWARDER.to_owned());
    }
    Ok(format!("{FORWARDER}/{}.{route}", endpoint.name))
}

/// The name that a command's arguments stand for. An endpoint with a `route` stands for that route's signing secrets.
pub async fn name_of(stack: &Stack, name: String, route: Option<&str>) -> Result<String> {
    let Some(route) = route else { return Ok(name) };
    let signer = signer_of(&stack.endpoint(&name).await?, route)?;
    ensure!(signer != FORWARDER, "the route has no secret of its own; set `own_signing_secret: true` and apply first");
    Ok(signer)
}

/// Whether the name is that of one secret which is any text. A route's signing secrets have a dot in theirs.
fn is_any_text(name: &str) -> bool {
    name.contains('/') && !name.contains('.')
}

impl Owner {
    /// `name` is an endpoint, `forwarder`, or `<consumer>/<name of the secret>`.
    pub async fn find(stack: &Stack, name: &str) -> Result<Self> {
        let kind = match name.split_once('/') {
            None if name == FORWARDER => Kind::Forwarder,
            None => Kind::Endpoint(stack.endpoint(name).await?.provider()?),
            Some((FORWARDER, route)) if let Some((endpoint, route)) = route.split_once('.') => {
                name_of(stack, endpoint.to_owned(), Some(route)).await?;
                Kind::Forwarder
            }
            Some((consumer, secret)) => {
                let consumers = consumers(&stack.endpoints(None).await?);
                let known = consumers.join(", ");
                ensure!(consumers.iter().any(|name| name == consumer), "{consumer} is none of your consumers: {known}");
                let is_plain =
                    !secret.is_empty() && secret.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
                ensure!(is_plain, "a secret's name is letters, digits, hyphens and underscores");
                Kind::Consumer
            }
        };
        Ok(Self { name: name.to_owned(), kind })
    }

    /// How soon a secret that was just added takes effect.
    pub fn takes_effect(&self) -> &'static str {
        match self.kind {
            Kind::Endpoint(_) => "accepts it within ten seconds",
            Kind::Forwarder => "signs with it within five minutes",
            Kind::Consumer => "has it within five minutes",
        }
    }

    /// Adds the secret in `text`, as it was typed or saved, and gives its fingerprint. An endpoint's other secrets stay
    /// valid. A consumer's secret replaces the one with its name.
    pub async fn add(&self, stack: &Stack, text: &str, adding: Adding) -> Result<String> {
        if let Kind::Consumer = self.kind {
            let text = text.trim_start_matches('\u{feff}').trim();
            ensure!(!text.is_empty(), "the secret is blank");
            parameter::change(stack, &stack.parameter("secrets", &self.name), |_| text.to_owned()).await?;
            return Ok(Secret::fingerprint_of(text));
        }
        let mut secret = vet::only_secret_in(text)?;
        if adding == Adding::VerifyToken {
            secret = Secret::new(&format!("{}{}", Secrets::TOKEN_PREFIX, secret.expose())).unwrap_or(secret);
        } else {
            vet::check(self.provider(), &secret, adding)
                .with_context(|| format!("that cannot be {}'s secret", self.name))?;
        }
        self.put_first(stack, &secret).await?;
        Ok(secret.fingerprint())
    }

    /// Makes a random secret in the form that its owner needs, and adds it.
    pub async fn generate(&self, stack: &Stack) -> Result<Secret> {
        let scheme = self.provider().and_then(|provider| provider.schemes().first()).unwrap_or(&standard::V1);
        let (secret, private) = scheme.generate(&platform::random())?;
        if let Some(private) = private {
            ensure!(stack.is_local, "this provider makes its own key pair; store the public key with `secrets add`");
            parameter::change(stack, &stack.parameter("senders", &self.name), |_| private.expose().to_owned()).await?;
        }
        self.add(stack, secret.expose(), Adding::KeyUnchecked).await?;
        Ok(secret)
    }

    fn provider(&self) -> Option<&'static dyn Provider> {
        if let Kind::Endpoint(provider) = self.kind { Some(provider) } else { None }
    }

    async fn put_first(&self, stack: &Stack, secret: &Secret) -> Result<()> {
        let edit = |text: &str| format!("{}\n{}", secret.expose(), without(text, &secret.fingerprint()));
        parameter::change(stack, &stack.parameter("secrets", &self.name), edit).await
    }
}

/// The secrets under `name`, or else all of the stack's. A consumer's name stands for all of its own.
pub async fn list(stack: &Stack, name: Option<&str>) -> Result<Vec<Listed>> {
    let endpoints = stack.endpoints(None).await?;
    let mut owners: Vec<_> = endpoints.iter().map(|endpoint| endpoint.name.clone()).collect();
    for consumer in consumers(&endpoints) {
        if name.is_none_or(|name| name.split('/').next() == Some(&consumer)) {
            let names = stack.parameters_under(&stack.parameter("secrets", &consumer)).await?;
            owners.push(consumer.clone());
            owners.extend(names.into_keys().map(|secret| format!("{consumer}/{secret}")));
        }
    }
    if let Some(name) = name {
        owners.retain(|owner| owner == name || owner.split('/').next() == Some(name));
        if owners.is_empty() && !name.contains('/') {
            // This names the endpoints that there are.
            stack.endpoint(name).await?;
        }
    }
    let mut listed = Vec::new();
    for owner in owners {
        listed.extend(list_one(stack, &owner).await?);
    }
    Ok(listed)
}

/// The names of the consumers that some route has. The forwarder's secrets can be stored before it is used.
fn consumers(endpoints: &[Endpoint]) -> Vec<String> {
    let names = endpoints.iter().flat_map(Endpoint::consumers).chain([FORWARDER]);
    BTreeSet::from_iter(names.map(String::from)).into_iter().collect()
}

async fn list_one(stack: &Stack, name: &str) -> Result<Vec<Listed>> {
    let text = stack.secret_text("secrets", name).await?;
    let row = |fingerprint, kind, last_matched_at| Listed { endpoint: name.into(), fingerprint, kind, last_matched_at };
    if text.is_empty() {
        return Ok(Vec::new());
    }
    if is_any_text(name) {
        return Ok(vec![row(Secret::fingerprint_of(&text), "consumer's own", None)]);
    }
    let secrets: Vec<_> = Secret::each_line(&text).collect();
    let uses = stack.inbox.secret_uses(name, &Vec::from_iter(secrets.iter().map(Secret::fingerprint))).await?;
    let describe = |secret: &Secret| {
        let kind = if secret.expose().starts_with(Secrets::TOKEN_PREFIX) { "verify token" } else { "key" };
        row(secret.fingerprint(), kind, uses.get(&secret.fingerprint()).copied())
    };
    Ok(secrets.iter().map(describe).collect())
}

/// The planned removal of one secret. Nothing has changed yet.
pub struct Removal {
    pub secret: Listed,
    /// Why to think twice.
    pub risk: Option<String>,
}

impl Removal {
    pub async fn plan(stack: &Stack, name: &str, fingerprint: &str) -> Result<Self> {
        let all = list_one(stack, name).await?;
        let (mut named, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|secret| secret.fingerprint.eq_ignore_ascii_case(fingerprint));
        let unknown = || format!("{name} has no such secret; `hookctl secrets list {name}` shows the fingerprints");
        let secret = named.pop().with_context(unknown)?;
        let risk = if !others.iter().any(|other| other.kind == "key") {
            Some(format!("Without it, {name} has no secret."))
        } else {
            let recent = secret.last_matched_at.filter(|&at| at > Timestamp::now() - Duration::from_hours(24));
            recent.map(|at| format!("It last matched at {at:.0}."))
        };
        Ok(Self { secret, risk })
    }

    /// Reads the parameter afresh, since a secret may have been added while the question was open.
    pub async fn run(&self, stack: &Stack) -> Result<()> {
        let Listed { endpoint: name, fingerprint, .. } = &self.secret;
        let edit = |text: &str| {
            if is_any_text(name) && Secret::fingerprint_of(text) == *fingerprint {
                return String::new();
            }
            without(text, fingerprint)
        };
        parameter::change(stack, &stack.parameter("secrets", name), edit).await
    }
}

/// An endpoint's parameter without one secret. Comments stay.
fn without(text: &str, fingerprint: &str) -> String {
    let is_other = |line: &&str| Secret::new(line).is_none_or(|secret| secret.fingerprint() != fingerprint);
    text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).filter(is_other).collect::<Vec<_>>().join("\n")
}
