//! `secrets`: one SSM parameter an endpoint, one secret a line, newest first.

use std::io::{IsTerminal, stdin};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use inbox::table::{Key, SECRET_USED};
use jiff::Timestamp;
use serde::Serialize;
use verify::{Provider, Secret, Secrets, standard};

use crate::output::{self, Format, or_dash};
use crate::stack::{FORWARDER, Stack};
use crate::{Verdict, bulk, input, parameter, query};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a secret, from a prompt or standard input. The endpoint's other secrets stay valid
    #[command(after_help = "Examples:\n  hookctl secrets add stripe\n  hookctl secrets add stripe < secret.txt")]
    Add {
        /// An endpoint, or `forwarder`
        endpoint: String,
        /// It is the token for Meta's handshake, not a signing secret
        #[arg(long)]
        verify_token: bool,
        /// Add it even if it looks like a mistake
        #[arg(long)]
        force: bool,
        /// Catches a secret given as an argument, which the usual error would print.
        #[arg(hide = true, allow_hyphen_values = true)]
        stray: Option<String>,
    },
    /// Make a random secret, add it and print it, for a sender that lets you choose
    #[command(after_help = "Examples:\n  hookctl secrets generate github\n  hookctl secrets generate forwarder")]
    Generate {
        /// An endpoint, or `forwarder`
        endpoint: String,
    },
    /// List fingerprints, and when each secret last signed a new event
    #[command(after_help = "Example:\n  hookctl secrets list stripe")]
    List {
        /// An endpoint, or `forwarder` [default: all]
        endpoint: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Remove a secret. Receivers stop accepting it within five minutes
    #[command(after_help = "Example:\n  hookctl secrets remove stripe 3fa9c1d2")]
    Remove {
        endpoint: String,
        fingerprint: String,
        /// Do not ask, even if it is the last one or was used in the past day
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Serialize)]
struct Listed {
    endpoint: String,
    fingerprint: String,
    kind: &'static str,
    last_matched_at: Option<Timestamp>,
}

impl Command {
    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::Add { endpoint, verify_token, force, stray } => {
                ensure!(
                    stray.is_none(),
                    "a secret is never an argument, which stays in the shell's history; leave it out to be asked"
                );
                let provider = provider(stack, &endpoint).await?;
                let mut secret = ask()?;
                if verify_token {
                    secret = Secret::new(&format!("{}{}", Secrets::TOKEN_PREFIX, secret.expose())).unwrap_or(secret);
                } else {
                    vet(provider, &secret, force).with_context(|| format!("that cannot be {endpoint}'s secret"))?;
                }
                add(stack, &endpoint, secret).await?;
            }
            Self::Generate { endpoint } => {
                let scheme = provider(stack, &endpoint).await?.and_then(|provider| provider.schemes().first());
                let (secret, private) = scheme.unwrap_or(&standard::V1).generate(&inbox::random())?;
                if let Some(private) = private {
                    ensure!(
                        stack.is_local,
                        "this provider makes its own key pair; store the public key with `secrets add`"
                    );
                    parameter::change(stack, &stack.parameter("senders", &endpoint), |all| *all = vec![private])
                        .await?;
                }
                add(stack, &endpoint, secret.clone()).await?;
                output::line(secret.expose())?;
            }
            Self::List { endpoint, format } => {
                let names = match endpoint {
                    Some(name) if name == FORWARDER => vec![name],
                    Some(name) => vec![stack.endpoint(&name).await?.name],
                    None => stack
                        .endpoints(None)
                        .await?
                        .into_iter()
                        .map(|found| found.name)
                        .chain([FORWARDER.into()])
                        .collect(),
                };
                let mut rows = Vec::new();
                for name in names {
                    rows.extend(list(stack, &name, &lines(stack, &name).await?).await?);
                }
                let cells = |row: &Listed| {
                    [
                        row.endpoint.clone(),
                        row.fingerprint.clone(),
                        row.kind.into(),
                        or_dash(row.last_matched_at.map(output::time)),
                    ]
                };
                format.rows(
                    &rows,
                    ["ENDPOINT", "FINGERPRINT", "KIND", "LAST MATCHED"],
                    cells,
                    "No secrets; `hookctl secrets add` stores one.",
                )?;
            }
            Self::Remove { endpoint, fingerprint, yes } => return remove(stack, &endpoint, &fingerprint, yes).await,
        }
        Ok(true)
    }
}

/// `None` for the forwarder, which signs as Standard Webhooks.
async fn provider(stack: &Stack, name: &str) -> Result<Option<&'static dyn Provider>> {
    if name == FORWARDER { Ok(None) } else { stack.endpoint(name).await?.provider().map(Some) }
}

fn ask() -> Result<Secret> {
    let text = match stdin().is_terminal() {
        true => dialoguer::Password::new().with_prompt("Secret").allow_empty_password(true).interact()?,
        false => input::secret_text(Path::new("-"))?,
    };
    let secret = Secret::new(&text).context("the secret is blank")?;
    ensure!(
        !secret.expose().contains(['\n', '\r']),
        "that is several lines; give one secret, on one line and without PEM markers"
    );
    Ok(secret)
}

fn vet(provider: Option<&dyn Provider>, secret: &Secret, force: bool) -> Result<()> {
    if let Some(reason) = looks_mistaken(provider, secret).filter(|_| !force) {
        bail!("{reason}. If it really is the secret, pass --force");
    }
    Ok(provider.map_or_else(|| standard::V1.verifying_key(secret).map(drop), |provider| provider.check_key(secret))?)
}

pub fn looks_mistaken(provider: Option<&dyn Provider>, secret: &Secret) -> Option<&'static str> {
    let text = secret.expose();
    let is_variable =
        |name: &str| name.contains('_') && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    if ['"', '\'', '“', '‘'].iter().any(|&quote| text.starts_with(quote)) && text.ends_with(['"', '\'', '”', '’'])
    {
        Some("it is in quotes, which would be part of the key")
    } else if text.trim_start_matches("export ").split_once('=').is_some_and(|(name, _)| is_variable(name)) {
        Some("it is a NAME=value line, and the name would be part of the key")
    } else {
        provider?.mistaken_secret(text)
    }
}

async fn lines(stack: &Stack, name: &str) -> Result<Vec<Secret>> {
    Ok(Secret::each_line(&stack.secret_text("secrets", name).await?).collect())
}

async fn add(stack: &Stack, name: &str, secret: Secret) -> Result<()> {
    let fingerprint = secret.fingerprint();
    let put_first = |all: &mut Vec<Secret>| {
        all.retain(|other| other.expose() != secret.expose());
        all.insert(0, secret);
    };
    parameter::change(stack, &stack.parameter("secrets", name), put_first).await?;
    let when = if name == FORWARDER { "signs with it within five minutes" } else { "accepts it within ten seconds" };
    output::note(format!("Added {fingerprint}; {name} {when}."));
    Ok(())
}

async fn list(stack: &Stack, name: &str, secrets: &[Secret]) -> Result<Vec<Listed>> {
    let key = |secret: &Secret| Key::of_endpoint(name, format!("{SECRET_USED}{}", secret.fingerprint()));
    let used = query::notes(&stack.inbox, &secrets.iter().map(key).collect::<Vec<_>>()).await?;
    let row = |secret: &Secret| Listed {
        endpoint: name.to_owned(),
        fingerprint: secret.fingerprint(),
        kind: if secret.expose().starts_with(Secrets::TOKEN_PREFIX) { "verify token" } else { "key" },
        last_matched_at: used.get(&key(secret)).and_then(|note| Timestamp::from_millisecond(note.at).ok()),
    };
    Ok(secrets.iter().map(row).collect())
}

async fn remove(stack: &Stack, name: &str, fingerprint: &str, yes: bool) -> Verdict {
    let all = lines(stack, name).await?;
    let (removed, kept): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|secret| secret.fingerprint().eq_ignore_ascii_case(fingerprint));
    let found = list(stack, name, &removed).await?.pop();
    let found = found
        .with_context(|| format!("{name} has no such secret; `hookctl secrets list {name}` shows the fingerprints"))?;
    let recent = found.last_matched_at.filter(|at| *at > Timestamp::now() - Duration::from_hours(24));
    let risk = match recent {
        _ if Secrets::from_iter(kept).keys().is_empty() => Some(format!("Without it, {name} has no secret.")),
        Some(at) => Some(format!("It last matched at {}.", output::time(at))),
        None => None,
    };
    if let Some(risk) = risk.filter(|_| !yes)
        && !bulk::confirm(&format!("{risk} Remove it?"), "--yes")?
    {
        return Ok(false);
    }
    // Not `kept`: a secret may have been added while the question was open.
    let leave_out = |all: &mut Vec<Secret>| all.retain(|secret| secret.fingerprint() != found.fingerprint);
    parameter::change(stack, &stack.parameter("secrets", name), leave_out).await?;
    output::note(format!("Removed {}; it stops working within five minutes.", found.fingerprint));
    Ok(true)
}
