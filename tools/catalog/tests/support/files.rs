//! Files of the checkout that a provider may or may not have.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

pub fn read(path: &str) -> Option<String> {
    match fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        text => Some(text.expect(path)),
    }
}

pub fn vectors(path: &str) -> Option<Vec<Value>> {
    Some(serde_json::from_str(&read(path)?).expect(path))
}
