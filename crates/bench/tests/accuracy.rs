use std::process::Command;

/// The command's output, or its error, for a trace under 2 per minute.
fn accuracy(name: &str, trace: &str, by: &str) -> Result<String, String> {
    let path = format!("{}/{name}.csv", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, trace).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_accuracy")).args([&path, "1m", "2", by]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

const TRACE: &str =
    "time_ms,client,cost\n50000,a,1\n50000,a,1\n100000,a,1\n110000,a,1\n110000,b,3\n";

#[test]
fn it_reports_shares_and_overshoots() {
    let report = accuracy("plain", TRACE, "cost").unwrap();
    for row in [
        "| log | 3 | 100.0% | 0.0% |",
        "| 6 buckets | 2 | 66.7% | 0.0% |",
        "| weighted | 4 | 133.3% | 50.0% |",
    ] {
        assert!(report.contains(row), "{report}");
    }
    assert!(accuracy("requests", TRACE, "").unwrap().contains("| log | 4 |"));
}

#[test]
fn a_spreadsheets_copy_gives_the_same_report() {
    let saved = "\u{feff}Client, Cost ,TIME_MS\r\nb,3,110000\r\n\"a\",1,50000\r\n,,\r\na,1,50000.0\r\na,1,100000\r\na,1,110000\r\n";
    assert_eq!(accuracy("saved", saved, "cost"), accuracy("clean", TRACE, "cost"));
}

#[test]
fn a_bad_trace_names_the_cause() {
    assert!(
        accuracy("seconds", "time_ms,client\n1700000000,a", "")
            .unwrap_err()
            .contains("Unix seconds")
    );
    assert!(
        accuracy("semicolons", &TRACE.replace(',', ";"), "").unwrap_err().contains("with commas")
    );
    assert!(
        accuracy("date", "time_ms,client\n2024-01-02,a", "")
            .unwrap_err()
            .contains("line 2: time_ms '2024-01-02'")
    );
}
