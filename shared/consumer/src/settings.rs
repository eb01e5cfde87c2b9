//! A consumer's settings, from the environment.

use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use platform::retry::backoff;
use platform::{Error, env};

use crate::pace::Pacer;

/// How many tries an event gets, unless the consumer's `max_tries` says otherwise.
pub const DEFAULT_MAX_TRIES: u32 = 20;
const DEFAULT_RETRY_BASE: Duration = Duration::from_secs(10);
const RETRY_CAP: Duration = Duration::from_hours(4);

pub(crate) struct Settings {
    /// Handlers at once in this instance.
    pub(crate) concurrency: usize,
    /// By default it follows from the function's timeout.
    pub(crate) handler_timeout: Option<Duration>,
    pub(crate) max_tries: u32,
    retry_base: Duration,
    /// For each route that has a `max_per_second`, by its id.
    pub(crate) pacers: HashMap<String, Pacer>,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self, Error> {
        Ok(Self {
            concurrency: env::optional("WEBHOOK_CONCURRENCY")?.map_or(10, NonZeroUsize::get),
            handler_timeout: env::seconds("WEBHOOK_HANDLER_TIMEOUT_SECS")?,
            max_tries: env::optional("WEBHOOK_MAX_TRIES")?.map_or(DEFAULT_MAX_TRIES, NonZeroU32::get),
            retry_base: env::seconds("WEBHOOK_RETRY_BASE_SECS")?.unwrap_or(DEFAULT_RETRY_BASE),
            pacers: pacers()?,
        })
    }

    /// The wait before the next try of a delivery that has used so many.
    pub(crate) fn retry_delay(&self, tries_used: u32) -> Duration {
        backoff(tries_used, self.retry_base, RETRY_CAP)
    }
}

fn pacers() -> Result<HashMap<String, Pacer>, Error> {
    const NAME: &str = "WEBHOOK_MAX_PER_SECOND";
    let mut pacers = HashMap::new();
    for (route_id, rate) in env::map::<f64>(NAME)? {
        if rate < 0.1 {
            return Err(Error::setting(NAME, format!("the rate of {route_id} must be at least 0.1")));
        }
        pacers.insert(route_id.clone(), Pacer::new(route_id, rate));
    }
    Ok(pacers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_last_more_than_a_day() {
        for _ in 0..1000 {
            let delays: Vec<_> =
                (1..DEFAULT_MAX_TRIES).map(|tries| backoff(tries, DEFAULT_RETRY_BASE, RETRY_CAP)).collect();
            assert!((7.5..=10.0).contains(&delays[0].as_secs_f64()));
            assert!(delays.iter().all(|delay| *delay <= RETRY_CAP));
            assert!(delays.iter().sum::<Duration>() > Duration::from_hours(28));
        }
    }
}
