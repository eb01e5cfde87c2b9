//! Bodies: compressed in an item, or whole in S3.

use sirocco::Format;
use sirocco::deflate::Level;

use crate::message::MAX_MESSAGE_BYTES;
use crate::{Body, Error, Inbox, S3Object};

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(verify::algorithm::sha256(&[bytes.into()]))
}

/// This is flate2's own encoder. Called directly with the whole input, it clears only a small table for a small body,
/// where a streaming one clears 300 KB on every delivery.
pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    sirocco::compress(Format::Zlib, Level::new(1), bytes)
}

pub(crate) fn decompress(packed: &[u8]) -> Result<Vec<u8>, Error> {
    sirocco::decompress(Format::Zlib, packed, MAX_MESSAGE_BYTES)
        .map_err(|cause| Error::unreadable("compressed body", cause))
}

impl Inbox {
    /// The exact bytes that were received.
    pub async fn body(&self, body: Body) -> Result<Vec<u8>, Error> {
        match body {
            Body::Text(text) => Ok(text.into()),
            Body::Binary(bytes) => Ok(bytes),
            Body::S3(object) => self.download(&object).await,
        }
    }

    /// The digest in the key stops a different body with the same id from replacing the one that was acknowledged.
    pub(crate) async fn upload(&self, endpoint: &str, name: &str, bytes: Vec<u8>) -> Result<S3Object, Error> {
        let (size, digest) = (bytes.len(), sha256(&bytes));
        let key = format!("{endpoint}/{}/{digest}", &sha256(name.as_bytes())[..32]);
        let put = self.aws.s3().put_object().bucket(&self.bucket).key(&key).body(bytes.into());
        put.send().await.map_err(|error| Error::aws("S3 PutObject", error))?;
        Ok(S3Object { bucket: self.bucket.clone(), key, size, sha256: digest })
    }

    pub(crate) async fn download(&self, object: &S3Object) -> Result<Vec<u8>, Error> {
        let get = self.aws.s3().get_object().bucket(&object.bucket).key(&object.key);
        let stream = get.send().await.map_err(|error| Error::aws("S3 GetObject", error))?.body;
        let bytes = stream.collect().await.map_err(|cause| Error::unreadable("body in S3", cause))?.to_vec();
        if sha256(&bytes) != object.sha256 {
            return Err(Error::unreadable("body in S3", "its SHA-256 is not the one that was stored"));
        }
        Ok(bytes)
    }
}
