//! Random calls of every command and option, none of which is an error.

use rand::prelude::*;

use crate::transcript::{VARIANTS, Variant};

pub struct Traffic {
    /// How many keys each variant has. The lower ones get more of the calls.
    pub keys: u32,
    pub windows: &'static [&'static str],
    pub limit: u32,
    /// The length of a ban, and the longest wait for a turn.
    pub pause: &'static str,
}

/// No key expires during a test, so that two copies of the data can be compared.
pub const LASTING: Traffic =
    Traffic { keys: 50, windows: &["1h", "2h", "1d"], limit: 40, pause: "30m" };

/// All keys are in one slot. With no time, the call is on the server's clock.
pub fn any_call(random: &mut StdRng, traffic: &Traffic, time: Option<i64>) -> String {
    let Traffic { limit, pause, .. } = traffic;
    let variant: Variant = *VARIANTS.choose(random).unwrap();
    let number = f64::from(traffic.keys).powf(random.random()) as u32;
    let key = format!("{{slot}}{}:{number}", variant.key());
    let (window, id) = (traffic.windows.choose(random).unwrap(), random.random_range(0..50));
    let (rule, at) = (format!("{key} {window} {limit}"), time.map(|time| format!("AT {time}")));
    // Three keys in four never need more than a plain store.
    let (is_plain, at) = (number % 4 != 1, at.unwrap_or_default());
    let named = format!("ID id{id} COST {}", 1 + id % 3);
    variant.spell(&match (random.random_range(0..26), is_plain) {
        (0, _) => format!("AVAILABLE {rule} {at}"),
        (1, _) => format!("TTL {rule} COST {limit} {at}"),
        (2, _) => format!("INFO {rule} {at}"),
        (3, _) if id == 0 => "SW.TOP 20".into(),
        (3, _) => format!("SW.ACQUIRE {{slot}}shared:{number} {window} {limit} SCORES us {at}"),
        (4, _) => format!("SW.MACQUIRE {rule} OPTIONS AND {{slot}}all {limit}000/{window} {at}"),
        (5, _) => format!("CHARGE {rule} SHADOW NAME trial{id} RETURN over,next_ms,receipt {at}"),
        (6, _) => format!("SW.ACQUIRE {{slot}}queue:{number} {window} 5 RESERVE {pause} {at}"),
        (7, _) => format!(
            "SW.MACQUIRE {{slot}}plan:{number} 9/{pause},{limit}/{window} {named} AND {rule} OPTIONS \
             WITHINFO {at}"
        ),
        (8, false) => format!("SW.REFUND {key} id{id} 1 {at}"),
        (9, false) => format!("SW.SETTLE {key} id{id} {} {at}", random.random_range(0..9)),
        (10, false) => format!("SW.BAN {key} {} {at}", if id == 0 { pause } else { "0" }),
        (11 | 12, false) => format!("CHARGE {rule} {named} {at}"),
        (13, false) => format!("CHARGE {rule} {named} RENEW {at}"),
        (14, false) => format!("CHARGE {rule} BAN {pause} AFTER 9 NAME live {at}"),
        (15, false) => format!("CHARGE {rule} COST 3 FORCE WITHINFO {at}"),
        (16, false) => format!("CHARGE {rule} {named} FOR {pause} {at}"),
        (17, false) => format!("CHARGE {rule} ID id{id} COST {} SETTLE {at}", 3 + id % 5),
        (18, false) if id < 5 => format!("SW.RESET {key} {at}"),
        (19, false) => format!("SW.OVERRIDE {key} 0 {at}"),
        (20, _) => format!("SW.OVERRIDE {{slot}}vip:{number} {pause} {id}/{pause} {at}"),
        (21, _) => format!("SW.ACQUIRE {{slot}}vip:{number} 9/{pause} {at}"),
        (22, _) => format!("SW.INFO {{slot}}plan:{number} {at}"),
        (23, _) => format!("SWC.INCR {{slot}}local:{number} {window} {limit} FIXED TZ Asia/Tehran {at}"),
        _ => format!("CHARGE {rule} {at}"),
    })
}
