//! What must hold for any request at all. The property tests and the fuzz targets both feed these.

use std::time::Duration;

use verify::{
    Encoding, Event, Field, Identity, Part, Provider, Reply, Request, Scheme, Secret, Secrets, Timestamp, Verified,
    verify,
};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// What a receiver stores, and what the sender signs with.
pub fn keys(scheme: &Scheme, seed: u8) -> (Secret, Secret) {
    let (stored, private) = scheme.generate(&[seed; 32]).expect("any small number is a private key");
    (stored.clone(), private.unwrap_or(stored))
}

/// One secret for each of the provider's schemes.
pub fn secrets(provider: &dyn Provider, seed: u8) -> Secrets {
    provider.schemes().iter().map(|scheme| keys(scheme, seed).0).collect()
}

/// Nobody signed `request` with any of `secrets`.
pub fn is_refused(provider: &dyn Provider, request: &Request, secrets: &Secrets) {
    provider.probe(request, secrets).iter().for_each(is_inert);
    assert!(verify(provider, request, secrets, Duration::MAX, NOW).is_err(), "{} took a forgery", provider.name());
}

/// Every provider can read `request`, as if it had signed it.
pub fn is_read_by_all(mut request: Request) {
    let secrets = Secrets::parse("any");
    verify::sign(&AnyBody, &mut request, &secrets.keys()[0], NOW).expect("any body can be signed");
    let verified = verify(&AnyBody, &request, &secrets, Duration::ZERO, NOW).expect("it was just signed");
    let is_json = |bytes| str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<&Raw>(text).is_ok());
    let splits_into_json = is_json(&request.body);

    for catalog::Entry { name, provider, .. } in catalog::ALL {
        [provider.handshake(&verified), provider.reply(&verified)].iter().flatten().for_each(is_inert);
        for event in provider.identify(&verified) {
            assert!(!matches!(&event.identity, Identity::Id(id) if id.trim().is_empty()), "{name}: a blank id");
            if let Some(body) = event.body.filter(|_| splits_into_json) {
                assert!(serde_json::from_slice::<&Raw>(&body).is_ok(), "{name}: an item's body is not JSON");
            }
        }
    }
}

type Raw = serde_json::value::RawValue;

/// A browser runs HTML, and XML that brings its own namespace.
fn is_inert(reply: &Reply) {
    let mut types = reply.headers.iter().filter(|(name, _)| *name == "content-type");
    match types.next().expect("without a type, a browser guesses").1.as_str() {
        "text/plain; charset=utf-8" | "application/json" => {}
        "text/xml" => assert!(!reply.body.contains("xmlns")),
        other => panic!("a reply of type {other}"),
    }
    assert_eq!(types.next(), None);
}

/// Vouches for bodies that a real scheme has no way to sign.
struct AnyBody;

impl Provider for AnyBody {
    fn name(&self) -> &'static str {
        "any-body"
    }

    fn schemes(&self) -> &'static [Scheme] {
        const { &[Scheme::hmac(Field::header("any-body"), Encoding::Hex, &[Part::Body])] }
    }

    fn identify<'a>(&self, _: &Verified<'a>) -> Vec<Event<'a>> {
        Vec::new()
    }
}
