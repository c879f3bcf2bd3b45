//! One random edit of the key `k`, of any type.

use rand::prelude::*;

use crate::support::*;

pub fn vandalise(redis: &mut Connection, random: &mut StdRng) {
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
    let odd_byte =
        |random: &mut StdRng| *[0, 1, 0xff, random.random::<u8>()].choose(random).unwrap();
    let mut edit = redis::pipe();
    match &redis.text("TYPE k")[..] {
        "none" => return,
        "string" => {
            let len = redis.int("STRLEN k").max(5);
            // Most of what a value says about itself is in its first 300 bytes.
            let end = len.min(*[60, 300, len].choose(random).unwrap());
            let offset = random.random_range(4..end);
            edit.cmd("SETRANGE").arg("k").arg(offset).arg([odd_byte(random)].as_slice());
        }
        "hash" => {
            let fields: Vec<(String, Vec<u8>)> = redis.query("HGETALL k");
            let Some((field, value)) = fields.choose(random) else { return };
            let header = fields.iter().find(|(field, _)| field.starts_with("sw:"));
            let (field, value) = header
                .filter(|_| random.random_bool(0.3))
                .map_or((field, value), |it| (&it.0, &it.1));
            match (random.random_range(0..3), str::from_utf8(value)) {
                (0, _) => edit.hdel("k", field),
                (1, _) => edit.hset("k", odd.choose(random).unwrap(), value),
                (_, Ok(text)) => edit.hset("k", field, reword(text, random)),
                (_, Err(_)) => {
                    let (mut value, byte) = (value.clone(), odd_byte(random));
                    *value.choose_mut(random).unwrap() = byte;
                    edit.hset("k", field, value)
                }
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
                _ => edit.zadd("k", reword(member, random), score).zrem("k", member),
            };
        }
    }
    edit.exec(&mut **redis).unwrap();
}
