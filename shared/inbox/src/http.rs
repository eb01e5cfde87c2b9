//! The one HTTP client, for AWS and for users' URLs. It follows no redirect and uses no proxy.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use http::response::Parts;
use http::{HeaderValue, Uri};
use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::{self, Client, ResponseFuture, connect};
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::timeout;

use crate::{Error, env};

/// DynamoDB drops a connection that has been idle for about a minute, and a frozen function does not notice. Tokio's
/// clock may stand still while frozen, so this is measured on the wall clock.
const MAX_IDLE: Duration = Duration::from_secs(50);

type Pool = Client<HttpsConnector<connect::HttpConnector>, SdkBody>;

#[derive(Clone, Debug)]
pub struct Http {
    tls: Arc<ClientConfig>,
    pool: Arc<Mutex<Option<(Pool, SystemTime)>>>,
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
        Ok(Self { tls: tls.into(), pool: Arc::default() })
    }

    /// The same trust with a pool of its own, so that one host's traffic does not hide another's idleness.
    pub fn for_another_host(&self) -> Self {
        Self { tls: self.tls.clone(), pool: Arc::default() }
    }

    fn send(&self, request: http::Request<impl Into<SdkBody>>) -> ResponseFuture {
        let now = SystemTime::now();
        let mut slot = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = slot.take().filter(|(_, used)| now.duration_since(*used).is_ok_and(|idle| idle < MAX_IDLE));
        let pool = fresh.map_or_else(|| self.new_pool(), |(pool, _)| pool);
        slot.insert((pool, now)).0.request(request.map(Into::into))
    }

    /// Sends `request` to `url`, and gives the head and text of the answer.
    pub async fn deliver(&self, url: Uri, request: verify::Request) -> Result<(Parts, Bytes), legacy::Error> {
        let mut outgoing = http::Request::new(request.body);
        (*outgoing.method_mut(), *outgoing.uri_mut(), *outgoing.headers_mut()) = (request.method, url, request.headers);
        outgoing.headers_mut().entry("user-agent").or_insert(HeaderValue::from_static("lambda-webhooks"));
        let (head, body) = self.send(outgoing).await?.into_parts();
        // Reading it frees the connection for the next request. One that is broken or long reads as empty.
        Ok((head, Limited::new(body, 64 << 10).collect().await.map(|body| body.to_bytes()).unwrap_or_default()))
    }

    fn new_pool(&self) -> Pool {
        let mut tcp = connect::HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        Client::builder(TokioExecutor::new()).build((tcp, self.tls.clone()).into())
    }
}

impl HttpClient for Http {
    fn http_connector(&self, settings: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        let limit = settings.connect_timeout().zip(settings.read_timeout()).map(|(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { http: self.clone(), limit })
    }
}

#[derive(Debug)]
struct Connector {
    http: Http,
    /// The time to the answer's head. `aws-config` relies on it to give up on a metadata service that is not there.
    limit: Option<Duration>,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (sent, limit) = (request.try_into_http1x().map(|request| self.http.send(request)), self.limit);
        HttpConnectorFuture::new(async move {
            let sent = sent.map_err(|cause| ConnectorError::user(cause.into()))?;
            let answered = match limit {
                Some(limit) => timeout(limit, sent).await.map_err(|late| ConnectorError::timeout(late.into()))?,
                None => sent.await,
            };
            // The SDK retries an I/O error, which is right for every call made here.
            let response = answered.map_err(|cause| ConnectorError::io(cause.into()))?;
            HttpResponse::try_from(response.map(SdkBody::from_body_1_x))
                .map_err(|cause| ConnectorError::other(cause.into(), None))
        })
    }
}
