//! The ways in which common libraries write the same JSON.

use std::collections::BTreeSet;

use serde_json::Value;

/// A string as JSON: as JavaScript, Go, PHP and Python write it.
pub const ESCAPES: [fn(&str) -> String; 4] = [
    quoted,
    |text| quoted(text).replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
    |text| platform::json::ascii(quoted(text).replace('/', "\\/")),
    |text| platform::json::ascii(quoted(text)),
];

/// Its description, the text after a colon, and the indent. With no indent, that text also follows a comma.
const LAYOUTS: [(&str, &str, &str); 4] = [
    ("as compact JSON", "", ""),
    ("as JSON with a space after each comma and colon", " ", ""),
    ("as JSON indented by two spaces", " ", "  "),
    ("as JSON indented by four spaces", " ", "    "),
];

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// `json` in each layout and style of escape, with its keys as they are and sorted.
pub fn spellings(json: &str) -> Vec<(&'static str, String)> {
    let Ok(sorted) = serde_json::from_str::<Value>(json).map(|value| value.to_string()) else { return Vec::new() };
    let mut all = BTreeSet::new();
    for tokens in [tokens(json), tokens(&sorted)] {
        for escape in ESCAPES {
            let respell = |token: &&str| {
                serde_json::from_str::<String>(token).map_or_else(|_| token.to_string(), |text| escape(&text))
            };
            let tokens: Vec<_> = tokens.iter().map(respell).collect();
            all.extend(LAYOUTS.map(|(how, space, indent)| (how, lay_out(&tokens, space, indent))));
        }
    }
    all.into_iter().collect()
}

/// `json` indented, with its keys, strings and numbers as they are. `None` if it is not JSON.
pub fn indented(json: &str) -> Option<String> {
    serde_json::from_str::<Value>(json).ok()?;
    Some(lay_out(&Vec::from_iter(tokens(json).into_iter().map(String::from)), " ", "  "))
}

/// Splits valid JSON. Going through `Value` would sort its keys and respell its numbers.
fn tokens(json: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), json.trim_start());
    while !rest.is_empty() {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let is_scalar = !rest.starts_with(['{', '}', '[', ']', ',', ':']) && values.next().is_some();
        let (token, after) = rest.split_at(if is_scalar { values.byte_offset().max(1) } else { 1 });
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

fn lay_out(tokens: &[String], space: &str, indent: &str) -> String {
    let (mut text, mut depth, mut previous) = (String::new(), 0_usize, "");
    for token in tokens {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token.as_str(), "}" | "]"));
        depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
        if !indent.is_empty() && (opened != closes || previous == ",") {
            text.extend(["\n", &indent.repeat(depth)]);
        } else if matches!(previous, ":" | ",") {
            text.push_str(space);
        }
        text.push_str(token);
        previous = token;
    }
    text
}
