//! The secrets that each route signs with.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use consumer::Failure;
use platform::{Aws, Error, Reload, SecretStore, env};
use routes::{Settings, SignAs};
use tokio::time::Instant;
use verify::Secrets;

const READ_WITHIN: Duration = Duration::from_secs(3);

pub struct SigningSecrets {
    aws: Arc<Aws>,
    /// The parameter that holds the forwarder's own. An endpoint's is beside it, and a route's is under it.
    parameter: String,
    by_parameter: Mutex<HashMap<String, Arc<SecretStore>>>,
}

/// The secrets of one route.
pub struct Signer {
    store: Arc<SecretStore>,
    /// The hookctl command that stores one.
    remedy: String,
}

impl SigningSecrets {
    pub fn from_env(aws: Arc<Aws>) -> Result<Self, Error> {
        Ok(Self { aws, parameter: env::required("WEBHOOK_SECRETS_PARAMETER")?, by_parameter: Mutex::default() })
    }

    pub fn for_route(&self, endpoint: &str, route: &str, settings: &Settings) -> Signer {
        let (parameter, remedy) = if settings.sign_as == Some(SignAs::Provider) {
            let (folder, _) = self.parameter.rsplit_once('/').unwrap_or_default();
            (format!("{folder}/{endpoint}"), format!("add {endpoint}"))
        } else if settings.own_signing_secret == Some(true) {
            (format!("{}/{endpoint}.{route}", self.parameter), format!("generate {endpoint} --route {route}"))
        } else {
            (self.parameter.clone(), "generate forwarder".to_owned())
        };
        let mut stores = self.by_parameter.lock().unwrap_or_else(PoisonError::into_inner);
        let store =
            stores.entry(parameter).or_insert_with_key(|name| SecretStore::new(self.aws.clone(), name.clone()).into());
        Signer { store: store.clone(), remedy }
    }
}

impl Signer {
    /// At least one.
    pub async fn current(&self) -> Result<Arc<Secrets>, Failure> {
        let secrets = self.store.current(Instant::now() + READ_WITHIN).await;
        if !secrets.keys().is_empty() {
            return Ok(secrets);
        }
        if let Reload::Failed(error) = self.reload().await {
            return Err(Failure::wait(error));
        }
        let secrets = self.store.current(Instant::now() + READ_WITHIN).await;
        if secrets.keys().is_empty() {
            return Err(format!("there is no secret to sign with; run `hookctl secrets {}`", self.remedy).into());
        }
        Ok(secrets)
    }

    /// Looks for a secret that was added a moment ago.
    pub async fn reload(&self) -> Reload {
        self.store.reload(Instant::now() + READ_WITHIN).await
    }
}
