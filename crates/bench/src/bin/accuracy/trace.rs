//! Traces: read from a file, or made to hurt.

use std::error::Error;

use sliding_window_core::{Time, Units, Window, syntax};

pub struct Request {
    pub time: Time,
    pub client: Vec<u8>,
    pub cost: Units,
}

/// Reads a CSV file with the columns `time_ms`, `client` and, if `by_cost`, `cost`.
/// The requests come back in time order.
pub fn read(path: &str, by_cost: bool) -> Result<Vec<Request>, Box<dyn Error>> {
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_path(path)?;
    let names = reader.byte_headers()?.clone();
    let column = |name: &str| {
        let found = names.iter().position(|heading| heading.eq_ignore_ascii_case(name.as_bytes()));
        found.ok_or(format!(
            "no column '{name}': the first line must be time_ms,client,cost in UTF-8, with commas"
        ))
    };
    let (time, client, cost) =
        (column("time_ms")?, column("client")?, by_cost.then(|| column("cost")).transpose()?);
    let mut requests = Vec::new();
    for row in reader.byte_records() {
        let row = row?;
        if row.iter().all(<[u8]>::is_empty) {
            continue;
        }
        let line = row.position().map_or(0, csv::Position::line);
        if row.len() < names.len() || row.iter().skip(names.len()).any(|extra| !extra.is_empty()) {
            return Err(format!("line {line} has {} fields, not {}", row.len(), names.len()).into());
        }
        let bad = |column: usize, expected: &str| {
            format!(
                "line {line}: {} '{}' is not {expected}",
                names[column].escape_ascii(),
                row[column].escape_ascii()
            )
        };
        requests.push(Request {
            time: syntax::time(&row[time]).map_err(|_| bad(time, "Unix milliseconds"))?,
            client: row[client].to_vec(),
            cost: match cost {
                Some(cost) => syntax::units(&row[cost], "cost")
                    .map_err(|_| bad(cost, "an integer from 0 to 10^15"))?,
                None => Units::ONE,
            },
        });
    }
    requests.sort_by_key(|request| request.time);
    if requests
        .first()
        .is_some_and(|first| (1_000_000_000..10_000_000_000).contains(&first.time.millis()))
    {
        return Err("time_ms has ten digits, as Unix seconds do: give milliseconds".into());
    }
    Ok(requests)
}

/// One client takes the whole limit in the last millisecond of a fixed window. Then, for three
/// windows, it asks at ten times the allowed rate, in at least a thousandth of the limit each time.
pub fn burst(window: Window, limit: Units) -> Vec<Request> {
    let step = limit.get().div_ceil(1000).max(1);
    let per_window = 10 * (limit.get() / step).max(1) as i64;
    let request = |time, cost| Request { time: Time::from_clock(time), client: Vec::new(), cost };
    let cost = Units::new(step, "cost").expect("at most the limit");
    let steady = (0..3 * per_window)
        .map(|call| request(window.millis() + call * window.millis() / per_window, cost));
    [request(window.millis() - 1, limit)].into_iter().chain(steady).collect()
}
