//! `webhooks.yaml`, the one description of a stack. The Terraform module applies the same rules to it.

mod checkout;
mod route;
mod schema;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use inbox::DEFAULT_ROUTE;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::checkout::Checkout;
use self::schema::nearest;
use crate::input;
use crate::stack::{NO_CONSUMER, OUR_FUNCTIONS};

pub const FILE_NAME: &str = "webhooks.yaml";

/// A stack file that has passed every check, with its defaults filled in.
#[derive(Debug, Serialize, Deserialize)]
pub struct StackFile {
    pub name: String,
    pub endpoints: BTreeMap<String, EndpointSettings>,
    /// Every consumer that an endpoint names.
    pub consumers: BTreeMap<String, Value>,
    /// The settings that only Terraform and `make dev` act on.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EndpointSettings {
    #[serde(default)]
    pub function: String,
    pub options: BTreeMap<String, String>,
    /// Without these, the settings of its one route are among `others`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routes: Option<BTreeMap<String, Map<String, Value>>>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

/// The stack file in `directory` or the nearest one above it.
pub fn find(directory: &Path) -> Option<PathBuf> {
    directory.ancestors().map(|directory| directory.join(FILE_NAME)).find(|path| path.is_file())
}

impl StackFile {
    /// Reads a file. With a checkout, it also checks that the providers and consumers which it names are there.
    pub fn read(path: &Path, checkout: Option<&Checkout>) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes, checkout).with_context(|| format!("in {}", path.display()))
    }

    pub fn parse(bytes: &[u8], checkout: Option<&Checkout>) -> Result<Self> {
        let text = input::text(bytes, "file")?;
        let mut settings = yaml(text.trim_start_matches('\u{feff}'))?;
        let as_given = settings.clone();
        schema::check_and_fill(&mut settings)?;

        let mut file: Self = serde_json::from_value(settings)?;
        for (name, endpoint) in &mut file.endpoints {
            if endpoint.function.is_empty() {
                endpoint.function.clone_from(name);
            }
            if endpoint.routes.is_some() {
                for setting in schema::route_settings() {
                    ensure!(
                        as_given["endpoints"][name][setting].is_null(),
                        "endpoints.{name}.{setting} is in the wrong place. With `routes`, it belongs under a route."
                    );
                    endpoint.others.remove(setting);
                }
            }
            endpoint.check(name, checkout)?;
        }
        let routes = file.endpoints.values().flat_map(EndpointSettings::each_route);
        let used = routes.filter_map(|(_, settings)| settings["consumer"].as_str());
        let used: Vec<_> = used.filter(|&consumer| consumer != NO_CONSUMER).collect();
        if let Some(unused) = file.consumers.keys().find(|name| !used.contains(&name.as_str())) {
            bail!("consumers.{unused} is no endpoint's consumer.{}", did_you_mean(unused, &used));
        }
        for name in used {
            ensure!(!file.endpoints.contains_key(name), "endpoints.{name} has a consumer's name; rename the endpoint");
            file.consumers.entry(name.to_owned()).or_insert_with(schema::default_consumer);
        }
        Ok(file)
    }
}

impl EndpointSettings {
    fn each_route(&self) -> Vec<(&str, &Map<String, Value>)> {
        match &self.routes {
            Some(routes) => routes.iter().map(|(name, settings)| (name.as_str(), settings)).collect(),
            None => vec![(DEFAULT_ROUTE, &self.others)],
        }
    }

    /// The rules that a schema cannot state.
    fn check(&self, name: &str, checkout: Option<&Checkout>) -> Result<()> {
        let function = &self.function;
        ensure!(
            !name.ends_with("-dead") && !name.ends_with("-spill"),
            "endpoints.{name} has a name that is kept for queues; do not end it in -dead or -spill"
        );
        let is_a_consumer = checkout.is_some_and(|checkout| checkout.consumers.iter().any(|other| other == name));
        ensure!(
            !OUR_FUNCTIONS.contains(&name) && !is_a_consumer,
            "endpoints.{name} has the name of a shared function; rename the endpoint"
        );
        for (route, settings) in self.each_route() {
            let under = if self.routes.is_some() { format!(".routes.{route}") } else { String::new() };
            route::check(&format!("endpoints.{name}{under}"), route, settings, function, checkout)?;
        }

        let Some(Checkout { providers, .. }) = checkout else { return Ok(()) };
        if !providers.contains(function) {
            let nearest = did_you_mean(function, providers);
            bail!(
                "endpoints.{name}: functions/ has no provider {function}.{nearest} To name an endpoint freely, set its `function`."
            );
        }
        // A provider that is newer than this hookctl has options that it cannot know.
        if let Some(known) = catalog::find(function).map(|entry| entry.provider.options())
            && let Some(unknown) = self.options.keys().find(|option| !known.contains(&option.as_str()))
        {
            bail!("endpoints.{name}.options.{unknown} is not an option of {function}.{}", did_you_mean(unknown, known));
        }
        Ok(())
    }
}

fn did_you_mean(wrong: &str, known: &[impl AsRef<str>]) -> String {
    nearest(wrong, known.iter().map(AsRef::as_ref)).map_or(String::new(), |name| format!(" Did you mean {name}?"))
}

/// Text copied from a web page has these in its indentation or after a name's colon, where they look like spaces.
fn has_no_break_space(line: &str) -> bool {
    let after_name = line.trim_start_matches(|c: char| c.is_alphanumeric() || " _-".contains(c));
    after_name.trim_start_matches(':').starts_with('\u{a0}')
}

fn yaml(text: &str) -> Result<Value> {
    if let Some(index) = text.lines().position(has_no_break_space) {
        bail!("line {} has a no-break space, which YAML does not take for a space; type its spaces again", index + 1);
    }
    let mut document: yaml_serde::Value = yaml_serde::from_str(text).map_err(|cause| {
        let has_tab = |line: &str| line.trim_start_matches(' ').starts_with('\t');
        match text.lines().position(has_tab) {
            Some(index) => anyhow!("line {} is indented with a tab, which YAML does not allow; use spaces", index + 1),
            None => anyhow!("this is not YAML: {cause}"),
        }
    })?;
    document.apply_merge()?;
    serde_json::to_value(document).context("every setting's name must be plain text")
}
