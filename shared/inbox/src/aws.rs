//! The SDK clients, each built on first use.
//!
//! Functions do without `aws-config`: Lambda puts the region and credentials in the environment, and its search for
//! others costs start-up time and ends at the instance metadata address.

use std::sync::OnceLock;
use std::time::Duration;

use aws_sdk_dynamodb::config::{
    BehaviorVersion, Credentials, IdentityCache, Region, SharedCredentialsProvider, StalledStreamProtectionConfig,
};
use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;

use crate::http::Http;
use crate::{Error, env};

pub struct Aws {
    config: SdkConfig,
    /// Gives a service's endpoint override. A configuration from `aws-config` has applied its own.
    endpoint: fn(&str) -> Option<String>,
    http: Http,
    dynamodb: OnceLock<aws_sdk_dynamodb::Client>,
    s3: OnceLock<aws_sdk_s3::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
    ssm: OnceLock<aws_sdk_ssm::Client>,
}

impl Aws {
    pub const BEHAVIOR: fn() -> BehaviorVersion = BehaviorVersion::v2026_12_14;

    pub fn new(config: SdkConfig, http: Http) -> Self {
        let (dynamodb, s3, sqs, ssm) = Default::default();
        Self { config, endpoint: |_| None, http, dynamodb, s3, sqs, ssm }
    }

    pub(crate) fn from_env(attempt: Duration) -> Result<Self, Error> {
        let (key, secret) = (env::required("AWS_ACCESS_KEY_ID")?, env::required("AWS_SECRET_ACCESS_KEY")?);
        let credentials = Credentials::new(key, secret, env::text("AWS_SESSION_TOKEN"), None, "environment");
        let config = SdkConfig::builder()
            .behavior_version(Self::BEHAVIOR())
            .region(Region::new(env::required("AWS_REGION")?))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .identity_cache(IdentityCache::no_cache())
            // The SDK's own figures are a 1 s pause and no limit on an attempt.
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(25)))
            .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(attempt).build())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        let endpoint =
            |service: &str| env::text(&format!("AWS_ENDPOINT_URL_{service}")).or_else(|| env::text("AWS_ENDPOINT_URL"));
        Ok(Self { endpoint, ..Self::new(config, Http::new()?) })
    }

    pub fn dynamodb(&self) -> &aws_sdk_dynamodb::Client {
        self.dynamodb.get_or_init(|| aws_sdk_dynamodb::Client::new(&self.config_for("DYNAMODB", self.http.clone())))
    }

    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| aws_sdk_sqs::Client::new(&self.config_for("SQS", self.http())))
    }

    pub fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| aws_sdk_ssm::Client::new(&self.config_for("SSM", self.http())))
    }

    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.s3.get_or_init(|| {
            let shared = self.config_for("S3", self.http());
            let config = aws_sdk_s3::config::Builder::from(&shared)
                .force_path_style(shared.endpoint_url().is_some())
                // The request's signature covers what is written, and `S3Object` checks what is read.
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
                .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(30)).build());
            aws_sdk_s3::Client::from_conf(config.build())
        })
    }

    /// A client with the same trust, for any other host.
    pub fn http(&self) -> Http {
        self.http.for_another_host()
    }

    /// Opens the connection that the first put will use, with an unsigned request for DynamoDB's health page.
    pub fn connect_dynamodb(&self) -> impl Future<Output = ()> + use<> {
        let region = self.config.region().map_or("", AsRef::as_ref);
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let url = (self.endpoint)("DYNAMODB").unwrap_or_else(|| format!("https://dynamodb.{region}.{domain}"));
        let http = self.http.clone();
        async move {
            if let Ok(url) = url.parse() {
                let _ = http.deliver(url, verify::Request::default()).await;
            }
        }
    }

    fn config_for(&self, service: &str, http: Http) -> SdkConfig {
        let config = self.config.to_builder().http_client(http);
        (self.endpoint)(service).into_iter().fold(config, |config, url| config.endpoint_url(url)).build()
    }
}
