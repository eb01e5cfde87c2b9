//! The JSON reader against `serde_json`, and every provider's ids and batches.
#![no_main]

use serde_json::Value;
use verify::Json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let request = fuzz::request(input);
    if let Ok(tree) = serde_json::from_slice(&request.body) {
        agrees(&Json::new(&request.body), &tree);
    }
    fuzz::hostile::is_read_by_all(request);
});

fn agrees(json: &Json, tree: &Value) {
    let children: Vec<_> = match tree {
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect(),
        _ => return,
    };
    for (key, value) in children {
        let pointer = format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::String(text) => assert_eq!(json.text(&pointer).as_ref(), Some(text)),
            _ => assert_eq!(json.text(&pointer).is_some(), value.is_number() || value.is_boolean()),
        }
        agrees(&json.at(&pointer).expect("serde_json found it"), value);
    }
}
