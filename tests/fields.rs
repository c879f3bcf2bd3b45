//! `RETURN` and `SW.INFO`.

use redis::Value;

use crate::support::*;
use crate::transcript::*;

const ALL: &str = "allowed,remaining,wait_ms,reset_ms,receipt,limit,window_ms,used,next_ms,over,\
                   repeat,banned_ms,previous,current,now_ms,override_ms";

#[test]
fn every_field_describes_the_key_right_after_the_call() {
    let transcript = format!(
        "CHARGE k 1m 2 ID a AT 1000 RETURN {ALL} => 1 1 0 60000 a 2 60000 1 60000 0 0 0 0 1 1000 0
        CHARGE k 1m 2 ID b AT 5000 RETURN {ALL} => 1 0 0 60000 b 2 60000 2 56000 0 0 0 0 2 5000 0
        CHARGE k 1m 2 ID a AT 6000 RETURN {ALL} == 1 0 0 59000 a 2 60000 2 55000 0 1 0 0 2 6000 0
        CHARGE k 1m 2 ID c AT 7000 RETURN {ALL} == 0 0 54000 58000 nil 2 60000 2 54000 1 0 0 0 2 7000 0
        INFO k 1m 2 AT 7000 RETURN {ALL} == 0 0 54000 58000 nil 2 60000 2 54000 1 0 0 0 2 7000 0
        CHARGE k 1m 2 ID c FORCE AT 8000 RETURN {ALL} => 1 0 0 60000 c 2 60000 3 53000 1 0 0 0 3 8000 0
        INFO k 1m 2 AT 68000 RETURN {ALL} == 1 2 0 0 nil 2 60000 0 0 0 0 0 0 0 68000 0"
    );
    play_each(LOGS, &transcript);
}

#[test]
fn weighted_gives_its_two_counts() {
    play_each(
        &VARIANTS[4..6],
        "CHARGE k 1h 100 COST 40 AT 0 RETURN previous,current,used => 0 40 40
        CHARGE k 1h 100 COST 5 AT 4500000 RETURN previous,current,used,next_ms => 40 5 35 1
        INFO k 1h 100 AT 7200000 RETURN previous,current,used == 5 0 5",
    );
}

#[test]
fn a_field_is_the_same_alone_among_others_and_in_any_order() {
    each(VARIANTS, |redis, variant| {
        variant.play(redis, "CHARGE k 1h 2 AT 0 \n CHARGE k 1h 2 AT 600000");
        for call in ["CHARGE k 1h 2 AT 700000", "INFO k 1h 3 COST 2 AT 700000"] {
            let mut ask = |fields: &str| {
                flatten(&redis.query(&variant.spell(&format!("{call} RETURN {fields}"))))
            };
            let (all, mut backward) =
                (ask(ALL), ask(&Vec::from_iter(ALL.rsplit(',')).join(",").to_uppercase()));
            backward.reverse();
            assert_eq!(backward, all);
            assert_eq!(Vec::from_iter(ALL.split(',').flat_map(&mut ask)), all);
        }
        let mut denied = |option: &str| {
            redis.query::<Value>(&variant.spell(&format!("CHARGE k 1h 2 AT 700000 {option}")))
        };
        assert_eq!(denied("WITHINFO"), denied("RETURN allowed,remaining,wait_ms,reset_ms,receipt"));
    });
}

#[test]
fn return_gives_an_array_and_one_for_each_key_of_several() {
    let server = Server::start();
    let mut redis = server.connect();
    assert_eq!(
        redis.query::<Value>("SW.ACQUIRE a 5/h RETURN used"),
        Value::Array(vec![Value::Int(1)])
    );
    let arrays: Vec<Vec<i64>> = redis.query("SW.MACQUIRE a 5/h AND b 1h 9 RETURN limit,used");
    assert_eq!(arrays, [[5, 2], [9, 1]]);
    let before = server_now(&mut redis);
    let [now]: [i64; 1] = redis.query("SW.ACQUIRE a 5/h RETURN now_ms");
    assert!((before..=server_now(&mut redis)).contains(&now));
    play(
        &mut redis,
        "SW.ACQUIRE a 5/h RETURN 'Allowed, used' => 1 4
        SW.ACQUIRE a 5/h RETURN allowed,wait !! ERR RETURN ... wait_ms ... 'wait'
        SW.ACQUIRE a 5/h RETURN used,used !! ERR RETURN ... once
        SW.ACQUIRE a 5/h RETURN '' !! ERR RETURN
        SW.ACQUIRE a 5/h RETURN allowed used !! ERR ... 'used'",
    );
}

#[test]
fn info_gives_a_map_for_each_window() {
    let server = Server::start();
    let (mut resp2, mut resp3) = (server.connect(), server.connect_with("/?protocol=resp3"));
    play(&mut resp2, "SW.ACQUIRE k 9/h COST 2 AT 0 \n SW.ACQUIRE k 9/h AT 10000");
    let call = "SW.INFO k 3/m,9/h COST 3 AT 20000";
    let expected = [
        "limit 3 window_ms 60000 used 3 remaining 0 wait_ms 50000 next_ms 40000 reset_ms 50000",
        "limit 9 window_ms 3600000 used 3 remaining 6 wait_ms 0 next_ms 3580000 reset_ms 3590000",
    ]
    .map(|start| {
        format!("{start} banned_ms 0 override_ms 0 store packed rule 3/m,9/h algorithm log")
    });
    let flat: Vec<Value> = resp2.query(call);
    assert_eq!(Vec::from_iter(flat.iter().map(|array| flatten(array).join(" "))), expected);
    let maps = resp3.query::<Vec<Value>>(call).into_iter().map(|map| match map {
        Value::Map(pairs) => Value::Array(pairs.into_iter().flat_map(<[_; 2]>::from).collect()),
        other => panic!("{other:?} is no map"),
    });
    assert_eq!(Vec::from_iter(maps), flat);
}

#[test]
fn info_names_the_store() {
    each(VARIANTS, |redis, variant| {
        variant.play(redis, "INFO k 1h 5 ~= store none \n CHARGE k 1h 5");
        let store = redis.text("TYPE k").replace("string", "packed");
        variant.play(redis, &format!("INFO k 1h 5 ~= store {store}"));
    });
}

#[test]
fn info_takes_the_words_of_a_charge_and_answers_as_it_would() {
    play_each(
        VARIANTS,
        "CHARGE k 1h 2 COST 2 ID a AT 0
        INFO k 1h 2 COST 2 ID a AT 0 RETURN allowed,repeat,wait_ms,over == 1 1 0 0
        INFO k 1h 2 COST 2 ID a RENEW FOR 1s NAME api AT 1000 RETURN allowed,repeat == 1 1
        INFO k 1h 2 COST 3 ID a AT 0 !! ERR ... ID
        INFO k 1h 2 ID b FOR 1m AT 0 RETURN allowed,repeat,over == 0 0 1
        INFO k 1h 2 BAN 1h AFTER 1 AT 0 RETURN allowed == 0
        INFO k 1h 2 SHADOW NAME trial AT 0 RETURN allowed,over,wait_ms == 1 1 0
        INFO k 1h 2 SHADOW BAN 1h !! ERR ... SHADOW ... BAN
        INFO k 1h 2 RENEW !! ERR ... RENEW needs ID
        SW.BAN k 1m AT 0
        INFO k 1h 2 COST 2 ID a AT 0 RETURN allowed,wait_ms == 0 60000",
    );
    let server = Server::start();
    let mut redis = server.connect();
    let before = redis.text("INFO sw");
    play(&mut redis, "SW.INFO k 0/h NAME api \n SW.INFO k 0/h SHADOW \n SW.INFO k 1/h NAME api");
    assert_eq!(redis.text("INFO sw"), before);
    assert!(flatten(&redis.query("SW.TOP")).is_empty());
}
