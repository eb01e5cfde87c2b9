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

use crate::http::{Host, Http, SdkHttp};
use crate::{Error, env};

/// In the background, one attempt at a call gets this long. S3 moves whole bodies, so it gets longer.
const ATTEMPT_WITHIN: Duration = Duration::from_secs(2);
const S3_ATTEMPT_WITHIN: Duration = Duration::from_secs(30);

/// What to do about a call to AWS that is slow to answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Send it again beside the first, and wait for both. The caller has a deadline of its own.
    SenderWaits,
    /// Give up on it, and try again.
    Background,
}

/// The clients of the services that a stack uses.
pub struct Aws {
    config: SdkConfig,
    /// Gives a service's endpoint override. A configuration from `aws-config` has applied its own.
    endpoint: fn(&str) -> Option<String>,
    urgency: Urgency,
    dynamodb_http: Http,
    dynamodb: OnceLock<aws_sdk_dynamodb::Client>,
    s3: OnceLock<aws_sdk_s3::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
    ssm: OnceLock<aws_sdk_ssm::Client>,
}

impl Aws {
    /// Pinned, so that an update of the SDK changes no default.
    pub const BEHAVIOR: fn() -> BehaviorVersion = BehaviorVersion::v2026_12_14;

    /// For hookctl, which finds its own credentials.
    pub fn new(config: SdkConfig, http: &Http) -> Self {
        Self {
            config,
            endpoint: |_| None,
            urgency: Urgency::Background,
            dynamodb_http: http.for_host(Host::AwsApi),
            dynamodb: OnceLock::new(),
            s3: OnceLock::new(),
            sqs: OnceLock::new(),
            ssm: OnceLock::new(),
        }
    }

    /// For a function, from the variables that Lambda sets.
    pub fn from_env(urgency: Urgency) -> Result<Self, Error> {
        let (key, secret) = (env::required("AWS_ACCESS_KEY_ID")?, env::required("AWS_SECRET_ACCESS_KEY")?);
        let credentials = Credentials::new(key, secret, env::text("AWS_SESSION_TOKEN"), None, "environment");
        let timeouts = match urgency {
            Urgency::SenderWaits => TimeoutConfig::disabled(),
            Urgency::Background => TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_WITHIN).build(),
        };
        let config = SdkConfig::builder()
            .behavior_version(Self::BEHAVIOR())
            .region(Region::new(env::required("AWS_REGION")?))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .identity_cache(IdentityCache::no_cache())
            // The SDK's own figure is a pause of 1 s.
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(25)))
            .timeout_config(timeouts)
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        let endpoint =
            |service: &str| env::text(&format!("AWS_ENDPOINT_URL_{service}")).or_else(|| env::text("AWS_ENDPOINT_URL"));
        Ok(Self { endpoint, urgency, ..Self::new(config, &Http::new()?) })
    }

    /// DynamoDB's client. Only `inbox` uses it.
    pub fn dynamodb(&self) -> &aws_sdk_dynamodb::Client {
        self.dynamodb
            .get_or_init(|| aws_sdk_dynamodb::Client::new(&self.config_for("DYNAMODB", self.dynamodb_http.clone())))
    }

    /// SQS's client.
    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| aws_sdk_sqs::Client::new(&self.config_for("SQS", self.http_for(Host::AwsApi))))
    }

    /// Parameter Store's client.
    pub fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| aws_sdk_ssm::Client::new(&self.config_for("SSM", self.http_for(Host::AwsApi))))
    }

    /// S3's client.
    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.s3.get_or_init(|| {
            let shared = self.config_for("S3", self.http_for(Host::S3));
            let config = aws_sdk_s3::config::Builder::from(&shared)
                .force_path_style(shared.endpoint_url().is_some())
                // The request's signature covers what is written, and the inbox checks what is read.
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
                .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(S3_ATTEMPT_WITHIN).build());
            aws_sdk_s3::Client::from_conf(config.build())
        })
    }

    /// A client with the same trust, for any other host.
    pub fn http(&self) -> Http {
        self.http_for(Host::Any)
    }

    /// Opens the connection that the first put will use, with an unsigned request for DynamoDB's health page.
    pub fn connect_dynamodb(&self) -> impl Future<Output = ()> + use<> {
        let region = self.config.region().map_or("", AsRef::as_ref);
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let url = (self.endpoint)("DYNAMODB").unwrap_or_else(|| format!("https://dynamodb.{region}.{domain}"));
        let http = self.dynamodb_http.clone();
        async move {
            if let Ok(url) = url.parse()
                && let Ok(answer) = http.deliver(url, verify::Request::default()).await
            {
                answer.read(ATTEMPT_WITHIN).await;
            }
        }
    }

    fn http_for(&self, host: Host) -> Http {
        self.dynamodb_http.for_host(host)
    }

    fn config_for(&self, service: &str, http: Http) -> SdkConfig {
        let mut config = self.config.to_builder().http_client(SdkHttp::new(http, self.urgency));
        if let Some(url) = (self.endpoint)(service) {
            config = config.endpoint_url(url);
        }
        config.build()
    }
}
