//! Traces: read from a file, or made to hurt.

use std::error::Error;

use csv::{ByteRecord, ByteRecordsIntoIter, Position, ReaderBuilder, Trim};
use sliding_window_core::limit::{Time, Units, Window};
use sliding_window_core::syntax;

pub struct Request {
    pub time: Time,
    pub client: Vec<u8>,
    pub cost: Units,
}

/// Reads a file with the columns `time_ms`, `client` and, if `by_cost`, `cost`, separated by
/// commas, semicolons or tabs. The requests come back in time order.
pub fn read(path: &str, by_cost: bool) -> Result<Vec<Request>, Box<dyn Error>> {
    let text = std::fs::read(path)?;
    let (names, rows) = table(&text).ok_or(
        "no line names the columns time_ms and client: the file must be UTF-8, with commas, \
         semicolons or tabs between its columns",
    )?;
    let column = |name: &str| position(&names, name).ok_or(format!("no column '{name}'"));
    let (time, client, cost) =
        (column("time_ms")?, column("client")?, by_cost.then(|| column("cost")).transpose()?);
    let mut requests = Vec::new();
    for row in rows {
        let row = row?;
        if row.iter().all(<[u8]>::is_empty) {
            continue;
        }
        let line = row.position().map_or(0, |start| line_at(&text, start));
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
                Some(cost) => {
                    units(&row[cost]).ok_or_else(|| bad(cost, "an integer from 0 to 10^15"))?
                }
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

/// The headings, and the rows under them. The separator is the one that gives the headings, so a
/// title above them, or another separator inside a value, cannot mislead.
fn table(text: &[u8]) -> Option<(ByteRecord, ByteRecordsIntoIter<&[u8]>)> {
    b",;\t".iter().find_map(|&separator| {
        let mut format = ReaderBuilder::new();
        format.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = format.from_reader(text).into_byte_records();
        let names = rows
            .by_ref()
            .map_while(Result::ok)
            .find(|row| position(row, "time_ms").is_some() && position(row, "client").is_some())?;
        Some((names, rows))
    })
}

/// `Time Ms` and `timeMs` are both `time_ms`.
fn position(names: &ByteRecord, name: &str) -> Option<usize> {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| !b" _-()".contains(byte)).map(u8::to_ascii_lowercase)
    }
    names.iter().position(|heading| letters(heading).eq(letters(name.as_bytes())))
}

/// The reader places a row before the blank lines above it, and before the LF of a CRLF.
fn line_at(text: &[u8], start: &Position) -> u64 {
    let breaks = text[start.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
    start.line() + breaks.filter(|&&byte| byte == b'\n').count() as u64
}

/// Data frames write 25 as `25.0`. But `25.000` is 25,000 in much of Europe, so it is refused.
fn units(cell: &[u8]) -> Option<Units> {
    let digits = std::str::from_utf8(cell.strip_suffix(b".0").unwrap_or(cell)).ok()?;
    Units::new(digits.parse().ok()?, "cost").ok()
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
