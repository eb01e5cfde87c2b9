//! Form bodies, queries and signed URLs.
#![no_main]

use fuzz::hostile::{self, NOW};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let request = fuzz::request(input);
    if serde_json::from_slice::<serde_json::Map<_, _>>(&request.body).is_ok() {
        assert_eq!(request.form_fields().count(), 0, "text inside JSON was read as a field");
    }

    for (provider, secrets) in fuzz::ENDPOINTS.iter().filter(|(provider, _)| provider.schemes()[0].signs_url()) {
        let mut signed = request.clone();
        if verify::sign(*provider, &mut signed, &secrets.keys()[0], NOW).is_ok() {
            assert_eq!(verify::verify(*provider, &signed, secrets, provider.tolerance(), NOW).err(), None);
            // Longer than the body, so not a field that it already has.
            signed.body.extend(format!("&added={}", "x".repeat(request.body.len())).bytes());
            hostile::is_refused(*provider, &signed, secrets);
        }
    }
    hostile::is_read_by_all(request);
});
