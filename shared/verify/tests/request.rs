use verify::{Method, ParseError, Request};

#[test]
fn a_file_gives_its_body_byte_for_byte() {
    for (case, file, body) in [
        ("LF", "POST /a?b HTTP/1.1\nX-One: 1\n\n{}\n", "{}\n"),
        ("CRLF", "POST /a?b HTTP/1.1\r\nX-One: 1\r\n\r\n{\r\n\r\n}\r\n", "{\r\n\r\n}\r\n"),
        ("a byte order mark", "\u{feff}POST /a?b HTTP/1.1\nX-One: 1\n\n\u{feff}{}", "\u{feff}{}"),
        ("HTTP/2", "POST /a?b HTTP/2 \nX-One: 1\n\n{}", "{}"),
        ("no version", "POST /a?b\r\nX-One: 1\r\n\r\n{}", "{}"),
        ("comments first", "### A refund\n\n// from the log\nPOST /a?b HTTP/1.0\nX-One: 1\n\n# {}", "# {}"),
        ("lower case", "post /a?b HTTP/1.1\nx-one:1\n\n", ""),
        ("an editor's newline", "POST /a?b HTTP/1.1\nX-One: 1\nContent-Length: 2\n\né\r\n", "é"),
        ("a declared newline", "POST /a?b HTTP/1.1\nX-One: 1\nContent-Length: 3\n\n{}\n", "{}\n"),
    ] {
        let request = Request::parse(file.as_bytes()).expect(case);
        assert_eq!((&request.method, request.url.as_str()), (&Method::POST, "https://localhost/a?b"), "{case}");
        assert_eq!((request.headers.len(), request.header("x-one")), (1, Some("1")), "{case}");
        assert_eq!(request.body, body.as_bytes(), "{case}");
    }
}

#[test]
fn a_damaged_file_is_refused_with_its_cause() {
    let head = |cause: &str| ParseError::Head(cause.to_owned());
    for (file, expected) in [
        ("POST / HTTP/1.1\nContent-Length: 3\n\n{}", ParseError::Length { declared: 3, actual: 2 }),
        ("POST / HTTP/1.1\nContent-Length: 1\n\n{}", ParseError::Length { declared: 1, actual: 2 }),
        ("POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n0\r\n\r\n", ParseError::Chunked),
        ("POST / HTTP/1.1\nX-One: 1\n", head("no empty line follows the headers")),
        ("X-One: 1\n\n{}", head("the first line is not a method and a path")),
        ("", head("no empty line follows the headers")),
        ("POST / HTTP/1.1\n{\"a\":1}", head("invalid header name")),
    ] {
        assert_eq!(Request::parse(file.as_bytes()).err(), Some(expected), "{file}");
    }
}

#[test]
fn a_written_file_reads_back_the_same() {
    let request =
        Request::parse(b"GET /p?b=2&a=x+y HTTP/1.1\nHost: a.example:8443\nX: 1\nX: \xff\n\n\n\0\xff").unwrap();
    let again = Request::parse(&request.to_file()).unwrap();
    assert_eq!((again.method, again.url.as_str()), (Method::GET, "https://a.example:8443/p?b=2&a=x+y"));
    assert_eq!(Vec::from_iter(again.headers.values().map(|value| value.as_bytes())), [b"1", b"\xff"]);
    assert_eq!(again.body, b"\n\0\xff");
}

#[test]
fn moving_a_request_keeps_its_query_as_sent() {
    let mut request = Request { url: "https://a.example/x?b=2&a=x+y%2B&a=later".into(), ..Request::default() };
    request.set_base_url("https://b.example/y");
    assert_eq!(request.url, "https://b.example/y?b=2&a=x+y%2B&a=later");
    assert_eq!(request.query("a").as_deref(), Some("x y+"));
}

#[test]
fn only_a_form_has_fields() {
    for (body, expected) in [
        ("x=1&a=+%C3%A9%26&a=later", Some(" é&")),
        ("a", Some("")),
        ("\n{\"text\":\"&a=1&\"}", None),
        ("\u{feff}{\"text\":\"&a=1&\"}", None),
        ("[\"&a=1&\"]", None),
        ("<x>&a=1&</x>", None),
    ] {
        assert_eq!(Request::post(body).form("a").as_deref(), expected, "{body}");
    }
}
