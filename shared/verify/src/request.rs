//! A request that nobody has checked yet, and its form as a file.

use std::borrow::Cow;
use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue, Method};

use crate::ParseError;

/// An endpoint's provider options, by lower-case name. They come from configuration, never from the sender.
pub type Options = BTreeMap<String, String>;

/// Has no `Debug`: it holds signatures and the body.
#[derive(Clone, Default)]
pub struct Request {
    /// The HTTP method.
    pub method: Method,
    /// The URL as the sender knows it, with the query as sent.
    pub url: String,
    /// Every header, signatures included.
    pub headers: HeaderMap,
    /// The bytes as they were sent.
    pub body: Vec<u8>,
    /// The endpoint's provider options.
    pub options: Options,
}

impl Request {
    /// A POST with this body and nothing else.
    pub fn post(body: impl Into<Vec<u8>>) -> Self {
        Self { method: Method::POST, body: body.into(), ..Self::default() }
    }

    /// The first header of this name, if it is UTF-8.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// One of the endpoint's provider options.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// The query as sent, without its `?`.
    pub fn raw_query(&self) -> Option<&str> {
        self.url.split_once('?').map(|(_, query)| query)
    }

    /// Moves the request to `base`, keeping its query.
    pub fn set_base_url(&mut self, base: &str) {
        self.url = self.raw_query().map_or_else(|| base.to_owned(), |query| format!("{base}?{query}"));
    }

    /// The first field of this name in the query, decoded.
    pub fn query(&self, name: &str) -> Option<String> {
        first(form_urlencoded::parse(self.raw_query()?.as_bytes()), name)
    }

    /// The decoded fields of a form body. Any other body has none.
    pub fn form_fields(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        form_urlencoded::parse(if self.is_form() { &self.body } else { &[] })
    }

    /// The first field of this name in a form body, decoded.
    pub fn form(&self, name: &str) -> Option<String> {
        first(self.form_fields(), name)
    }

    /// Whether the body could be a form. The signed bytes decide, since no provider signs the content type, and text
    /// inside a JSON string must never be read as a field.
    pub fn is_form(&self) -> bool {
        self.body.trim_ascii_start().first().is_some_and(|first| first.is_ascii() && !b"{[<\"".contains(first))
    }

    /// Whether a file starts like a request, and so is not just a body.
    pub fn starts_like_one(file: &[u8]) -> bool {
        // One whose lines end in CR alone cannot be read, but it is a request all the same.
        let with_line_feeds: Vec<_> = file.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
        RequestLine::at_start_of(&with_line_feeds).is_ok()
    }

    /// Reads a sample or a capture: a request line, headers, an empty line, then the body byte for byte. Comments may
    /// come first, and the HTTP version may be any or none.
    pub fn parse(file: &[u8]) -> Result<Self, ParseError> {
        if file.contains(&b'\r') && !file.contains(&b'\n') {
            return Err(invalid("its lines end in CR alone"));
        }
        let line = RequestLine::at_start_of(file)?;
        let mut slots = [httparse::EMPTY_HEADER; 200];
        let parsed = httparse::parse_headers(line.rest, &mut slots).map_err(invalid)?;
        let httparse::Status::Complete((body_start, headers)) = parsed else {
            return Err(invalid("no empty line follows the headers"));
        };

        let mut request = Self { method: line.method, ..Self::post(&line.rest[body_start..]) };
        for header in headers {
            let name = HeaderName::try_from(header.name).map_err(invalid)?;
            request.headers.append(name, HeaderValue::from_bytes(header.value).map_err(invalid)?);
        }
        request.url = match line.target {
            path if path.starts_with('/') => format!("https://{}{path}", request.header("host").unwrap_or("localhost")),
            url => url.to_owned(),
        };
        request.unframe()?;
        Ok(request)
    }

    /// Applies and drops the headers that describe one connection. An editor's final newline is not part of a body
    /// whose length is declared.
    fn unframe(&mut self) -> Result<(), ParseError> {
        if self.headers.contains_key("transfer-encoding") {
            return Err(ParseError::Chunked);
        }
        if let Some(declared) = self.header("content-length").and_then(|length| length.parse().ok()) {
            if !self.body.get(declared..).is_some_and(|rest| rest.trim_ascii().is_empty()) {
                return Err(ParseError::Length { declared, actual: self.body.len() });
            }
            self.body.truncate(declared);
        }
        self.headers.remove("content-length");
        self.headers.remove("host");
        Ok(())
    }

    /// The form that [`Request::parse`] reads.
    pub fn to_file(&self) -> Vec<u8> {
        let target = if self.url.is_empty() { "/" } else { &self.url };
        let mut file = format!("{} {target} HTTP/1.1\n", self.method).into_bytes();
        for (name, value) in &self.headers {
            file.extend([name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\n"].concat());
        }
        file.push(b'\n');
        file.extend(&self.body);
        file
    }
}

/// Such as `POST /hooks HTTP/1.1`.
struct RequestLine<'a> {
    method: Method,
    target: &'a str,
    /// All that follows it.
    rest: &'a [u8],
}

impl<'a> RequestLine<'a> {
    fn at_start_of(file: &'a [u8]) -> Result<Self, ParseError> {
        let mut rest = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let line = loop {
            let end = rest.iter().position(|&byte| byte == b'\n');
            let (line, after) = rest.split_at(end.ok_or_else(|| invalid("no empty line follows the headers"))? + 1);
            rest = after;
            let line = line.trim_ascii();
            if !line.is_empty() && !line.starts_with(b"#") && !line.starts_with(b"//") {
                break str::from_utf8(line).unwrap_or_default();
            }
        };
        let (method, target) = match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [method, target] => (method.to_uppercase(), target),
            [method, target, version] if version.to_uppercase().starts_with("HTTP/") => (method.to_uppercase(), target),
            _ => Default::default(),
        };
        let is_a_method = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"].contains(&method.as_str());
        if !is_a_method || !(target.starts_with('/') || target.contains("://")) {
            return Err(invalid("the first line is not a method and a path"));
        }
        Ok(Self { method: method.parse().map_err(invalid)?, target, rest })
    }
}

fn invalid(cause: impl ToString) -> ParseError {
    ParseError::Head(cause.to_string())
}

fn first<'a>(mut fields: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>, name: &str) -> Option<String> {
    fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
