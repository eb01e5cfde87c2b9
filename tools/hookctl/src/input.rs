//! What people hand in: samples, captured requests and times.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use verify::Request;
use verify::http::{HeaderName, HeaderValue};

use crate::lambda_event::LambdaEvent;

/// A file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == "-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) };
    read.with_context(|| format!("cannot read {}", path.display()))
}

/// The bytes of a saved `what` as text. UTF-16 with no byte order mark can pass for UTF-8, but holds zero bytes.
pub fn text<'a>(bytes: &'a [u8], what: &str) -> Result<&'a str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.with_context(|| format!("the {what} is not UTF-8 text; save it as UTF-8, not UTF-16"))
}

/// One of the provider's samples by name, or its default one; else a file that holds a request; else any file, as the body.
pub fn sample(entry: &catalog::Entry, name: Option<&Path>) -> Result<Request> {
    let sample = match name {
        Some(name) => entry.samples.iter().find(|sample| name == sample.name),
        None => entry.default_sample(),
    };
    if let Some(sample) = sample {
        return Request::parse(sample.file).with_context(|| format!("in events/{}/{}.http", entry.name, sample.name));
    }
    let Some(path) = name.filter(|&path| path == "-" || path.exists()) else {
        let names: Vec<_> = entry.samples.iter().map(|sample| sample.name).collect();
        bail!("no such file or sample; {} has these samples: {}", entry.name, names.join(", "));
    };
    let bytes = read(path)?;
    ensure_not_utf16(&bytes, path)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("http"))
        || Request::starts_like_one(&bytes)
    {
        return Request::parse(&bytes).with_context(|| format!("in {}", path.display()));
    }
    let mut request = Request::post(bytes);
    let content_type = match str::from_utf8(&request.body) {
        Err(_) => "application/octet-stream",
        Ok(text) if request.is_form() && text.contains('=') => "application/x-www-form-urlencoded",
        Ok(_) => "application/json",
    };
    request.headers.insert("content-type", HeaderValue::from_static(content_type));
    Ok(request)
}

/// A request saved as HTTP text, or as the event that Lambda got.
pub fn captured(path: &Path) -> Result<Request> {
    let bytes = read(path)?;
    ensure_not_utf16(&bytes, path)?;
    let unmarked = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let request = if unmarked.trim_ascii_start().starts_with(b"{") {
        let event = serde_json::from_slice::<LambdaEvent>(unmarked);
        event
            .context("it is JSON but not a Function URL event; a capture needs the headers as well as the body")?
            .request()
    } else {
        Request::parse(&bytes).map_err(Into::into)
    };
    request.with_context(|| format!("in {}", path.display()))
}

/// Windows' editors and its `>` can save a request so, and it would then pass for a binary body.
fn ensure_not_utf16(bytes: &[u8], path: &Path) -> Result<()> {
    let Some(text) = bytes.strip_prefix(b"\xff\xfe").or(bytes.strip_prefix(b"\xfe\xff")) else { return Ok(()) };
    let ascii: Vec<_> = text.iter().copied().filter(|&byte| byte != 0).collect();
    ensure!(!Request::starts_like_one(&ascii), "{} is UTF-16; save it as UTF-8 text", path.display());
    Ok(())
}

pub fn set_headers(request: &mut Request, headers: &[(String, String)]) -> Result<()> {
    for (name, value) in headers {
        let valid = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) =
            valid.with_context(|| format!("the header {name} has a character that HTTP does not allow"))?;
        request.headers.insert(name, value);
    }
    Ok(())
}

pub fn duration(text: &str) -> Result<SignedDuration> {
    let span: Span = text.parse().ok().context("expected a duration such as 90s, 2h or 3d")?;
    Ok(span.to_duration(SpanRelativeTo::days_are_24_hours())?)
}

/// A time, a UTC date, or a duration before now.
pub fn time(text: &str) -> Result<Timestamp> {
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?.abs()).ok();
    let time = text.parse().ok().or_else(|| format!("{text}T00:00Z").parse().ok()).or_else(ago);
    time.context("expected a duration before now (2h, 3d), a date, or a time with its offset (2027-01-02T15:04:05Z)")
}

/// Likewise for the end of a period, where a date means the whole of that day.
pub fn end_time(text: &str) -> Result<Timestamp> {
    format!("{text}T23:59:59.999Z").parse().or_else(|_| time(text))
}
