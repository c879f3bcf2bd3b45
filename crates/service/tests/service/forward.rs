//! Forward auth, asked as a proxy asks it.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use sliding_window_harness::{Server, wait_until};

use crate::instance::{Instance, PROGRAM};
use crate::proxies::EXAMPLE_RULES;

/// A service whose one descriptor has these entries, and which admits each value of `key` once.
fn once_each(key: &str, section: &str) -> Instance {
    let limit = format!("[{{ key: {key}, rate_limit: {{ rule: 1/d }} }}]");
    let rules = format!("domain: api\nforward_auth: {{ {section} }}\ndescriptors: {limit}");
    Instance::start(&rules, "memory")
}

fn status(service: &Instance, headers: &[&str]) -> u16 {
    service.request("GET /forward-auth/api", headers, "").status
}

/// Each group must share one count, which no other group shares.
fn assert_counted_alike(service: &Instance, name: &str, groups: &[&[&str]]) {
    for group in groups {
        for (place, value) in group.iter().enumerate() {
            let expected = if place == 0 { 200 } else { 429 };
            assert_eq!(status(service, &[&format!("{name}: {value}")]), expected, "{value}");
        }
    }
}

#[test]
fn answers_with_the_shared_headers_and_nginx_gets_a_403() {
    let rules = "
domain: api
forward_auth: { descriptors: [[{ key: site, value: shop }, method]] }
descriptors:
  - key: site
    value: shop
    descriptors: [{ key: method, value: POST, rate_limit: { rule: 2/d, name: writes } }]
";
    let mut server = Server::start();
    let service = Instance::with(rules, &server.url(), &["--on-outage", "closed"]);
    let ask = |way: &str, method: &str| {
        service.request(&format!("GET /{way}/api"), &[&format!("x-forwarded-method: {method}")], "")
    };
    let first = ask("forward-auth", "POST");
    assert_eq!(first.header("ratelimit-policy"), Some(r#""writes";q=2;w=86400"#));
    assert_eq!((first.status, first.header("ratelimit")), (200, Some(r#""writes";r=1;t=86400"#)));
    assert_eq!(ask("auth-request", "post").status, 200);
    assert_eq!(ask("forward-auth", "POST").status, 429);
    let denial = ask("auth-request", "POST");
    assert_eq!((denial.status, denial.header("x-status")), (403, Some("429")));
    assert!(denial.header("retry-after").is_some());
    let unlimited = ask("forward-auth", "GET");
    assert_eq!((unlimited.status, unlimited.header("ratelimit")), (200, None));

    server.kill();
    assert_eq!(ask("forward-auth", "POST").status, 503);
    assert_eq!(ask("auth-request", "POST").header("x-status"), Some("503"));
}

#[test]
fn nginx_gets_a_403_past_the_bound_on_calls_too() {
    let service = Instance::with(EXAMPLE_RULES, "memory", &["--max-calls", "1"]);
    let mut unfinished = Vec::new();
    // With no address, a call that gets past the bound is a 400.
    wait_until("a call takes the only place", || {
        let mut call = TcpStream::connect(service.http).unwrap();
        call.write_all(b"POST /json HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n").unwrap();
        unfinished.push(call);
        let reply = service.request("GET /auth-request/api", &[], "");
        (reply.status, reply.header("x-status")) == (403, Some("429"))
    });
}

#[test]
fn an_address_is_the_last_hop_and_on_ipv6_its_64() {
    let service = once_each("remote_address", "descriptors: [[remote_address]]");
    let groups: [&[&str]; 6] = [
        &["192.0.2.1", "192.0.2.2, 192.0.2.1", "::ffff:192.0.2.1", "192.0.2.1:4711"],
        &["192.0.2.2", "192.0.2.9\r\nx-forwarded-for: 192.0.2.2"],
        &["2001:db8::1", "2001:DB8:0:0:ffff::2", "[2001:db8::3]:443"],
        &["2001:db8:0:1::1"],
        &["fe80::1%eth0", "fe80::2"],
        &["unix:", "192.0.2.7, nonsense", "192.0.2.8,"],
    ];
    assert_counted_alike(&service, "x-forwarded-for", &groups);

    let service = once_each("remote_address", "trusted_hops: 1, descriptors: [[remote_address]]");
    let groups: [&[&str]; 2] = [
        &["192.0.2.1, 10.0.0.1", "192.0.2.2, 192.0.2.1, 10.0.0.2", "192.0.2.1"],
        &["192.0.2.2, 10.0.0.1"],
    ];
    assert_counted_alike(&service, "x-forwarded-for", &groups);
}

#[test]
fn a_path_has_one_spelling() {
    let service = once_each("path", "descriptors: [[path]]");
    let groups: [&[&str]; 6] = [
        &["/a/b", "//a///b", "/%61/b", "/a%2Fb", "/./a/%2e/b", "/a/b?c/../d", "/a/b#c", "/a\\b"],
        &["/a/b/", "/a/b/.", "/a/b//"],
        &["/A/b"],
        &["/", "//", "/?a"],
        &["/%ff", "/%FF"],
        &["/a/..b"],
    ];
    assert_counted_alike(&service, "x-forwarded-uri", &groups);
    for path in ["/b/../a", "/b/%2e%2E/a", "/a/..%2Fb", "/b/..;/a", "/a/.."] {
        assert_eq!(status(&service, &[&format!("x-forwarded-uri: {path}")]), 400, "{path}");
    }

    let service = once_each("path", "descriptors: [[{ key: path, lowercase: true }]]");
    assert_counted_alike(&service, "x-forwarded-uri", &[&["/a", "/A", "/%41"]]);
}

#[test]
fn a_missing_header_counts_by_address_and_no_value_can_pose_as_one() {
    let service = once_each("user", "descriptors: [[{ key: user, header: X-User }]]");
    let (here, there) = ("x-forwarded-for: 192.0.2.1", "x-forwarded-for: 192.0.2.2");
    for pose in ["x-user: ip:192.0.2.1", "x-user: 192.0.2.1", "x-user: ip:ip:192.0.2.1"] {
        assert_eq!(status(&service, &[there, pose]), 200);
    }
    assert_eq!(status(&service, &[here]), 200);
    assert_eq!(status(&service, &[here, "x-user:"]), 429);
    assert_eq!(status(&service, &[there]), 200);
    assert_eq!(status(&service, &[here, "x-user: a", "x-user: b"]), 400);
    let long = |end| "a".repeat(30_000) + end;
    assert_counted_alike(&service, "x-user", &[&[&long("a"), &long("a")], &[&long("b")]]);

    let section = "descriptors: [[{ key: plan, header: X-Plan, default: free }]]";
    assert_counted_alike(&once_each("plan", section), "x-plan", &[&["free", ""], &["pro"]]);
}

#[test]
fn a_proxy_that_is_set_up_wrong_is_told_so() {
    let service = once_each("remote_address", "descriptors: [[remote_address]]");
    let reply = service.request("GET /forward-auth/api", &[], "");
    assert_eq!((reply.status, reply.body.trim()), (400, "the proxy did not send x-forwarded-for"));
    for path in ["/forward-auth/apj", "/auth-request/apj"] {
        let reply = service.request(&format!("GET {path}"), &["x-forwarded-for: 192.0.2.1"], "");
        assert_eq!(reply.status, 404);
    }
}

#[test]
fn a_mistake_in_the_section_names_its_line() {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    for (descriptor, expected) in [
        ("[remote_adress]", "needs a `header` or a `value`"),
        ("[{ key: user, heder: X-User }]", "header"),
        ("[{ key: user, header: X User }]", "cannot be the name of a header"),
        ("[{ key: user, header: X-User, value: a }]", "choose one"),
        ("[{ key: path, default: a }]", "`default` needs `header`"),
        ("[{ key: usr, header: X-User }]", "no limit"),
        ("[]", "no limit"),
    ] {
        let limits = "descriptors: [{ key: user, rate_limit: { rule: 1/s } }]";
        let rules =
            format!("domain: api\n{limits}\nforward_auth:\n  descriptors:\n    - {descriptor}\n");
        std::fs::write(&file, rules).unwrap();
        let check = Command::new(PROGRAM).args(["check", "--config"]).arg(file.path()).output();
        let (check, place) = (check.unwrap(), format!("{}:5", file.path().display()));
        let message = String::from_utf8_lossy(&check.stderr);
        assert!(!check.status.success() && message.contains(&place), "{descriptor}: {message}");
        assert!(message.contains(expected), "{descriptor}: {message}");
    }
}
