//! A request as the event that Lambda hands to a function.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use verify::http::HeaderName;
use verify::{Encoding, Request};

use crate::input::set_headers;

/// The part of a Function URL's event (payload 2.0) that a receiver reads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LambdaEvent {
    version: String,
    raw_path: String,
    raw_query_string: String,
    headers: BTreeMap<String, String>,
    request_context: serde_json::Value,
    #[serde(default)]
    body: String,
    is_base64_encoded: bool,
}

impl LambdaEvent {
    pub fn new(request: &Request) -> Result<Self> {
        let url: verify::http::Uri = request.url.parse().context("the URL is not valid")?;
        let host = url.authority().map_or("localhost", |authority| authority.as_str());
        let joined = |name: &HeaderName| {
            let values = request.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.to_string(), values.collect::<Vec<_>>().join(","))
        };
        let mut headers: BTreeMap<_, _> = request.headers.keys().map(joined).collect();
        headers.insert("host".into(), host.into());
        headers.insert("x-forwarded-proto".into(), url.scheme_str().unwrap_or("https").into());
        let text = str::from_utf8(&request.body).ok().filter(|_| !request.is_form());
        Ok(Self {
            version: "2.0".into(),
            raw_path: url.path().into(),
            raw_query_string: url.query().unwrap_or_default().into(),
            headers,
            request_context: serde_json::json!({
                "domainName": host,
                "stage": "$default",
                "timeEpoch": Timestamp::now().as_millisecond(),
                "http": {"method": request.method.as_str(), "path": url.path(), "sourceIp": "127.0.0.1"},
            }),
            body: text.map_or_else(|| Encoding::Base64.encode(&request.body), String::from),
            is_base64_encoded: text.is_none(),
        })
    }

    pub fn request(self) -> Result<Request> {
        let decoded = if self.is_base64_encoded { Encoding::Base64.decode(&self.body) } else { Some(self.body.into()) };
        let mut request = Request::post(decoded.context("its body is not base64")?);
        request.method = self.request_context["http"]["method"].as_str().unwrap_or("POST").parse()?;
        set_headers(&mut request, &self.headers.into_iter().collect::<Vec<_>>())?;
        let (scheme, host) = (request.header("x-forwarded-proto"), request.header("host"));
        let url = format!(
            "{}://{}{}?{}",
            scheme.unwrap_or("https"),
            host.unwrap_or("localhost"),
            self.raw_path,
            self.raw_query_string
        );
        request.url = url.trim_end_matches('?').to_owned();
        Ok(request)
    }
}
