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
fn semicolons_and_tabs_give_the_same_report() {
    let expected = accuracy("commas", TRACE, "cost").unwrap();
    for separator in [";", "\t"] {
        let trace = TRACE.replace(',', separator);
        assert_eq!(accuracy("separated", &trace, "cost").unwrap(), expected);
        // The other separators are ordinary text, in a title and in a value.
        let trace = format!("Requests, by client; May\n\n{}", trace.replace('a', "Doe, J"));
        assert_eq!(accuracy("titled", &trace, "cost").unwrap(), expected);
    }
    let trace = TRACE.replace('a', "x;y\tz");
    assert_eq!(accuracy("mixed", &trace, "cost").unwrap(), expected);
}

#[test]
fn a_data_frames_copy_gives_the_same_report() {
    let saved = TRACE.replace("time_ms", "Time (ms)").replace(",1\n", ",1.0\n");
    assert_eq!(accuracy("frame", &saved, "cost").unwrap(), accuracy("own", TRACE, "cost").unwrap());
}

#[test]
fn a_bad_trace_names_the_cause() {
    for (trace, cause) in [
        ("time_ms,client,cost\n1700000000,a,1", "Unix seconds"),
        ("time_ms|client|cost\n1|a|1", "commas, semicolons or tabs"),
        ("time_ms;client\n1;a", "no column 'cost'"),
        ("time_ms,client,cost\n2024-01-02,a,1", "line 2: time_ms '2024-01-02'"),
        ("time_ms;client;cost\n1;a;25.000", "line 2: cost '25.000'"),
        ("time_ms;client;cost\n1;a;1,5", "line 2: cost '1,5'"),
        ("time_ms\tclient\tcost\r\n1\ta\t1\r\n\r\n2,a,1\r\n", "line 4 has 1 fields, not 3"),
    ] {
        let error = accuracy("bad", trace, "cost").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
