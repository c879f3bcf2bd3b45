//! What a caller sees, and cannot do, through each real proxy. `examples/rules.yaml` gives an address
//! 3 requests a minute for `/login`, and a caller with no API key 10 a minute in all.

mod stack;

use sliding_window_harness::wait_until;

pub use self::stack::EXAMPLE_RULES;
use self::stack::{Caller, Stack};

const API_KEY: &str = "x-api-key: example-key";

#[test]
#[ignore = "slow: installs and runs nginx"]
fn nginx() {
    check(Stack::start("nginx", "-p . -c nginx.conf"));
}

#[test]
#[ignore = "slow: installs and runs Traefik"]
fn traefik() {
    check(Stack::start("traefik", "--configFile traefik.yaml"));
}

#[test]
#[ignore = "slow: installs and runs Caddy"]
fn caddy() {
    check(Stack::start("caddy", "run --config Caddyfile"));
}

#[test]
#[ignore = "slow: installs and runs Envoy"]
fn envoy() {
    let stack =
        Stack::start("envoy", "-c envoy.yaml --disable-hot-restart --concurrency 1 -l warn");
    a_token_budget_closes_on_usage_that_is_reported_after_the_response(&stack);
    check(stack);
}

fn check(stack: Stack) {
    a_caller_sees_its_limit_and_then_a_429(&stack);
    no_spelling_of_a_path_escapes(&stack);
    a_forged_address_neither_escapes_nor_spends(&stack);
    the_user_and_plan_come_from_the_proxy(&stack);
    a_caller_chooses_no_cost_or_id(&stack);
    no_huge_or_invalid_header_escapes(&stack);
    an_ipv6_caller_counts_as_its_64(&stack);
    nothing_passes_undecided(stack);
}

/// A new caller who has no logins left.
fn exhausted(stack: &Stack) -> Caller<'_> {
    let caller = stack.caller();
    assert_eq!(caller.admitted(4, "/login", &[]), 3);
    caller
}

/// What a descriptor has left, by a check that charges nothing.
fn remaining(stack: &Stack, descriptor: &str) -> u64 {
    let reply = stack.service.ask(&[&format!("{descriptor} x0")]).json();
    reply["statuses"][0]["limitRemaining"].as_u64().unwrap_or_default()
}

fn a_caller_sees_its_limit_and_then_a_429(stack: &Stack) {
    let caller = stack.caller();
    let first = caller.send("POST /login", b"", "name=ada").unwrap();
    assert_eq!((first.status, first.header("retry-after")), (200, None));
    assert!(first.body.starts_with("post /login ") && first.body.ends_with("name=ada"));
    let policy = r#""address";q=1000;w=60, "login";q=3;w=60, "free";q=10;w=60"#;
    let state = r#""address";r=999;t=60, "login";r=2;t=60, "free";r=9;t=60"#;
    match stack.name {
        "envoy" => assert_eq!(first.header("x-ratelimit-remaining"), Some("2")),
        "traefik" => assert!(first.body.contains(&format!("ratelimit: {state}\r\n"))),
        _ => assert_eq!(
            (first.header("ratelimit-policy"), first.header("ratelimit")),
            (Some(policy), Some(state))
        ),
    }

    assert_eq!(stack.served_by(|| _ = caller.admitted(3, "/login", &[])), 2);
    let denial = caller.get("/login", &[]);
    let wait: u64 = denial.header("retry-after").unwrap().parse().unwrap();
    assert!(denial.status == 429 && (1..=60).contains(&wait));
    if stack.name == "envoy" {
        assert_eq!(denial.header("x-ratelimit-remaining"), Some("0"));
        assert_eq!(denial.header("x-ratelimit-reset"), Some(&*wait.to_string()));
    } else {
        assert_eq!(denial.header("ratelimit-policy"), Some(policy));
        assert_eq!(denial.header("ratelimit"), Some(&*format!(r#""login";r=0;t={wait}"#)));
    }
    // The denials took nothing from the caller's other limit.
    assert_eq!(caller.admitted(9, "/", &[]), 7);
}

fn no_spelling_of_a_path_escapes(stack: &Stack) {
    let caller = exhausted(stack);
    let forged = ["x-forwarded-uri: /", "x-original-uri: /", "x-envoy-original-path: /"];
    for path in ["/login", "//login", "/%6cogin", "/./login", "/login?a=1", "/login/", "/LOGIN"] {
        assert_eq!(caller.get(path, &forged).status, 429, "{path}");
    }
    let odd = ["/b/../login", "/b/%2e%2e/login", "/b/..%2flogin", "/%2flogin", "/login#a"];
    for path in odd.into_iter().chain(["/\\login", "http://localhost/login"]) {
        let status = caller.get(path, &[]).status;
        assert!(matches!(status, 400 | 429), "{path}: {status}");
    }
}

fn a_forged_address_neither_escapes_nor_spends(stack: &Stack) {
    let victim = stack.caller();
    let names = ["x-forwarded-for", "x-real-ip", "x-envoy-external-address", "x-address"];
    let mut forged = Vec::from(names.map(|name| format!("{name}: {}", victim.address)));
    forged.push(format!("forwarded: for={}", victim.address));
    forged.push(format!("x-forwarded-for: 192.0.2.1, {}", victim.address));
    let (caller, forged) = (stack.caller(), Vec::from_iter(forged.iter().map(String::as_str)));
    assert_eq!(caller.admitted(4, "/login", &forged), 3);
    assert_eq!(caller.admitted(1, "/login", &[]), 0);
    // A proxy drops the headers that this one names.
    let dropped = "connection: x-forwarded-for, x-forwarded-uri, x-address, x-plan, x-user";
    assert!(matches!(caller.get("/login", &[dropped]).status, 400 | 429));
    assert_eq!(victim.admitted(4, "/login", &[]), 3);
}

fn the_user_and_plan_come_from_the_proxy(stack: &Stack) {
    let (caller, victim) = (stack.caller(), stack.caller());
    let as_victim = format!("x-user: ip:{}", victim.address);
    let claims: [&[&str]; 6] = [
        &[],
        &["x-plan: pro", "x-user: acme"],
        &["x-plan: none"],
        &["x-plan:", "x-user:"],
        &["x-api-key: wrong"],
        &[&as_victim],
    ];
    assert_eq!(claims.map(|claim| caller.admitted(2, "/", claim)), [2, 2, 2, 2, 2, 0]);
    assert_eq!(claims.map(|claim| caller.admitted(1, "/", claim)), [0; 6]);
    assert_eq!(stack.caller().admitted(11, "/", &[&as_victim]), 10);
    assert_eq!(victim.admitted(11, "/", &[]), 10);
    assert_eq!(remaining(stack, "plan=pro user=acme"), 600);

    assert_eq!(caller.admitted(12, "/", &[API_KEY, "x-user: other", "x-plan: none"]), 12);
    assert_eq!(caller.admitted(1, "/", &[API_KEY, "connection: x-plan, x-user"]), 1);
    assert_eq!(remaining(stack, "plan=pro user=acme"), 587);
}

fn a_caller_chooses_no_cost_or_id(stack: &Stack) {
    let wishes = ["x-request-id: 1", "idempotency-key: 1", "hits-addend: 0", "x-cost: 0"];
    assert_eq!(stack.caller().admitted(5, "/login?hits_addend=0&cost=0&id=1", &wishes), 3);
}

fn no_huge_or_invalid_header_escapes(stack: &Stack) {
    let caller = exhausted(stack);
    let long = |length| vec![b'a'; length];
    let values = [long(7_000), long(50_000), long(900_000), b"\xff\xfe".into(), b"a\0b".into()];
    let mut attempts = vec!["x-padding: a\r\n".repeat(500).into_bytes()];
    for name in ["x-api-key", "x-user", "x-plan", "x-forwarded-for", "cookie"] {
        attempts.extend(values.iter().map(|it| [name.as_bytes(), b": ", it, b"\r\n"].concat()));
    }
    // A proxy may hang up on these, so the app is the witness.
    let served = stack.served_by(|| {
        // Together, since Envoy lingers for a second after it refuses one.
        std::thread::scope(|scope| {
            for headers in &attempts {
                scope.spawn(|| caller.send("GET /login", headers, ""));
            }
        });
        _ = caller.send(&format!("GET /login?{}", "a".repeat(50_000)), b"", "");
        _ = caller.send("GET /login%ff%", b"", "");
    });
    assert_eq!(served, 0);

    let caller = stack.caller();
    let status = || caller.send("GET /login", b"x-user: \xff\xfe\r\n", "").unwrap().status;
    assert_eq!([status(), status(), status(), status()], [200, 200, 200, 429]);
}

/// Loopback has one IPv6 address, so this shows which count it is charged to.
fn an_ipv6_caller_counts_as_its_64(stack: &Stack) {
    assert_eq!(stack.ipv6_caller().admitted(2, "/login", &[]), 2);
    assert_eq!(remaining(stack, "remote_address=::/64 path=/login"), 1);
    assert_eq!(remaining(stack, "plan=free user=ip:::/64"), 8);
}

fn nothing_passes_undecided(mut stack: Stack) {
    stack.server.kill();
    let closed = stack.caller().get("/", &[]);
    let status = if stack.name == "envoy" { 429 } else { 503 };
    assert_eq!((closed.status, closed.header("retry-after")), (status, Some("1")));

    stack.service.signal("KILL");
    stack.service.exit_status();
    assert!(matches!(stack.caller().get("/", &[]).status, 500 | 502));
}

fn a_token_budget_closes_on_usage_that_is_reported_after_the_response(stack: &Stack) {
    let caller = stack.caller();
    let budget = format!("tokens_of=ip:{}/32", caller.address);
    // The second report does not fit in the 10,000, and is recorded all the same.
    for left in [4000, 0] {
        assert_eq!(caller.get("/chat", &["x-tokens-used: 0"]).status, 200);
        wait_until("the usage is reported", || remaining(stack, &budget) == left);
    }
    let denial = caller.get("/chat", &[]);
    let wait: u64 = denial.header("retry-after").unwrap().parse().unwrap();
    assert!(denial.status == 429 && (3000..=3600).contains(&wait));
    assert_eq!(stack.caller().get("/chat", &[]).status, 200);
}
