//! What the targets share. Each input is a request file, so the samples in `events/` are the seeds.

use std::sync::LazyLock;

use verify::{Provider, Request, Secrets};

#[path = "../../tools/catalog/tests/support/hostile.rs"]
pub mod hostile;

pub static ENDPOINTS: LazyLock<Vec<(&dyn Provider, Secrets)>> =
    LazyLock::new(|| catalog::ALL.iter().map(|entry| (entry.provider, hostile::secrets(entry.provider, 1))).collect());

/// An input that is not a request file is a body.
pub fn request(input: &[u8]) -> Request {
    Request::parse(input).unwrap_or_else(|_| Request::post(input))
}
