//! Where a function finds an endpoint's routes.

use std::collections::HashMap;
use std::sync::Arc;

use platform::{Aws, Error, env};
use tokio::sync::OnceCell;

use crate::{Routes, Settings};

/// An endpoint with routes has a parameter that lists them. Any other needs no call to AWS.
///
/// Each is read once. When one changes, Terraform also changes the functions' environment, so Lambda starts them anew.
pub struct RouteStore {
    aws: Arc<Aws>,
    routed: HashMap<String, OnceCell<Arc<Routes>>>,
    plain: Arc<Routes>,
}

impl RouteStore {
    /// Reads nothing yet.
    pub fn from_env(aws: Arc<Aws>) -> Self {
        let routed = env::list("WEBHOOK_ROUTED_ENDPOINTS").into_iter().map(|name| (name, OnceCell::new())).collect();
        Self { aws, routed, plain: Routes::only_the_default(Settings::default()).into() }
    }

    /// The endpoints that have a parameter.
    pub fn routed_endpoints(&self) -> impl Iterator<Item = &str> {
        self.routed.keys().map(String::as_str)
    }

    /// The routes of this endpoint.
    pub async fn of(&self, endpoint: &str) -> Result<Arc<Routes>, Error> {
        match self.routed.get(endpoint) {
            Some(routes) => routes.get_or_try_init(|| self.read(endpoint)).await.cloned(),
            None => Ok(self.plain.clone()),
        }
    }

    async fn read(&self, endpoint: &str) -> Result<Arc<Routes>, Error> {
        let name = format!("{}/{endpoint}", env::required("WEBHOOK_ROUTES_PARAMETER")?);
        match self.aws.parameter(&name).await? {
            Some(text) => Ok(Routes::parse(&text)?.into()),
            None => Err(Error::setting("the endpoint's routes", format!("{name} is missing; apply Terraform again"))),
        }
    }
}
