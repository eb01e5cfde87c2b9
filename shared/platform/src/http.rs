//! The one HTTP client, for AWS and for users' URLs. It follows no redirect and uses no proxy.

mod sdk;

use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_smithy_types::body::SdkBody;
use http::response::Parts;
use http::{HeaderValue, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::{self, Client, ResponseFuture, connect};
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, timeout_at};

pub(crate) use self::sdk::SdkHttp;
use crate::{Error, env, is_older};

/// How long a connection may lie idle. A server closes an idle one, and a frozen function does not notice: its next
/// request then gets no answer at all. So each limit is a little under the server's own.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Host {
    /// DynamoDB, SQS and SSM wait about a minute.
    AwsApi = 50,
    /// S3 waits about 20 s.
    S3 = 10,
    /// Node's and uvicorn's servers wait 5 s.
    Any = 4,
}

impl Host {
    fn max_idle(self) -> Duration {
        Duration::from_secs(self as u64)
    }
}

/// A client and its pool of connections. Its clones share the pool.
#[derive(Clone, Debug)]
pub struct Http {
    tls: Arc<ClientConfig>,
    host: Host,
    pool: Arc<Mutex<Option<Pool>>>,
}

#[derive(Debug)]
struct Pool {
    client: Client<HttpsConnector<connect::HttpConnector>, SdkBody>,
    last_used: SystemTime,
}

/// An answer whose body may still be on its way.
pub struct Answer {
    /// Its status and headers.
    pub head: Parts,
    body: Incoming,
}

impl Answer {
    /// As much of the body as comes in time, up to about 64 KB. Reading all of it frees the connection for the next
    /// request.
    pub async fn read(self, within: Duration) -> Vec<u8> {
        self.read_up_to(64 << 10, within).await
    }

    /// Likewise, for an answer that may be longer.
    pub async fn read_up_to(mut self, limit: usize, within: Duration) -> Vec<u8> {
        let (mut bytes, deadline) = (Vec::new(), Instant::now() + within);
        while bytes.len() < limit
            && let Ok(Some(Ok(frame))) = timeout_at(deadline, self.body.frame()).await
        {
            bytes.extend(frame.into_data().unwrap_or_default());
        }
        bytes
    }
}

/// Whether this error of [`Http::deliver`] means that no connection could be made, so nothing was sent.
pub fn is_unreachable(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref().is_some_and(legacy::Error::is_connect)
}

impl Http {
    /// Trusts Mozilla's roots, which are compiled in and need no parsing, and those in `AWS_CA_BUNDLE`.
    pub fn new() -> Result<Self, Error> {
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        if let Some(path) = env::text("AWS_CA_BUNDLE") {
            let bundle = CertificateDer::pem_file_iter(path).map_err(|cause| Error::setting("AWS_CA_BUNDLE", cause))?;
            if roots.add_parsable_certificates(bundle.flatten()).0 == 0 {
                return Err(Error::setting("AWS_CA_BUNDLE", "the file holds no PEM certificate"));
            }
        }
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but aws-lc is larger and slower to start"
        )]
        let tls = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default TLS versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { tls: tls.into(), host: Host::Any, pool: Arc::default() })
    }

    /// The same trust with a pool of its own, so that one host's traffic does not hide another's idleness.
    pub(crate) fn for_host(&self, host: Host) -> Self {
        Self { tls: self.tls.clone(), host, pool: Arc::default() }
    }

    /// Sends `request` to `url`, and waits for the head of the answer.
    pub async fn deliver(&self, url: Uri, request: verify::Request) -> Result<Answer, legacy::Error> {
        let mut outgoing = http::Request::new(SdkBody::from(request.body));
        *outgoing.method_mut() = request.method;
        *outgoing.uri_mut() = url;
        *outgoing.headers_mut() = request.headers;
        outgoing.headers_mut().entry("user-agent").or_insert(HeaderValue::from_static("lambda-webhooks"));
        let (head, body) = self.send(outgoing).await?.into_parts();
        Ok(Answer { head, body })
    }

    fn send(&self, request: http::Request<SdkBody>) -> ResponseFuture {
        let mut slot = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        // The pool drops idle connections by itself, but its clock may stand still while the function is frozen.
        // The wall clock does not.
        slot.take_if(|pool| is_older(pool.last_used, self.host.max_idle()));
        let pool = slot.get_or_insert_with(|| self.new_pool());
        pool.last_used = SystemTime::now();
        pool.client.request(request)
    }

    /// Makes the next request open a new connection.
    fn forget_connections(&self) {
        *self.pool.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn new_pool(&self) -> Pool {
        let mut tcp = connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_idle_timeout(self.host.max_idle());
        Pool { client: client.build((tcp, self.tls.clone()).into()), last_used: SystemTime::now() }
    }
}

/// Whether what is sent to `url` is hidden from the network: it is HTTPS, or it stays on this machine. A URL with a
/// user name is never private, since it is easily misread.
pub fn is_private(url: &Uri) -> bool {
    let Some(authority) = url.authority() else { return false };
    if authority.as_str().contains('@') {
        return false;
    }
    url.scheme_str() == Some("https") || (url.scheme_str() == Some("http") && is_loopback(url))
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_loopback_are_private() {
        for (url, expected) in [
            ("https://app.example.com/hooks", true),
            ("http://localhost:3000/", true),
            ("http://127.0.0.2/", true),
            ("http://[::1]:3000/", true),
            ("http://app.example.com/", false),
            ("http://192.0.2.1/", false),
            ("http://localhost.example.com/", false),
            ("http://localhost@app.example.com/", false),
            ("https://user:password@app.example.com/", false),
            ("ftp://localhost/", false),
            ("/hooks", false),
        ] {
            assert_eq!(is_private(&url.parse().unwrap()), expected, "{url}");
        }
    }
}
