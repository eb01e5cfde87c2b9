//! Settings from the environment. A blank variable is an absent one.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Error, json};

/// The variable's value, without white space around it.
pub fn text(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The items of a variable that has commas between them.
pub fn list(name: &str) -> Vec<String> {
    let all = text(name).unwrap_or_default();
    all.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// A variable that must be a JSON object if it is set.
pub fn map<T: DeserializeOwned>(name: &'static str) -> Result<HashMap<String, T>, Error> {
    let Some(all) = text(name) else { return Ok(HashMap::new()) };
    json::decode("JSON object", all.as_bytes()).map_err(|cause| Error::setting(name, cause))
}

/// A variable that must be set.
pub fn required(name: &'static str) -> Result<String, Error> {
    text(name).ok_or_else(|| Error::setting(name, "it is not set"))
}

/// A variable that must be a `T` if it is set.
pub fn optional<T: FromStr<Err: Display>>(name: &'static str) -> Result<Option<T>, Error> {
    text(name).map(|value| value.parse().map_err(|cause| Error::setting(name, cause))).transpose()
}

/// A variable that must be a whole number of seconds if it is set.
pub fn seconds(name: &'static str) -> Result<Option<Duration>, Error> {
    Ok(optional::<u32>(name)?.map(|seconds| Duration::from_secs(seconds.into())))
}
