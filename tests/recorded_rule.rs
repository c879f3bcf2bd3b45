//! A key knows its rule: `SW.INFO key`.

use redis::Value;

use crate::support::*;
use crate::transcript::*;

#[test]
fn a_key_is_described_as_its_latest_charges_rule_would_describe_it() {
    each(RECORDING, |redis, variant| {
        for rule in ["1h 5", "2h 9", "30m 4"] {
            variant.play(redis, &format!("CHARGE k {rule} AT 0 => 1"));
            for rest in ["AT 1000", "AT 1000 RETURN allowed,limit,used,reset_ms", "AT 9000000"] {
                let expected: Value = redis.query(&variant.spell(&format!("INFO k {rule} {rest}")));
                assert_eq!(redis.query::<Value>(&format!("SW.INFO k {rest}")), expected);
            }
        }
    });
}

#[test]
fn only_a_charge_records_its_rule() {
    play_each(
        RECORDING,
        "CHARGE k 1h 5 COST 2 ID a AT 0 => 1
        CHARGE k 1h 1 AT 0 => 0
        CHARGE k 1d 1 AT 0 => 0
        CHARGE k 2h 1 BAN 1h AFTER 9 AT 0 => 0
        CHARGE k 1h 7 COST 0 AT 0 == 1
        CHARGE k 1h 8 ID a AT 0 == 1
        CHARGE k 1h 2 SHADOW AT 0 == 1
        SW.SETTLE k a 3 AT 0 => 2
        SW.BAN k 1m AT 0
        SW.OVERRIDE k 1m 50/h AT 0
        SW.INFO k AT 0 ~= limit 50 ... rule 5/h
        CHARGE k 1h 6 FORCE AT 0 => 1
        SW.INFO k AT 60000 ~= limit 6 ... used 4 ... rule 6/h",
    );
}

#[test]
fn the_rule_is_one_word_that_a_charge_takes() {
    let server = Server::start();
    for (words, rule, algorithm) in [
        ("'10 per second; 100/60, 5000/24h'", "10/s,100/m,5000/d", "log"),
        (
            "1/1h,2/2h,3/3h,4/4h,5/5h,6/6h,7/7h,8/8h",
            "1/h,2/2h,3/3h,4/4h,5/5h,6/6h,7/7h,8/8h",
            "log",
        ),
        ("5/1.5m", "5/90s", "log"),
        ("5/3600.001", "5/3600001ms", "log"),
        ("1000000000000000/366d", "1000000000000000/366d", "log"),
        ("5/14d BUCKETS 3600", "5/2w", "buckets 3600"),
        ("3600 5 BUCKETS 60", "5/h", "buckets 60"),
        ("90m 5 WEIGHTED", "5/90m", "weighted"),
        ("1mo 1000 FIXED", "1000/month", "fixed"),
        ("3/3mo FIXED FROM 0", "3/3month", "fixed from 0"),
        (
            "3/12mo FIXED TZ america/argentina/buenos_aires",
            "3/year",
            "fixed tz America/Argentina/Buenos_Aires",
        ),
        (
            "1w 3 FIXED TZ ASIA/TOKYO FROM 35184372088832",
            "3/w",
            "fixed from 35184372088832 tz Asia/Tokyo",
        ),
        ("1d 3 FIXED TZ -0330", "3/d", "fixed tz -03:30"),
    ] {
        let again = if algorithm == "log" { "" } else { algorithm };
        let described = format!("rule {rule} algorithm {algorithm}");
        let transcript = format!(
            "FLUSHALL
            SW.INFO k {words} ~= {described}
            SW.ACQUIRE k {words} => 1
            SW.INFO k ~= {described}
            SW.ACQUIRE again {rule} {again} => 1
            SW.INFO again ~= {described}"
        );
        play(&mut server.connect(), &transcript);
    }
}

#[test]
fn a_missing_key_is_nil_and_one_with_no_rule_asks_for_it() {
    play_alone(
        "SW.INFO k == nil
        SW.INFO k AT 0 RETURN used == nil
        SW.ACQUIRE set 1h 5
        SW.INFO set !! ERR ... rule
        SW.BAN banned 1h
        SW.INFO banned !! ERR ... rule
        SW.OVERRIDE overridden 1h 5/m
        SW.INFO overridden RETURN used !! ERR ... rule
        SW.ACQUIRE set 1h 5 COST 2
        SW.INFO set ~= used 3 ... store packed rule 5/h",
    );
}

#[test]
fn with_no_rule_only_a_time_and_fields_may_follow() {
    play_alone(
        "SW.ACQUIRE k 2/m,5/h AT 0
        SW.INFO k return Limit,used at 0 == 2 1
        SW.INFO k COST 2 !! ERR ... COST
        SW.INFO k AT 0 FIXED !! ERR ... FIXED
        SW.INFO k AT !! ERR ... AT
        SW.INFO k RETURN rules !! ERR ... 'rules'
        SW.INFO k 60 !! ERR ... '60'
        SW.INFO !! ERR wrong number of arguments",
    );
}
