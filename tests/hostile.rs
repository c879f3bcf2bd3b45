//! Limiter keys edited by hand. None may crash or hang the server, or lock a key for good.

use rand::prelude::*;
use redis::Value;

use crate::support::*;

#[test]
fn scores_that_are_no_time_do_not_count() {
    for_each([LOG], |redis, _| {
        redis.run("ZADD k +inf a -inf b 1e300 c -5 d 1700000000000000 e");
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 2 AT 0"), [1, 1, 0, 3_600_000]);
        redis.run("ZADD k +inf a");
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 2 ID a AT 0"), [1, 0, 0, 3_600_000]);
        assert!((1..=7200).contains(&redis.int("TTL k")));
    });
}

#[test]
fn removing_a_member_from_a_mixed_log_frees_its_cost() {
    for_each([LOG], |redis, _| {
        for (time, cost) in [(1, 10), (2, 20), (3, 30)] {
            redis.run(&format!("SW.ACQUIRE k 1h 100 COST {cost} AT {time}"));
        }
        redis.run("ZREMRANGEBYSCORE k 2 2");
        assert_eq!(redis.int("SW.AVAILABLE k 1h 100 AT 3"), 60);
        assert_eq!(info(redis, "SW.ACQUIRE k 1h 100 AT 3")[1], 59);
    });
}

#[test]
fn a_cut_or_newer_packed_value_says_so() {
    for_each([LOG.packed()], |redis, kind| {
        redis.pipeline::<bool>((0..1000).map(|time| kind.charge(&format!("k 1h 5000 AT {time}"))));
        let value: Vec<u8> = redis.query("GET k");
        for len in [50, 300, value.len() - 256, value.len() - 1] {
            command("SET k").arg(&value[..len]).exec(&mut **redis).unwrap();
            assert!(redis.error("SW.ACQUIRE k 1h 5000").contains("damaged"), "{len}");
        }
        command("SETRANGE k 3").arg([2u8].as_slice()).exec(&mut **redis).unwrap();
        assert!(redis.error("SW.AVAILABLE k 1h 5000").contains("format 2"));
    });
}

#[test]
fn a_panic_becomes_an_error_and_is_logged_and_counted() {
    let server = Server::checked();
    let mut redis = server.connect();
    assert!(redis.error("SW.REFUND k sw:panic 1").starts_with("ERR internal error"));
    assert_eq!((redis.int("SW.ACQUIRE k 1h 1"), redis.info_number("sw", "sw_panics")), (1, 1.0));
    assert!(server.log().contains("sw panicked at src/command/refund.rs"));
    // The harness fails any test whose server logged a panic.
    std::fs::write(server.dir().join("server.log"), "").unwrap();
}

fn vandalise(redis: &mut Connection, kind: Kind, random: &mut StdRng) {
    let odd = [
        "0",
        "1",
        "999",
        "70368744177663",
        "1152921504606846975",
        "99999999999999999999",
        "-1",
        "x",
        "",
    ];
    let reword = |text: &str, random: &mut StdRng| {
        let mut words = Vec::from_iter(text.split(' '));
        *words.choose_mut(random).unwrap() = odd.choose(random).unwrap();
        words.join(" ")
    };
    let mut edit = redis::pipe();
    match kind.key_type() {
        "string" => {
            let len = redis.int("STRLEN k").max(5);
            let end = if random.random() { len.min(60) } else { len };
            let offset = random.random_range(4..end);
            edit.cmd("SETRANGE").arg("k").arg(offset).arg([random.random::<u8>()].as_slice());
        }
        "hash" => {
            let fields: Vec<(String, String)> = redis.query("HGETALL k");
            let Some((field, value)) = fields.choose(random) else { return };
            match random.random_range(0..3) {
                0 => edit.hdel("k", field),
                1 => edit.hset("k", odd.choose(random).unwrap(), value),
                _ => edit.hset("k", field, reword(value, random)),
            };
        }
        _ => {
            let members: Vec<(String, String)> = redis.query("ZRANGE k 0 -1 WITHSCORES");
            let chosen =
                if random.random_bool(0.3) { members.first() } else { members.choose(random) };
            let Some((member, score)) = chosen else { return };
            let scores = [
                "+inf",
                "-inf",
                "0.5",
                "-0.5",
                "1e18",
                "-1e18",
                "-7",
                "70368744177663",
                "-4503599627370496",
            ];
            match random.random_range(0..3) {
                0 => edit.zrem("k", member),
                1 => edit.zadd("k", member, scores.choose(random).unwrap()),
                _ => edit.zrem("k", member).zadd("k", reword(member, random), score),
            };
        }
    }
    edit.exec(&mut **redis).unwrap();
}

#[test]
fn random_edits_give_an_error_or_a_bounded_answer_and_the_key_still_expires() {
    let server = Server::checked();
    let replica = server.replica("");
    let mut redis = server.connect();
    for (seed, kind) in (0..240).zip(KINDS.into_iter().cycle()) {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        redis.run("DEL k");
        let (entries, spread) =
            (*[5, 400].choose(&mut random).unwrap(), *[1, 9].choose(&mut random).unwrap());
        let fill = |entry: i64| {
            kind.charge(&format!(
                "k 1h 9999 COST {} AT {} WITHINFO",
                1 + entry % spread,
                T0 + entry * 3_600_000 / entries
            ))
        };
        let receipts: Vec<Info> = redis.pipeline((0..entries).map(fill));
        for step in 0..30 {
            if step % 5 == 0 && redis.int("EXISTS k") == 1 {
                vandalise(&mut redis, kind, &mut random);
            }
            let now = T0 + 3_000_000 + step * 100_000 + random.random_range(0..1_000_000);
            let rule = format!("k 1h {} AT {now}", entries * spread / 2);
            let reserve =
                if kind.algorithm == Algorithm::Weighted { "WITHINFO" } else { "RESERVE 1h" };
            let refund = format!(
                "SW.REFUND k {} 2",
                receipts.choose(&mut random).unwrap().4.as_ref().unwrap()
            );
            for line in [
                kind.available(&rule),
                kind.ttl(&rule),
                refund,
                kind.charge(&format!("{rule} COST 2 {reserve}")),
            ] {
                match redis.attempt::<Value>(&line) {
                    Ok(Value::Int(answer)) => {
                        assert!((0..1 << 47).contains(&answer), "{line}: {answer}")
                    }
                    Ok(_) => {}
                    Err(error) => assert!(
                        error.code() == Some("WRONGTYPE") || error.to_string().contains("10^15"),
                        "{line}: {error}"
                    ),
                }
            }
        }
        // A key that refuses charges gets no new expiry, so this is the longest that it can be locked.
        let ttl = redis.int("TTL k");
        assert!(ttl == -2 || (1..=4 * 3600).contains(&ttl), "{ttl}");
        server.sync(&replica);
        assert_eq!(dataset(&mut replica.connect()), dataset(&mut redis));
    }
    assert_eq!(redis.info_number("sw", "sw_panics"), 0.0);
}
