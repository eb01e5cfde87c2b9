use std::fmt::Display;
use std::iter;
use std::sync::Arc;

use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use tokio::time::Instant;

/// Why a function or hookctl could not do something. It never holds a body, a secret or a signature.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error("{name} is not usable: {problem}")]
    Setting { name: &'static str, problem: String },
    #[error("{operation} failed: {}", describe(.code.as_deref(), .cause.as_ref()))]
    Aws { operation: &'static str, code: Option<String>, cause: Arc<dyn std::error::Error + Send + Sync> },
    #[error("{what} did not finish in time")]
    TimedOut { what: &'static str },
    #[error("{operation} was still throttled after several tries")]
    Throttled { operation: &'static str },
    #[error("SQS did not take the message: {code}")]
    NotQueued { code: String, permanent: bool },
    #[error("the size of {what} is over the limit of {limit} bytes")]
    TooLarge { what: &'static str, limit: usize },
    #[error("the {what} cannot be read: {problem}")]
    Unreadable { what: &'static str, problem: String },
    #[error("this is format version {found}, written by a later release; deploy that release here too")]
    Version { found: u32 },
}

impl Error {
    /// The variable `name` is missing or wrong.
    pub fn setting(name: &'static str, problem: impl Display) -> Self {
        Self::Setting { name, problem: problem.to_string() }
    }

    /// Something that was stored or sent is damaged.
    pub fn unreadable(what: &'static str, problem: impl Display) -> Self {
        Self::Unreadable { what, problem: problem.to_string() }
    }

    /// A call to AWS failed.
    pub fn aws<E, R>(operation: &'static str, error: SdkError<E, R>) -> Self
    where
        E: ProvideErrorMetadata,
        SdkError<E, R>: std::error::Error + Send + Sync + 'static,
    {
        Self::Aws { operation, code: error.code().map(String::from), cause: Arc::new(error) }
    }

    /// Whether AWS answered with this error code.
    pub fn is(&self, expected: &str) -> bool {
        matches!(self, Self::Aws { code: Some(code), .. } if code == expected)
    }

    /// Whether trying the same event again cannot help.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::Unreadable { .. } | Self::TooLarge { .. } | Self::NotQueued { permanent: true, .. })
            || self.is("NoSuchKey")
    }

    /// Does `work`, or gives up on it at `deadline`.
    pub async fn by<T>(
        deadline: Instant,
        what: &'static str,
        work: impl Future<Output = Result<T, Self>>,
    ) -> Result<T, Self> {
        tokio::time::timeout_at(deadline, work).await.unwrap_or(Err(Self::TimedOut { what }))
    }

    /// An error and its sources in one line.
    pub fn chain(error: &(dyn std::error::Error + 'static)) -> String {
        iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

fn describe(code: Option<&str>, cause: &(dyn std::error::Error + 'static)) -> String {
    if code.is_none() {
        return Error::chain(cause);
    }
    // Where AWS answered, the outer layers only say "service error" and repeat the code.
    iter::successors(Some(cause), |error| error.source()).last().unwrap_or(cause).to_string()
}
