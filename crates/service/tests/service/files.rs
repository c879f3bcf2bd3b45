//! Rules files as people save them, and what `check` says of wrong ones.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::instance::{Instance, PROGRAM, rules};

const PLAIN: &str = "\
domain: api
descriptors:
  - key: a
    value: café
    rate_limit:
      unit: day
      requests_per_unit: 2
  - key: b
    rate_limit:
      unit: day
      requests_per_unit: 3
";

fn check(dir: &Path, config: &str) -> Result<String, String> {
    let mut command = Command::new(PROGRAM);
    let output = command.args(["check", "--config", config]).current_dir(dir).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn mistake(text: impl AsRef<[u8]>) -> String {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("r.yaml"), text).unwrap();
    check(dir.path(), "r.yaml").unwrap_err()
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let anchors = rules(&[
        "key: a, value: café, rate_limit: &base { unit: day, requests_per_unit: 2 }",
        "key: b, rate_limit: { <<: *base, requests_per_unit: 3 }",
        "key: c, rate_limit: *base",
    ]);
    for text in [
        PLAIN.into(),
        PLAIN.replace('\n', "\r\n"),
        format!("\u{feff}{PLAIN}"),
        format!("# Limits\n---\n{PLAIN}---\n"),
        PLAIN.trim_end().into(),
        PLAIN.replace("day", "DAY").replace(": 2", ": '2'"),
        PLAIN.replace("key: b", "key: b\n    value:\n    descriptors: []\n    shadow_mode: no"),
        PLAIN.replace("key: b", "key: c\n    rate_limit:\n    descriptors:\n  - key: b"),
        PLAIN.replace("  - key: b", "---\ndomain: api\ndescriptors:\n  - key: b"),
        anchors,
    ] {
        let service = Instance::start(&text, "memory");
        assert_eq!([service.admits(4, &["a=café"]), service.admits(4, &["b=1"])], [2, 3], "{text}");
    }
}

#[test]
fn a_mistake_has_its_line_and_the_likely_word() {
    let (unit, count) = ("unit: day\n      requests_per_unit: 3", "requests_per_unit: 3");
    let more = |words: &str| format!("{count}\n      {words}");
    let cases: &[(&str, &str, &str)] = &[
        ("domain", "Domain", "1: unknown word `Domain`: did you mean `domain`?"),
        ("domain: api", "domain: ''", "1: `domain` cannot be empty"),
        ("domain: api", "domain:\u{a0}api", r#"in "domain:\u{a0}api""#),
        ("  - key: b", "\t- key: b", "8: while scanning a plain scalar, found a tab"),
        ("key: b", "key: b*", "8: a `key` cannot be empty, and only a `value` can have `*`"),
        ("key: b", "key: a\n    value: café", "8: the descriptor `a=caf%C3%A9` is there twice"),
        ("key: b", "key: b\n    key: c", "9: duplicate"),
        ("key: b", "key: b\n    share_threshold: true", "8: `share_threshold` needs"),
        (
            "key: b",
            "key: b\n    unit: day",
            "9: `unit` is misplaced: it belongs inside `rate_limit`",
        ),
        (count, &more("shadow_mode: true"), "12: `shadow_mode` is misplaced: it belongs in a desc"),
        (
            count,
            "request_per_unit: 3",
            "11: unknown word `request_per_unit`: did you mean `requests_",
        ),
        (count, "requests_per_unit: -3", "11: "),
        (count, "requests_per_unit: 1,000", "11: expected a whole number"),
        (count, "", "10: `unit` needs `requests_per_unit`"),
        (unit, "unit: minutes", "10: unknown unit `minutes`: did you mean `minute`?"),
        (unit, "name: n", "8: `rate_limit` needs `unit`"),
        (unit, "rule: 5/fortnight", "10: "),
        (unit, "rule: 5/s,9/month", "10: "),
        (unit, "rule: 5/s,2000000/d", "10: a limit over a million"),
        (unit, "- rule: 5/m\n      - rule: 6/60s", "8: two limits here are `minute`"),
        (unit, "- rule: 5/m\n      - rul: 6/h", "11: unknown word `rul`: did you mean `rule`?"),
        (count, &more("rule: 5/m"), "12: `rule` stands in place of"),
        (count, &more("unlimited: true"), "12: `unlimited` takes no"),
        (count, &more("ban_after: 3"), "12: `ban_after` needs `ban`"),
        (count, &more("ban: soon"), "12: "),
        (count, &more("tz: Asia/Tokyo"), "12: `tz` and `fixed_from` need `fixed: true`"),
        (count, &more("fixed: true\n      tz: Mars"), "13: "),
        (count, &more("fixed: true\n      fixed_from: 01/02/2027"), "13: `fixed_from` takes"),
        (count, &more("fixed: true\n      buckets: 5"), "8: choose one of"),
        (count, &more("name: n\n      replaces: [name: n]"), "13: `replaces` needs"),
    ];
    for (old, new, expected) in cases {
        let message = mistake(PLAIN.replace(old, new).replace('\n', "\r\n"));
        let expected =
            if expected.starts_with("in") { *expected } else { &format!("r.yaml:{expected}") };
        assert!(message.contains(expected), "{new}: {message}");
    }
    assert!(mistake("# soon\n").contains("r.yaml: the file is empty"));
    assert!(mistake(b"domain: caf\xe9").contains("UTF-8"));
    assert!(mistake(vec![b'#'; 17 << 20]).contains("over 16 MiB"));
}

#[test]
fn a_folder_gives_its_yaml_files_as_a_config_map_lays_them_out() {
    let dir = TempDir::new().unwrap();
    let path = |name: &str| dir.path().join(name);
    assert!(check(dir.path(), ".").unwrap_err().contains("no .yaml or .yml file"));
    assert!(check(dir.path(), "gone.yaml").unwrap_err().contains("gone.yaml: No such file"));

    ["..data", "teams"].iter().for_each(|name| fs::create_dir(path(name)).unwrap());
    fs::write(path("..data/api.yaml"), PLAIN).unwrap();
    symlink("..data/api.yaml", path("api.yaml")).unwrap();
    fs::write(path("teams/more.YML"), rules(&["key: c, rate_limit: { rule: 1/s }"])).unwrap();
    fs::write(path("web.yml"), "domain: web\ndescriptors: []").unwrap();
    fs::write(path("api.yaml~"), "nonsense").unwrap();
    let report = check(dir.path(), ".").unwrap();
    assert!(report.starts_with("api: 3 limits, web: 0 limits\n"), "{report}");
    assert!(report.contains("skipped \"./api.yaml~\""), "{report}");

    fs::write(path("twin.yaml"), PLAIN).unwrap();
    assert!(check(dir.path(), ".").unwrap_err().contains("./twin.yaml:3: the descriptor"));
}

#[test]
#[ignore = "slow: expands aliases up to the bound"]
fn aliases_cannot_expand_without_bound() {
    let level = |n: usize| {
        let children = (0..9).map(|key| format!("{{ key: k{key}, descriptors: *l{} }}", n - 1));
        format!("key: k{n}, descriptors: &l{n} [{}]", Vec::from_iter(children).join(", "))
    };
    let levels = Vec::from_iter((1..12).map(level));
    let lines =
        ["key: k0, descriptors: &l0 [key: k]"].into_iter().chain(levels.iter().map(|it| &**it));
    assert!(mistake(rules(&Vec::from_iter(lines))).contains("r.yaml:"));
}
