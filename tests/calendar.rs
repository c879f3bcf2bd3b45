//! `FIXED` and `FROM`.

use crate::transcript::*;

/// Monday, 1 February 2027, at midnight UTC.
pub const FEBRUARY: i64 = 1_801_440_000_000;

/// Checks that the periods of `rule` have these lengths in days, one after another from `start`.
fn assert_periods(rule: &str, start: i64, days: &[i64]) {
    each(FIXED, |redis, variant| {
        let mut first = start;
        for length in days.iter().map(|days| days * DAY) {
            let (middle, last) = (first + DAY / 2, first + length - 1);
            let transcript = format!(
                "CHARGE k {rule} AT {first} RETURN allowed,used,window_ms => 1 1 {length}
                CHARGE k {rule} AT {middle} RETURN allowed,reset_ms => 1 {wait}
                CHARGE k {rule} AT {middle} RETURN allowed,wait_ms,next_ms == 0 {wait} {wait}
                TTL k {rule} AT {last} == 1",
                wait = length - DAY / 2
            );
            variant.play(redis, &transcript);
            assert!(redis.int("PTTL k") > length - DAY / 2 - MINUTE);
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
