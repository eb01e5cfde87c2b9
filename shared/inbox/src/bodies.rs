//! Bodies: compressed in an item, or whole in S3.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder, ZlibEncoder};
use jiff::Timestamp;
use platform::Error;

use crate::{Body, Inbox, Metadata, S3Object};

/// A small compressed body can stand for gigabytes.
const MAX_DECODED_BYTES: usize = 32 << 20;

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(verify::algorithm::sha256(&[bytes.into()]))
}

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    // Level 1 makes JSON a quarter larger, and writes are billed by the KB.
    let level = Compression::new(2);
    let mut packed = Vec::with_capacity(bytes.len() / 2);
    ZlibEncoder::new(bytes, level).read_to_end(&mut packed).expect("reading from memory cannot fail");
    packed
}

/// Refuses to make more than `limit` bytes.
pub(crate) fn decompress(packed: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = ZlibDecoder::new(packed).take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| Error::unreadable("compressed body", cause))? > limit {
        return Err(Error::TooLarge { what: "the compressed body", limit });
    }
    Ok(bytes)
}

/// Starts the keys of all the bodies that came under this id.
pub(crate) fn folder(endpoint: &str, id: &str) -> String {
    format!("{endpoint}/{}/", &sha256(id.as_bytes())[..32])
}

impl S3Object {
    pub(crate) fn checked(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
        if sha256(&bytes) != self.sha256 {
            return Err(Error::unreadable("body in S3", "its SHA-256 is not the one that was stored"));
        }
        Ok(bytes)
    }
}

impl Metadata {
    /// The event's `body`, decompressed if the sender's `Content-Encoding` is `gzip` or `deflate`.
    pub fn decode<'a>(&self, body: &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
        let encoding = self.headers.get("content-encoding").map(|name| name.trim().to_ascii_lowercase());
        let decoder: Box<dyn Read> = match encoding.as_deref() {
            Some("gzip" | "x-gzip") => Box::new(MultiGzDecoder::new(body)),
            Some("deflate") => Box::new(ZlibDecoder::new(body)),
            _ => return Ok(body.into()),
        };
        let mut decoded = Vec::new();
        match decoder.take(MAX_DECODED_BYTES as u64 + 1).read_to_end(&mut decoded) {
            Ok(size) if size <= MAX_DECODED_BYTES => Ok(decoded.into()),
            Ok(_) => Err(Error::TooLarge { what: "the decompressed body", limit: MAX_DECODED_BYTES }),
            Err(cause) => Err(Error::unreadable("body", format!("it is not what its Content-Encoding says: {cause}"))),
        }
    }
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
        let key = folder(endpoint, name) + &digest;
        self.put_object(&key, bytes).await?;
        Ok(S3Object { bucket: self.bucket.clone(), key, size, sha256: digest })
    }

    pub(crate) async fn download(&self, object: &S3Object) -> Result<Vec<u8>, Error> {
        object.checked(self.get_object(&object.bucket, &object.key).await?)
    }

    /// Takes the place of deleting it, which no receiver may do.
    pub(crate) async fn empty_object(&self, key: &str) -> Result<(), Error> {
        self.put_object(key, Vec::new()).await
    }

    pub(crate) async fn delete_object(&self, key: &str) -> Result<(), Error> {
        let delete = self.aws.s3().delete_object().bucket(&self.bucket).key(key);
        delete.send().await.map(drop).map_err(|error| Error::aws("S3 DeleteObject", error))
    }

    /// The key of each object under `prefix` that is not empty, and when it was written.
    pub(crate) async fn objects(&self, prefix: &str) -> Result<Vec<(String, Timestamp)>, Error> {
        let list = self.aws.s3().list_objects_v2().bucket(&self.bucket).prefix(prefix);
        let pages = list.into_paginator().send().try_collect().await;
        let pages = pages.map_err(|error| Error::aws("S3 ListObjectsV2", error))?;
        let objects = pages.iter().flat_map(|page| page.contents()).filter(|object| object.size != Some(0));
        let described = objects.filter_map(|object| {
            Some((object.key.clone()?, Timestamp::from_second(object.last_modified?.secs()).ok()?))
        });
        Ok(described.collect())
    }

    pub(crate) async fn put_object(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let put = self.aws.s3().put_object().bucket(&self.bucket).key(key).body(bytes.into());
        put.send().await.map(drop).map_err(|error| Error::aws("S3 PutObject", error))
    }

    pub(crate) async fn get_object(&self, bucket: &str, key: &str) -> Result<Vec<u8>, Error> {
        let get = self.aws.s3().get_object().bucket(bucket).key(key);
        let stream = get.send().await.map_err(|error| Error::aws("S3 GetObject", error))?.body;
        let cut_short = |cause| Error::Aws { operation: "S3 GetObject", code: None, cause: Arc::new(cause) };
        Ok(stream.collect().await.map_err(cut_short)?.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_compressed_opens_whole_or_not_at_all() {
        let body = b"a body that repeats. ".repeat(500);
        let packed = compress(&body);
        assert_eq!(decompress(&packed, body.len()).unwrap(), body);
        assert!(matches!(decompress(&packed, body.len() - 1), Err(Error::TooLarge { .. })));
        assert!(matches!(decompress(&packed[..packed.len() - 6], body.len()), Err(Error::Unreadable { .. })));
    }
}
