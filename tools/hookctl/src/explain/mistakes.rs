//! The usual mistakes. Each turns a trial into those that would match had it been made.

use std::rc::Rc;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use verify::algorithm::{HMAC_SHA1, HMAC_SHA256, HMAC_SHA512};
use verify::{Encoding, Key, Part, Request, Scheme, Secret, Secrets, Unit};

use super::reserialise;

/// What else the stack has that a sender may have used.
pub struct Known {
    pub urls: Vec<String>,
    pub other_secrets: Vec<(String, Secrets)>,
}

#[derive(Clone)]
pub struct Trial {
    scheme: Scheme,
    /// Not a `Secret`, which would lose the white space that is being tried.
    secret: String,
    request: Rc<Request>,
}

type Variants = Vec<(String, Trial)>;
pub type Mistake = (&'static str, fn(&Trial, &Known) -> Variants);

pub const UNIT: Mistake = ("the timestamp's unit", unit);
pub const URL: Mistake = ("another URL", url);

/// Where two apply to the secret, the earlier one must come first: quotes come off before a prefix can.
pub const MISTAKES: &[Mistake] = &[
    ("another endpoint's secret", other_endpoint),
    ("quotes in the secret", quotes),
    ("escapes in the secret", escapes),
    ("white space in the secret", white_space),
    ("the key's decoding", decoding),
    ("the secret's prefix", prefix),
    UNIT,
    ("the signature's encoding", encoding),
    ("a missing timestamp prefix", bare_body),
    ("another hash", hash),
    URL,
    ("the query's escapes", query_escapes),
    ("another provider's scheme", other_scheme),
    ("changed line ends", line_ends),
    ("a re-serialised body", reserialised),
];

impl Trial {
    pub fn new(scheme: &Scheme, secret: &Secret, request: &Request) -> Self {
        Self { scheme: *scheme, secret: secret.expose().to_owned(), request: request.clone().into() }
    }

    /// `Some` if the signature matches, with the signed time if there is one.
    pub fn signed_at(&self) -> Option<Option<Timestamp>> {
        let (scheme, text) = match self.scheme.key {
            Key::Text => (Scheme { key: Key::Hex, ..self.scheme }, Encoding::Hex.encode(self.secret.as_bytes())),
            _ => (self.scheme, self.secret.clone()),
        };
        scheme.check(&self.request, &[Secret::new(&text)?]).ok().map(|(_, signed_at)| signed_at)
    }

    pub fn base_url(&self) -> &str {
        self.request.url.split('?').next().unwrap_or_default()
    }

    fn secrets<const N: usize>(&self, variants: [(&str, String); N]) -> Variants {
        let changed = variants.into_iter().filter(|(_, secret)| *secret != self.secret);
        changed.map(|(detail, secret)| (detail.to_owned(), Self { secret, ..self.clone() })).collect()
    }

    fn scheme(&self, detail: String, scheme: Scheme) -> (String, Self) {
        (detail, Self { scheme, ..self.clone() })
    }

    fn request(&self, detail: String, change: impl FnOnce(&mut Request)) -> (String, Self) {
        let mut trial = self.clone();
        change(Rc::make_mut(&mut trial.request));
        (detail, trial)
    }

    fn bodies(&self, variants: Vec<(&str, String)>) -> Variants {
        let changed = variants.into_iter().filter(|(_, body)| body.as_bytes() != self.request.body);
        let detail =
            |how| format!("the body was signed {how}, and changed on its way here; sign and send the same bytes");
        changed.map(|(how, body)| self.request(detail(how), |request| request.body = body.into())).collect()
    }
}

fn other_endpoint(trial: &Trial, known: &Known) -> Variants {
    let all =
        known.other_secrets.iter().flat_map(|(name, secrets)| secrets.keys().iter().map(move |secret| (name, secret)));
    all.flat_map(|(name, secret)| {
        let detail =
            format!("it was signed with {name}'s secret {}; the URLs or the secrets are swapped", secret.fingerprint());
        trial.secrets([(&detail, secret.expose().to_owned())])
    })
    .collect()
}

fn quotes(trial: &Trial, _: &Known) -> Variants {
    let (secret, theirs) = (&trial.secret, "the sender's copy has quotes around it; remove them there");
    let bare = secret.trim_matches(['"', '\'', '“', '”', '‘', '’']).to_owned();
    trial.secrets([
        ("the stored secret has quotes around it; add it again without them", bare),
        (theirs, format!("\"{secret}\"")),
        (theirs, format!("'{secret}'")),
    ])
}

fn escapes(trial: &Trial, _: &Known) -> Variants {
    let secret = &trial.secret;
    let ours = "the stored secret has an escape where the sender has the character; add it again unescaped";
    let theirs = "the sender's copy has an escape where ours has the character; paste it there again";
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];
    let [plain, html, slashes, ascii] = reserialise::ESCAPES.map(|escape| escape(secret).trim_matches('"').to_owned());
    trial.secrets([
        (ours, serde_json::from_str(&format!("\"{secret}\"")).unwrap_or_else(|_| secret.clone())),
        (ours, entities.iter().rfold(secret.clone(), |text, (plain, entity)| text.replace(entity, plain))),
        (theirs, entities.iter().fold(secret.clone(), |text, (plain, entity)| text.replace(plain, entity))),
        (theirs, plain),
        (theirs, html),
        (theirs, slashes),
        (theirs, ascii),
    ])
}

fn white_space(trial: &Trial, _: &Known) -> Variants {
    let secret = &trial.secret;
    let line_end = "the sender's copy ends in a line end, as `echo` leaves; remove it there";
    let space = "the sender's copy has a space at one end; remove it there";
    let visible = secret.replace(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'), "");
    trial.secrets([
        ("the stored secret has white space inside it; add it again without", visible),
        (line_end, format!("{secret}\n")),
        (line_end, format!("{secret}\r\n")),
        (line_end, format!("{secret}\r")),
        (space, format!("{secret} ")),
        (space, format!(" {secret}")),
    ])
}

fn prefix(trial: &Trial, _: &Known) -> Variants {
    let secret = &trial.secret;
    let bare = secret.trim_start_matches("whsec_");
    match trial.scheme.key {
        Key::Text => trial.secrets([
            ("the sender dropped whsec_, which is part of this provider's key", bare.to_owned()),
            (
                "the stored secret lacks whsec_, which is part of this provider's key; add it again whole",
                format!("whsec_{bare}"),
            ),
        ]),
        // A strict decoder reads the underscore as URL-safe base64, and a lenient one skips it.
        _ => {
            let detail = "the sender decoded the secret with whsec_ kept; only what follows it is base64";
            let whole = Trial {
                scheme: Scheme { key: Key::Base64 { prefix: "" }, ..trial.scheme },
                secret: String::new(),
                ..trial.clone()
            };
            whole.secrets(["whsec_", "whsec"].map(|start| (detail, format!("{start}{}", bare.trim_end_matches('=')))))
        }
    }
}

fn decoding(trial: &Trial, _: &Known) -> Variants {
    let how = |key| match key {
        Key::Text => "as text",
        Key::Hex => "decoded from hex",
        Key::Base64 { .. } | Key::PrefixedBase64(_) => "decoded from base64",
    };
    let ours = how(trial.scheme.key);
    let others = [Key::Text, Key::Base64 { prefix: "whsec_" }, Key::Hex].into_iter().filter(|&key| how(key) != ours);
    let variant = |key| {
        let detail = format!("the sender used the secret {}, and this provider uses it {ours}", how(key));
        trial.scheme(detail, Scheme { key, ..trial.scheme })
    };
    others.map(variant).collect()
}

fn unit(trial: &Trial, _: &Known) -> Variants {
    let Some((field, ours)) = trial.scheme.timestamp else { return Vec::new() };
    let others = [Unit::Seconds, Unit::Milliseconds, Unit::Rfc3339].into_iter().filter(|unit| *unit != ours);
    others
        .map(|unit| {
            trial
                .scheme(format!("the time is in {}, not {}", unit.name(), ours.name()), trial.scheme.timed(field, unit))
        })
        .collect()
}

fn encoding(trial: &Trial, _: &Known) -> Variants {
    let ours = trial.scheme.encoding;
    let encoding = if ours == Encoding::Hex { Encoding::Base64 } else { Encoding::Hex };
    vec![trial.scheme(
        format!("the signature is in {}, not {}", encoding.name(), ours.name()),
        Scheme { encoding, ..trial.scheme },
    )]
}

fn bare_body(trial: &Trial, _: &Known) -> Variants {
    let detail = "the sender signed the body alone, without what this provider puts before it".to_owned();
    vec![trial.scheme(detail, Scheme { signed: &[Part::Body], ..trial.scheme })]
}

fn hash(trial: &Trial, _: &Known) -> Variants {
    let ours = trial.scheme.algorithm;
    let others = [HMAC_SHA1, HMAC_SHA256, HMAC_SHA512]
        .into_iter()
        .filter(|other| ours.pair().is_none() && other.name() != ours.name());
    let variant = |algorithm: &'static dyn verify::algorithm::Algorithm| {
        trial.scheme(
            format!("the sender used {}, not {}", algorithm.name(), ours.name()),
            Scheme { algorithm, ..trial.scheme },
        )
    };
    others.map(variant).collect()
}

fn url(trial: &Trial, known: &Known) -> Variants {
    let ours = &trial.request.url;
    let mut bases: Vec<_> = known.urls.iter().chain([ours]).filter_map(|url| url.split('?').next()).collect();
    bases.retain(|_| trial.scheme.signs_url());
    let slashes = bases
        .into_iter()
        .flat_map(|base| [base.trim_end_matches('/').to_owned(), format!("{}/", base.trim_end_matches('/'))]);
    let schemes =
        slashes.flat_map(|base| [base.replacen("http://", "https://", 1), base.replacen("https://", "http://", 1)]);
    let variants = schemes.flat_map(|base| {
        let moved = format!("the sender signed {base}; make that the endpoint's public_url");
        let bare = format!("the sender signed {base} without the query, which something added on the way");
        [
            trial.request(moved, |request| request.set_base_url(&base)),
            trial.request(bare, |request| request.url = base.clone()),
        ]
    });
    variants.filter(|(_, varied)| varied.request.url != *ours).collect()
}

fn query_escapes(trial: &Trial, _: &Known) -> Variants {
    let Some(query) = trial.request.raw_query().filter(|_| trial.scheme.signs_url()) else { return Vec::new() };
    let plain = percent_decode_str(query).decode_utf8_lossy().into_owned();
    let escaped =
        form_urlencoded::Serializer::new(String::new()).extend_pairs(form_urlencoded::parse(query.as_bytes())).finish();
    let spellings = [
        ("with no escapes", plain.clone()),
        ("with no escapes but %20", plain.replace(' ', "%20")),
        ("with no escapes but +", plain.replace(' ', "+")),
        ("with %20 for +", query.replace('+', "%20")),
        ("with + for %20", query.replace("%20", "+")),
        ("escaped as a form", escaped),
    ];
    let vary = |(how, spelling)| {
        let detail =
            format!("the query was signed {how}, and respelt on its way; register a URL that needs no escapes");
        trial.request(detail, |request| request.url = format!("{}?{spelling}", trial.base_url()))
    };
    spellings.into_iter().filter(|(_, spelling)| spelling != query).map(vary).collect()
}

fn other_scheme(trial: &Trial, _: &Known) -> Variants {
    let has_headers = |scheme: &&Scheme| scheme.headers().all(|name| trial.request.headers.contains_key(name));
    // Several providers share Standard Webhooks, and its own function serves any sender of it.
    let mut entries: Vec<_> = catalog::ALL.iter().collect();
    entries.sort_by_key(|entry| entry.name != "standard-webhooks");
    let variants = entries.into_iter().flat_map(|entry| {
        entry.provider.schemes().iter().filter(has_headers).map(|scheme| {
            let (name, field) = (entry.name, scheme.signature.name());
            let detail = format!(
                "it is signed as {name} does, in {field}; use that function, or the option that allows this header"
            );
            trial.scheme(detail, *scheme)
        })
    });
    variants.collect()
}

fn line_ends(trial: &Trial, _: &Known) -> Variants {
    let Ok(body) = str::from_utf8(&trial.request.body) else { return Vec::new() };
    let (unix, bare) = (body.replace("\r\n", "\n"), body.trim_end());
    trial.bodies(vec![
        ("with CRLF line ends", unix.replace('\n', "\r\n")),
        ("with LF line ends", unix.clone()),
        ("with no final line end", bare.to_owned()),
        ("with LF line ends and no final one", unix.trim_end_matches('\n').to_owned()),
        ("with a final line end", format!("{body}\n")),
        ("with a final CRLF", format!("{bare}\r\n")),
    ])
}

fn reserialised(trial: &Trial, _: &Known) -> Variants {
    trial.bodies(str::from_utf8(&trial.request.body).map(reserialise::spellings).unwrap_or_default())
}
