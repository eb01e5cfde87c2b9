//! Checks settings against the module's JSON Schema, and fills in its defaults.
//!
//! A general validator cannot say which setting was meant, so this reads the few keywords that the schema uses. Like
//! Terraform, it takes `"512"` for a number and `true` for text where that is what the setting needs.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex_lite::Regex;
use serde_json::{Map, Value, json};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../infra/module/webhooks.schema.json")).expect("the schema is JSON")
});

pub(super) fn check_and_fill(settings: &mut Value) -> Result<()> {
    check(settings, &SCHEMA, "")
}

/// The settings of a consumer that the file does not list.
pub(super) fn default_consumer() -> Value {
    let mut settings = json!({});
    check(&mut settings, &SCHEMA["properties"]["consumers"]["additionalProperties"], "").expect("defaults are valid");
    settings
}

/// The names of a route's settings.
pub(super) fn route_settings() -> impl Iterator<Item = &'static String> {
    route_schema().as_object().into_iter().flat_map(Map::keys)
}

fn route_schema() -> &'static Value {
    &SCHEMA["properties"]["endpoints"]["additionalProperties"]["properties"]["routes"]["additionalProperties"]["properties"]
}

/// Follows a `$ref`.
fn resolve(schema: &Value) -> &Value {
    schema["$ref"].as_str().and_then(|place| SCHEMA.pointer(place.trim_start_matches('#'))).unwrap_or(schema)
}

/// The known name that looks most like `wrong`.
pub(super) fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    known.max_by(|one, other| likeness(one).total_cmp(&likeness(other)))
}

/// `path` names `value`, as in `endpoints.stripe.memory_mb`. It is empty for the whole file.
fn check(value: &mut Value, schema: &Value, path: &str) -> Result<()> {
    let name = if path.is_empty() { "the file" } else { path };
    // Where the schema lists several types, the first is the one that the others are turned into. A map stays one.
    let may_be_a_map = schema["type"].as_array().is_some_and(|kinds| kinds.contains(&json!("object")));
    let kind = match schema["type"].as_str().or(schema["type"][0].as_str()) {
        _ if value.is_object() && may_be_a_map => "object",
        Some("string") if value.is_object() => bail!("{name} must be text; if it starts with {{, put it in 'quotes'"),
        first => first.unwrap_or_default(),
    };
    let Some(converted) = convert(value.take(), kind) else { bail!("{name} must be {}", describe(kind)) };
    *value = converted;

    if let Some(allowed) = schema["enum"].as_array() {
        let list: Vec<_> = allowed.iter().map(|choice| choice.to_string().replace('"', "")).collect();
        ensure!(allowed.contains(value), "{name} must be one of: {}", list.join(", "));
    }
    match value {
        Value::Object(members) => check_members(members, schema, path)?,
        Value::Array(items) if items.is_empty() && schema["minItems"] == 1 => bail!("{name} must list at least one"),
        Value::Array(items) => items.iter_mut().try_for_each(|item| check(item, &schema["items"], path))?,
        Value::String(text) => check_pattern(text, schema, name)?,
        Value::Number(number) => {
            let (number, least, most) = (number.as_f64(), &schema["minimum"], &schema["maximum"]);
            ensure!(least.is_null() || number >= least.as_f64(), "{name} must be at least {least}");
            ensure!(most.is_null() || number <= most.as_f64(), "{name} must be at most {most}");
        }
        Value::Bool(_) | Value::Null => {}
    }
    Ok(())
}

fn check_members(members: &mut Map<String, Value>, schema: &Value, path: &str) -> Result<()> {
    let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let Some(settings) = schema["properties"].as_object() else {
        // The user chooses these names, as for endpoints.
        let count = members.len() as u64;
        let (least, most) = (schema["minProperties"].as_u64(), schema["maxProperties"].as_u64());
        if let Some((least, most)) = least.zip(most) {
            ensure!((least..=most).contains(&count), "{path} must list {least} to {most}, and lists {count}");
        }
        for (name, member) in members {
            // A setting that is indented too little turns up among the names.
            let is_a_setting = !member.is_object() && !member.is_null() && !homes_of(name).is_empty();
            if is_a_setting && schema["additionalProperties"]["type"][0] == "object" {
                bail!("{} is in the wrong place. It belongs {}.", path_of(name), homes_of(name).join(" or "));
            }
            check_pattern(name, &schema["propertyNames"], &format!("the name {}", path_of(name)))?;
            check(member, &schema["additionalProperties"], &path_of(name))?;
        }
        return Ok(());
    };

    if let Some(unknown) = members.keys().find(|name| !settings.contains_key(*name)) {
        let (homes, path) = (homes_of(unknown), path_of(unknown));
        ensure!(homes.is_empty(), "{path} is in the wrong place. It belongs {}.", homes.join(" or "));
        let nearest = nearest(unknown, settings.keys().map(String::as_str)).unwrap_or_default();
        bail!("{path} is not a setting. The nearest is {nearest}.");
    }
    // A setting with nothing after its colon is one that is left out.
    members.retain(|_, member| !member.is_null());
    for (name, setting) in settings {
        let setting = resolve(setting);
        if let Some(member) = members.get_mut(name) {
            check(member, setting, &path_of(name))?;
        } else if let Some(default) = setting.get("default") {
            members.insert(name.clone(), default.clone());
        } else if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))) {
            bail!("{} is missing", path_of(name));
        }
    }
    Ok(())
}

fn check_pattern(text: &str, schema: &Value, name: &str) -> Result<()> {
    if let Some(pattern) = schema["pattern"].as_str() {
        let advice = schema["patternErrorMessage"].as_str().unwrap_or(pattern);
        ensure!(Regex::new(pattern)?.is_match(text), "{name} is not valid: {advice}");
    }
    Ok(())
}

/// `None` if `value` cannot stand for a `kind`.
fn convert(value: Value, kind: &str) -> Option<Value> {
    match (kind, value) {
        ("object", Value::Null) => Some(json!({})),
        ("string", scalar @ (Value::Number(_) | Value::Bool(_))) => Some(scalar.to_string().into()),
        ("integer" | "number" | "boolean", Value::String(text)) => {
            convert(text.parse().ok().filter(|parsed: &Value| !parsed.is_string())?, kind)
        }
        ("integer", Value::Number(number)) => number.as_f64().filter(|n| n.fract() == 0.0).map(|n| json!(n as i64)),
        ("object", value @ Value::Object(_))
        | ("array", value @ Value::Array(_))
        | ("string", value @ Value::String(_))
        | ("number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_)) => Some(value),
        _ => None,
    }
}

fn describe(kind: &str) -> &'static str {
    match kind {
        "object" => "a map of names and values, each name followed by a colon and a space",
        "array" => "a list, such as [one, two]",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        _ => "text",
    }
}

/// Each place in the file that has a setting with this name.
fn homes_of(name: &str) -> Vec<&'static str> {
    let top = &SCHEMA["properties"];
    let places = [
        ("at the top of the file", top),
        ("under an endpoint", &top["endpoints"]["additionalProperties"]["properties"]),
        ("under a route", route_schema()),
        ("under consumers.<name>", &top["consumers"]["additionalProperties"]["properties"]),
        ("under http_api", &top["http_api"]["properties"]),
        ("under http_api.domain", &top["http_api"]["properties"]["domain"]["properties"]),
    ];
    places.into_iter().filter(|(_, settings)| settings.get(name).is_some()).map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_functions_fall_back_on_the_schemas_defaults() {
        let top = &SCHEMA["properties"];
        assert_eq!(top["name"]["default"], crate::stack::DEFAULT_NAME);
        assert_eq!(top["retention_days"]["default"], inbox::DEFAULT_RETENTION_DAYS);
        assert_eq!(default_consumer()["max_tries"], consumer::DEFAULT_MAX_TRIES);
    }
}
