//! Where periods begin: `FIXED`, `FROM` and `TZ`.

use crate::transcript::*;

/// Monday, 1 February 2027, at midnight UTC.
pub const FEBRUARY: i64 = 1_801_440_000_000;

/// Checks that the periods of `rule` have these lengths in days, one after another from `start`.
fn assert_periods(rule: &str, start: i64, days: &[i64]) {
    assert_lengths(rule, start, &Vec::from_iter(days.iter().map(|days| days * DAY)));
}

/// The same, in milliseconds.
fn assert_lengths(rule: &str, start: i64, lengths: &[i64]) {
    each(FIXED, |redis, variant| {
        let mut first = start;
        for length in lengths {
            let (middle, last) = (first + length / 2, first + length - 1);
            let transcript = format!(
                "CHARGE k {rule} AT {first} RETURN allowed,used,window_ms => 1 1 {length}
                CHARGE k {rule} AT {middle} RETURN allowed,reset_ms => 1 {wait}
                CHARGE k {rule} AT {middle} RETURN allowed,wait_ms,next_ms == 0 {wait} {wait}
                TTL k {rule} AT {last} == 1",
                wait = length / 2
            );
            variant.play(redis, &transcript);
            assert!(redis.int("PTTL k") > length / 2);
            first += length;
        }
    });
}

#[test]
fn days_weeks_months_and_years_follow_the_utc_calendar() {
    assert_periods("1d 2", FEBRUARY, &[1, 1]);
    assert_periods("2/week", FEBRUARY, &[7, 7]);
    assert_periods("1mo 2", FEBRUARY, &[28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29]);
    assert_periods("'2 per 3 months'", FEBRUARY - 31 * DAY, &[90, 91, 92, 92]);
    assert_periods("2/year", FEBRUARY - 31 * DAY, &[365, 366, 365]);
}

#[test]
fn months_keep_the_day_and_time_of_from_clamped_to_the_last_day() {
    let january_31 = FEBRUARY - DAY + 9 * HOUR;
    let rule = format!("1month 2 FROM {january_31}");
    // From 30 November, so that `FROM` may also be ahead.
    assert_periods(&rule, january_31 - 62 * DAY, &[31, 31, 28, 31, 30, 31]);
    let leap_day = FEBRUARY + (365 + 28) * DAY;
    assert_periods(&format!("2/year FROM {leap_day}"), leap_day, &[365, 365, 365, 366]);
}

#[test]
fn from_moves_midnight() {
    let midnight_in_tokyo = FEBRUARY - 9 * HOUR;
    assert_periods(&format!("1d 2 FROM {midnight_in_tokyo}"), midnight_in_tokyo + DAY, &[1, 1]);
}

#[test]
fn calendar_words_are_refused_anywhere_else() {
    play_alone(
        "SW.ACQUIRE k 5/month !! ERR ... FIXED
        SW.ACQUIRE k 10/s,5/year !! ERR ... FIXED
        SWC.INCR k 1mo 5 !! ERR ... FIXED
        SWC.AVAILABLE k 5/month WEIGHTED !! ERR ... FIXED
        SWC.INCR k 5/1.5mo FIXED !! ERR ... whole number of months
        SWC.INCR k 5/13mo FIXED !! ERR ... months
        SWC.INCR k 5/d FIXED BAN 1month !! ERR BAN ... '1month'
        SWC.INCR k 5/month FIXED FROM 1801440000 !! ERR FROM ... seconds
        SWC.INCR k 5/month FIXED FROM 2027-01-31 !! ERR FROM ... '2027-01-31'",
    );
}

/// Checks that the periods of `rule` run from each of these times to the next.
fn assert_boundaries(rule: &str, boundaries: &[&str]) {
    let lengths = boundaries.windows(2).map(|pair| time(pair[1]) - time(pair[0]));
    assert_lengths(rule, time(boundaries[0]), &Vec::from_iter(lengths));
}

#[test]
fn days_weeks_months_and_years_start_at_midnight_in_the_zone() {
    let amsterdam = ["2027-03-27T00:00+01", "2027-03-28T00:00+01", "2027-03-29T00:00+02"];
    assert_boundaries("1d 2 TZ Europe/Amsterdam", &amsterdam);
    assert_boundaries("24h 2 TZ europe/AMSTERDAM", &["2024-10-27T00:00+02", "2024-10-28T00:00+01"]);
    assert_boundaries("1w 2 TZ America/New_York", &["2024-03-04T00:00-05", "2024-03-11T00:00-04"]);
    let tokyo = ["2027-03-01T00:00+09", "2027-04-01T00:00+09", "2027-05-01T00:00+09"];
    assert_boundaries("1mo 2 TZ Asia/Tokyo", &tokyo);
    assert_boundaries("1mo 2 TZ Asia/Tokyo FROM @2027-03-01T00:00+09", &tokyo);
    assert_boundaries("3mo 2 TZ Australia/Sydney", &["2024-04-01T00:00+11", "2024-07-01T00:00+10"]);
    assert_boundaries(
        "1year 2 TZ Asia/Kathmandu",
        &["2024-01-01T00:00+05:45", "2025-01-01T00:00+05:45"],
    );
}

#[test]
fn an_offset_is_a_zone_whose_clocks_never_change() {
    for (zone, offset) in [
        ("+09:00", "+09"),
        ("+0900", "+09"),
        ("+09", "+09"),
        ("-03:30", "-03:30"),
        ("-00:30", "-00:30"),
        ("Z", "+00"),
        ("utc", "+00"),
    ] {
        let [first, second] = ["03", "04"].map(|month| format!("2024-{month}-01T00:00{offset}"));
        assert_boundaries(&format!("1mo 2 TZ {zone}"), &[&first, &second]);
    }
}

#[test]
fn from_keeps_its_local_day_and_time() {
    let rule = "1d 2 TZ Europe/Amsterdam FROM @2024-01-15T02:30+01";
    // A skipped 02:30 is 03:30, and a repeated one is its first.
    assert_boundaries(rule, &["2024-03-30T02:30+01", "2024-03-31T03:30+02", "2024-04-01T02:30+02"]);
    assert_boundaries(rule, &["2023-10-28T02:30+02", "2023-10-29T02:30+02", "2023-10-30T02:30+01"]);
    // It is still the 30th in UTC.
    assert_boundaries(
        "1mo 2 TZ Pacific/Auckland FROM @2024-01-31T09:00+13",
        &[
            "2024-01-31T09:00+13",
            "2024-02-29T09:00+13",
            "2024-03-31T09:00+13",
            "2024-04-30T09:00+12",
        ],
    );
}

#[test]
fn clocks_may_change_at_midnight_by_half_an_hour_or_by_a_whole_day() {
    assert_boundaries(
        "1d 2 TZ America/Santiago",
        &["2023-09-02T00:00-04", "2023-09-03T01:00-03", "2023-09-04T00:00-03"],
    );
    assert_boundaries(
        "1d 2 TZ America/Havana",
        &["2023-11-04T00:00-04", "2023-11-05T00:00-04", "2023-11-06T00:00-05"],
    );
    assert_boundaries(
        "1d 2 TZ Australia/Lord_Howe",
        &["2023-10-01T00:00+10:30", "2023-10-02T00:00+11"],
    );
    assert_boundaries(
        "1d 2 TZ Pacific/Apia",
        &["2011-12-29T00:00-10", "2011-12-31T00:00+14", "2012-01-01T00:00+14"],
    );
}

#[test]
fn other_periods_keep_their_length() {
    assert_boundaries(
        "1h 2 TZ Asia/Kolkata",
        &["2024-03-01T09:00+05:30", "2024-03-01T10:00+05:30"],
    );
    let halves = ["2024-03-31T00:00+01", "2024-03-31T13:00+02", "2024-04-01T01:00+02"];
    assert_boundaries("12h 2 TZ Europe/Amsterdam", &halves);
    assert_boundaries(
        "36h 2 TZ Europe/Amsterdam FROM @2024-03-30T06:00+01",
        &["2024-03-30T06:00+01", "2024-03-31T19:00+02"],
    );
    // It was summer there on 1 January 2001.
    assert_boundaries("12h 2 TZ Australia/Sydney", &["2024-07-01T11:00+10", "2024-07-01T23:00+10"]);
}

#[test]
fn a_zone_that_is_not_known_is_quoted() {
    let zones = ["Mars/Olympus", "Tokyo", "Asia", "Etc/Unknown", "../UTC", "UTC+9", "JST-9", "9"];
    let offsets = ["09:00", "+", "+9:0", "+09:60", "+99:00", "+09:00x", "+-9", "+09:", ""];
    let line =
        |zone: &&str| format!("SWC.INCR k 5/d FIXED TZ '{zone}' !! ERR ... TZ ... '{zone}'\n");
    play_alone(&String::from_iter(zones.iter().chain(&offsets).map(line)));
}
