//! A route's settings, as the stack file gives them, and the same made ready to run.

use std::collections::BTreeMap;

use inbox::DEFAULT_ROUTE;
use platform::{Error, json};
use serde::{Deserialize, Serialize};
use verify::Options;

use crate::{Program, Types};

/// What the stack file says about one route. docs/stack-file.md describes each setting.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the stack file's schema describes them")]
pub struct Settings {
    pub consumer: String,
    pub types: Option<Vec<String>>,
    pub filter: Option<String>,
    pub forward_url: Option<Text>,
    pub forward_headers: Option<BTreeMap<String, Text>>,
    pub transform: Option<String>,
    pub sign_as: Option<SignAs>,
    pub own_signing_secret: Option<bool>,
    pub max_per_second: Option<f64>,
}

impl Settings {
    /// The names of the secrets that its URL and headers stand for.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        let texts = self.forward_url.iter().chain(self.forward_headers.iter().flat_map(BTreeMap::values));
        texts.filter_map(|text| if let Text::Secret { secret } = text { Some(secret.as_str()) } else { None })
    }
}

/// A URL or a header's value.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged)]
pub enum Text {
    /// It stands in the stack file.
    Plain(String),
    /// It was stored with `hookctl secrets add forwarder/<secret>`.
    Secret {
        /// The secret's name.
        secret: String,
    },
}

/// Whose signature a forwarded request carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SignAs {
    /// The forwarder's, by Standard Webhooks.
    Standard,
    /// One that the provider might have made.
    Provider,
}

/// What is wrong with a glob or a jq program, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at line {line}, column {column} of `{text}`")]
pub struct Mistake {
    problem: String,
    line: usize,
    column: usize,
    /// That line.
    text: String,
}

impl Mistake {
    /// `offset` counts the bytes of `source` before the mistake.
    pub(crate) fn at(source: &str, offset: usize, problem: impl Into<String>) -> Self {
        let before = source.get(..offset.min(source.trim_end().len())).unwrap_or_default();
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Self { problem: problem.into(), line, column, text: source.lines().nth(line - 1).unwrap_or_default().into() }
    }
}

/// A route that is ready to run.
///
/// A mistake in it is kept, and fails each event that meets it. The endpoint's other routes then work as before.
pub struct Route {
    /// As they were given.
    pub settings: Settings,
    pub(crate) types: Option<Result<Types, Mistake>>,
    pub(crate) filter: Option<Result<Program, Mistake>>,
    pub(crate) transform: Option<Result<Program, Mistake>>,
}

impl Route {
    /// Compiles its globs and programs.
    pub fn new(settings: Settings) -> Self {
        Self {
            types: settings.types.as_deref().map(Types::new),
            filter: settings.filter.as_deref().map(Program::compile),
            transform: settings.transform.as_deref().map(Program::compile),
            settings,
        }
    }

    /// Whether its `types` leave out an event of this type, whatever its filter would say.
    pub fn leaves_out(&self, kind: Option<&str>) -> bool {
        matches!(&self.types, Some(Ok(types)) if !types.admit(kind))
    }

    /// The first setting that has a mistake, and that mistake.
    pub fn mistake(&self) -> Option<(&'static str, &Mistake)> {
        if let Some(Err(mistake)) = &self.types {
            return Some(("types", mistake));
        }
        if let Some(Err(mistake)) = &self.filter {
            return Some(("filter", mistake));
        }
        if let Some(Err(mistake)) = &self.transform {
            return Some(("transform", mistake));
        }
        None
    }
}

/// The routes of one endpoint.
#[derive(Default)]
pub struct Routes {
    /// Each route, by its name.
    pub by_name: BTreeMap<String, Route>,
    /// The endpoint's provider options, which signing as the provider needs.
    pub options: Options,
}

/// The parameter `routes/<endpoint>`.
#[derive(Deserialize)]
struct Parameter {
    routes: BTreeMap<String, Settings>,
    #[serde(default)]
    options: Options,
}

impl Routes {
    /// Those of an endpoint that has no parameter: the default route alone.
    pub fn only_the_default(settings: Settings) -> Self {
        Self { by_name: [(DEFAULT_ROUTE.to_owned(), Route::new(settings))].into(), options: Options::new() }
    }

    /// Reads the text of an endpoint's `routes` parameter.
    pub fn parse(text: &str) -> Result<Self, Error> {
        // Not `Error::Unreadable`, which would count as a fault of the event at hand, and for good.
        let Parameter { routes, options } = json::decode("parameter", text.as_bytes())
            .map_err(|cause| Error::setting("the endpoint's routes", cause))?;
        Ok(Self { by_name: routes.into_iter().map(|(name, settings)| (name, Route::new(settings))).collect(), options })
    }

    /// In alphabetical order.
    pub fn names(&self) -> Vec<&str> {
        self.by_name.keys().map(String::as_str).collect()
    }
}
