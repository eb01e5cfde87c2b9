//! One SSM parameter's secrets, kept fresh without a deploy.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;
use tokio::time::Instant;
use verify::Secrets;

use crate::log::Line;
use crate::{Aws, Error, pause};

const MAX_AGE: Duration = Duration::from_mins(5);
/// SSM allows an account 40 reads a second, which forged requests must not use up.
const MIN_GAP: Duration = Duration::from_secs(10);
/// With no secret at all, every delivery is failing.
const MIN_GAP_WHEN_EMPTY: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_millis(900);

pub struct SecretStore {
    aws: Arc<Aws>,
    pub parameter: String,
    /// Held through a load, so that handlers which run at once share it.
    state: Mutex<State>,
}

/// Times are on the wall clock, which runs while the function is frozen.
struct State {
    secrets: Arc<Secrets>,
    loaded: SystemTime,
    /// The last reload, other than a successful routine one.
    reloaded: SystemTime,
}

impl Aws {
    /// `None` if the parameter does not exist.
    pub async fn parameter(&self, name: &str) -> Result<Option<String>, Error> {
        Ok(self.parameter_and_version(name).await?.map(|(text, _)| text))
    }

    pub async fn parameter_and_version(&self, name: &str) -> Result<Option<(String, i64)>, Error> {
        let get = self.ssm().get_parameter().name(name).with_decryption(true);
        match get.send().await.map_err(|error| Error::aws("SSM GetParameter", error)) {
            Ok(reply) => Ok(reply.parameter.and_then(|parameter| Some((parameter.value?, parameter.version)))),
            Err(error) if error.is("ParameterNotFound") => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl SecretStore {
    pub fn new(aws: Arc<Aws>, parameter: String) -> Self {
        let state = State { secrets: Arc::default(), loaded: SystemTime::UNIX_EPOCH, reloaded: SystemTime::UNIX_EPOCH };
        Self { aws, parameter, state: state.into() }
    }

    /// The secrets, at most five minutes old unless SSM is failing.
    pub async fn current(&self) -> Arc<Secrets> {
        let mut state = self.state.lock().await;
        if older(state.loaded, MAX_AGE) && state.may_reload() && !Box::pin(self.load(&mut state)).await {
            state.reloaded = SystemTime::now();
        }
        state.secrets.clone()
    }

    /// Looks for a secret that was added a moment ago. `None` if the last look was too recent, or this one failed.
    pub async fn reload(&self) -> Option<Arc<Secrets>> {
        let mut state = self.state.lock().await;
        state.may_reload().then(|| state.reloaded = SystemTime::now())?;
        Box::pin(self.load(&mut state)).await.then(|| state.secrets.clone())
    }

    async fn load(&self, state: &mut State) -> bool {
        let fetch = async {
            let mut attempt = 2;
            loop {
                match self.aws.parameter(&self.parameter).await {
                    // A burst of cold starts: spread out, and keep trying for as long as the sender can wait.
                    Err(error) if error.is("ThrottlingException") => pause(attempt).await,
                    other => return other,
                }
                attempt += 1;
            }
        };
        match Error::by(Instant::now() + MAX_WAIT, "SSM GetParameter", fetch).await {
            Ok(text) => {
                state.secrets = Secrets::parse(&text.unwrap_or_default()).into();
                state.loaded = SystemTime::now();
                true
            }
            Err(error) => {
                Line::new("secrets_not_loaded").with("parameter", &self.parameter).cause(error).print();
                false
            }
        }
    }
}

impl State {
    fn may_reload(&self) -> bool {
        older(self.reloaded, if self.secrets.keys().is_empty() { MIN_GAP_WHEN_EMPTY } else { MIN_GAP })
    }
}

fn older(time: SystemTime, than: Duration) -> bool {
    !time.elapsed().is_ok_and(|age| age < than)
}
