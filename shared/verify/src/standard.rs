//! Standard Webhooks, which several providers and the forwarder share.

use crate::Part::{Body, Header, Text, Timestamp};
use crate::{Encoding, Field, Key, Scheme, Unit};

/// HMAC-SHA256 of `<id>.<time>.<body>`, keyed with the base64 after `whsec_`.
pub const V1: Scheme = Scheme {
    key: Key::Base64 { prefix: "whsec_" },
    separator: " ",
    ..Scheme::hmac(
        Field::item("webhook-signature", "v1,"),
        Encoding::Base64,
        &[Header("webhook-id"), Text("."), Timestamp, Text("."), Body],
    )
    .timed(Field::header("webhook-timestamp"), Unit::Seconds)
};
