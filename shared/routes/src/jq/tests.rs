use inbox::Metadata;

use super::*;

fn input(content_type: &str, body: &[u8]) -> Input {
    let headers = [("content-type".to_owned(), content_type.to_owned())].into();
    Input::new(&Metadata { id: "evt_1".into(), headers, ..Metadata::default() }, body).unwrap()
}

fn output(program: &str, body: &str) -> Result<String, String> {
    Program::compile(program).unwrap().only_output(&input("application/json", body.as_bytes()))
}

#[test]
fn the_body_is_parsed_if_it_is_json_or_a_form() {
    const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";
    for (content_type, body, expected) in [
        ("text/plain", &br#"{"b":18446744073709551615,"a":0.1}"#[..], r#"{"b":18446744073709551615,"a":0.1}"#),
        ("application/json", "\u{feff}[1]".as_bytes(), "[1]"),
        (FORM, b"a=1&b=x+%C3%A9&a=2", r#"{"a":["1","2"],"b":"x é"}"#),
        (FORM, br#"{"a":1}"#, r#"{"a":1}"#),
        ("text/xml", b"<a/>", r#""<a/>""#),
        ("image/png", b"\xff", r#""/w==""#),
    ] {
        let program = Program::compile(".body // .body_base64").unwrap();
        assert_eq!(program.only_output(&input(content_type, body)).as_deref(), Ok(expected));
    }
}

#[test]
fn a_filter_accepts_any_output_but_false_and_null() {
    let event = input("application/json", br#"{"amount":7,"tags":["a","b"]}"#);
    for (program, expected) in [
        (".body.amount > 5", true),
        (".body.missing > 5", false),
        (".body.missing", false),
        (r#"select(.id == "evt_1")"#, true),
        (r#"select(.id == "other")"#, false),
        (r#".body.tags[] == "b""#, true),
        (r#".id | test("^EVT"; "i")"#, true),
        ("[range(5; 0; -2)] == [5, 3, 1] and [range(2)] == [0, 1]", true),
        (r#""12" | tonumber == 12"#, true),
    ] {
        assert_eq!(Program::compile(program).unwrap().accepts(&event), Ok(expected), "{program}");
    }
}

#[test]
fn a_program_that_cannot_finish_ends_in_an_error() {
    let deep = format!(r#"{{"text":"{}"}}"#, "[".repeat(100_000));
    for (program, body, words) in [
        ("last(repeat(1))", "{}", "too long"),
        ("[range(1e18)]", "{}", "too long"),
        ("try last(range(0; 1; 0)) catch 1", "{}", "too long"),
        ("def f: 1 + f; f", "{}", "too deep"),
        (".body.text | fromjson", deep.as_str(), "recursion limit"),
        ("halt", "{}", "halt"),
        (".body.a.b", r#"{"a":1}"#, "cannot index"),
        ("empty", "{}", "no output"),
        ("1, 2", "{}", "more than one"),
        ("nan", "{}", "not JSON"),
    ] {
        let error = output(program, body).unwrap_err();
        assert!(error.contains(words), "{program}: {error}");
    }
}

#[test]
fn a_walk_over_a_large_body_fits_the_budget() {
    let body = format!("[{}]", vec![r#"{"n":1}"#; 5000].join(","));
    assert_eq!(output("[.body | .. | numbers] | add", &body).as_deref(), Ok("5000"));
}

#[test]
fn a_mistake_has_its_position() {
    for (program, expected) in [
        (".a |", "expected term at line 1, column 5 of `.a |`"),
        (".a\n| (é", "line 2, column 4 of `| (é`"),
        (".a | lenght", "undefined filter lenght at line 1, column 6"),
        ("env.HOME", "undefined filter env"),
        ("$ENV.HOME", "undefined variable $ENV"),
        ("input", "undefined filter input"),
        (r#"include "a"; ."#, "cannot read files"),
        (r#"import "a" as $a; ."#, "cannot read files"),
        ("", "line 1, column 1"),
    ] {
        let mistake = Program::compile(program).err().unwrap().to_string();
        assert!(mistake.contains(expected), "{program}: {mistake}");
    }
}
