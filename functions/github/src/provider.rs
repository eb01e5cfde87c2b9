//! GitHub signs the body alone, whether it is JSON or a form with the JSON in `payload`. It never retries by itself.

use verify::Part::Body;
use verify::{Encoding, Event, Field, Json, Provider, Scheme, Verified};

pub const PROVIDER: &dyn Provider = &GitHub;

const SCHEME: Scheme = Scheme::hmac(Field::item("x-hub-signature-256", "sha256="), Encoding::Hex, &[Body]);

struct GitHub;

impl Provider for GitHub {
    fn name(&self) -> &'static str {
        "github"
    }

    fn schemes(&self) -> &'static [Scheme] {
        &[SCHEME]
    }

    fn identify<'a>(&self, request: &Verified<'a>) -> Vec<Event<'a>> {
        let action = match request.form("payload") {
            Some(payload) => Json::from(payload.as_str()).text("/action"),
            None => request.json("/action"),
        };
        // Despite its name, this id is the same on a redelivery.
        vec![Event::new(request.header("x-github-delivery")).kind_and_action(request.header("x-github-event"), action)]
    }

    fn headers(&self) -> &'static [&'static str] {
        &[
            "x-github-event",
            "x-github-delivery",
            "x-github-hook-id",
            "x-github-hook-installation-target-id",
            "x-github-hook-installation-target-type",
        ]
    }

    fn api_key_prefixes(&self) -> &'static [&'static str] {
        &["ghp_", "gho_", "ghu_", "ghs_", "github_pat_"]
    }
}
