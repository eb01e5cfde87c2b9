//! Between Lambda's HTTP types and `verify`'s.

use lambda_http::http::{HeaderValue, StatusCode};
use lambda_http::request::LambdaRequest;
use lambda_http::{Body, LambdaEvent, RequestExt, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use verify::{Reply, Request};

use crate::settings::Settings;

/// What `http::Uri` refuses in a query.
const NOT_IN_A_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');

/// lambda_http panics on a query such as a scanner's `?q=<script>`, which would count as a crash and page someone.
pub fn with_valid_query(mut event: LambdaEvent<LambdaRequest>) -> LambdaEvent<LambdaRequest> {
    if let LambdaRequest::ApiGatewayV2(request) = &mut event.payload
        && let Some(query) = &mut request.raw_query_string
    {
        *query = utf8_percent_encode(query, NOT_IN_A_QUERY).to_string();
    }
    event
}

pub fn request(request: lambda_http::Request, settings: &Settings) -> Request {
    let uri = request.uri();
    let mut url = settings.public_url.clone().unwrap_or_else(|| {
        let host = uri.authority().map_or("", |authority| authority.as_str());
        [uri.scheme_str().unwrap_or("https"), "://", host, request.raw_http_path()].concat()
    });
    url.extend(uri.query().into_iter().flat_map(|query| ["?", query]));
    let (head, body) = request.into_parts();
    let body = match body {
        Body::Text(text) => text.into(),
        Body::Binary(bytes) => bytes,
        _ => Vec::new(),
    };
    Request { method: head.method, url, headers: head.headers, body, options: settings.options.clone() }
}

pub fn response(reply: Reply) -> Response<Body> {
    let mut response = Response::new(Body::Text(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let headers = reply.headers.into_iter().filter_map(|(name, value)| Some((name, value.try_into().ok()?)));
    // A handshake echoes a sender's text, which no browser may take for HTML.
    for (name, value) in headers.chain([("x-content-type-options", HeaderValue::from_static("nosniff"))]) {
        response.headers_mut().insert(name, value);
    }
    response
}
