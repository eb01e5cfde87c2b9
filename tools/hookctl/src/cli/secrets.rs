use std::io::{IsTerminal, stdin};
use std::path::Path;

use anyhow::{Result, ensure};
use hookctl::secrets::{self, Adding, Listed, Owner, Removal};
use hookctl::stack::Stack;

use super::output::{self, Format, or_dash};
use super::{Verdict, arguments, bulk};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a secret, from a prompt or standard input. The endpoint's other secrets stay valid
    #[command(after_help = "Examples:
  hookctl secrets add stripe
  hookctl secrets add stripe < secret.txt
  hookctl secrets add worker/api-key")]
    Add {
        /// An endpoint, `forwarder`, or <consumer>/<name> for a handler's own secret
        endpoint: String,
        #[command(flatten)]
        route: OfRoute,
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
        /// An endpoint, `forwarder`, or <consumer>/<name>
        endpoint: String,
        #[command(flatten)]
        route: OfRoute,
    },
    /// List fingerprints, and when each secret last signed a new event
    #[command(after_help = "Example:\n  hookctl secrets list stripe")]
    List {
        /// An endpoint, a consumer, or `forwarder` [default: all]
        endpoint: Option<String>,
        #[command(flatten)]
        route: OfRoute,
        #[command(flatten)]
        format: Format,
    },
    /// Remove a secret. Functions stop using it within five minutes
    #[command(after_help = "Example:\n  hookctl secrets remove stripe 3fa9c1d2")]
    Remove {
        endpoint: String,
        fingerprint: String,
        #[command(flatten)]
        route: OfRoute,
        /// Do not ask, even if it is the last one or was used in the past day
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct OfRoute {
    /// The signing secret of this route of the endpoint, if it has `own_signing_secret`
    #[arg(long, requires = "endpoint")]
    route: Option<String>,
}

impl OfRoute {
    async fn name(&self, stack: &Stack, endpoint: String) -> Result<String> {
        secrets::name_of(stack, endpoint, self.route.as_deref()).await
    }
}

impl Command {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::List { .. })
    }

    pub async fn run(self, stack: &Stack) -> Verdict {
        match self {
            Self::Add { endpoint, route, verify_token, force, stray } => {
                ensure!(
                    stray.is_none(),
                    "a secret is never an argument, which stays in the shell's history; leave it out to be asked"
                );
                let adding = match (verify_token, force) {
                    (true, _) => Adding::VerifyToken,
                    (false, true) => Adding::KeyUnchecked,
                    (false, false) => Adding::Key,
                };
                let owner = Owner::find(stack, &route.name(stack, endpoint).await?).await?;
                note_added(&owner, &owner.add(stack, &ask()?, adding).await?);
            }
            Self::Generate { endpoint, route } => {
                let owner = Owner::find(stack, &route.name(stack, endpoint).await?).await?;
                let secret = owner.generate(stack).await?;
                note_added(&owner, &secret.fingerprint());
                output::line(secret.expose())?;
                ensure!(
                    !output::is_closed(),
                    "nobody read the new secret; remove {} and make another",
                    secret.fingerprint()
                );
            }
            Self::List { mut endpoint, route, format } => {
                if let Some(name) = endpoint {
                    endpoint = Some(route.name(stack, name).await?);
                }
                let header = ["ENDPOINT", "FINGERPRINT", "KIND", "LAST MATCHED"];
                let listed = secrets::list(stack, endpoint.as_deref()).await?;
                format.rows(&listed, header, cells, "No secrets are stored.")?;
            }
            Self::Remove { endpoint, fingerprint, route, yes } => {
                let removal = Removal::plan(stack, &route.name(stack, endpoint).await?, &fingerprint).await?;
                if let Some(risk) = &removal.risk
                    && !yes
                    && !bulk::confirm(&format!("{risk} Remove it?"))?
                {
                    return Ok(false);
                }
                removal.run(stack).await?;
                output::note(format!("Removed {}; it stops working within five minutes.", removal.secret.fingerprint));
            }
        }
        Ok(true)
    }
}

fn ask() -> Result<String> {
    if stdin().is_terminal() {
        return Ok(dialoguer::Password::new().with_prompt("Secret").allow_empty_password(true).interact()?);
    }
    arguments::secret_text(Path::new("-"))
}

fn note_added(owner: &Owner, fingerprint: &str) {
    let name = owner.name.split('/').next().unwrap_or_default();
    output::note(format!("Added {fingerprint}; {name} {}.", owner.takes_effect()));
}

fn cells(secret: &Listed) -> [String; 4] {
    let last_matched = or_dash(secret.last_matched_at.map(output::time));
    [secret.endpoint.clone(), secret.fingerprint.clone(), secret.kind.into(), last_matched]
}
