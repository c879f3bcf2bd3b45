//! Upgrading from release 0.1: by a restart, and with no downtime by a failover.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use sliding_window_harness::{load_line, module, released_module};

use crate::support::*;
use crate::transcript::*;

const LIMIT: i64 = 1_000_000_000;

/// A program written for release 0.1, with a key of its own.
struct Caller {
    kind: Kind,
    key: String,
    /// Whether it uses costs, refunds and, where that release had them, IDs.
    is_weighty: bool,
    calls: i64,
    used: i64,
    /// The receipts of the first charges, which are refunded only after the upgrade.
    outstanding: Vec<String>,
}

impl Caller {
    fn all() -> Vec<Self> {
        let new = |kind: Kind, is_weighty| {
            let key = format!("{}-{is_weighty}", kind.key());
            Self { kind, key, is_weighty, calls: 0, used: 0, outstanding: Vec::new() }
        };
        KINDS.into_iter().flat_map(|kind| [new(kind, false), new(kind, true)]).collect()
    }

    fn rule(&self, call: i64) -> String {
        // The calls fill many buckets, but stay in one window however many there are.
        format!("{} 366d {LIMIT} AT {}", self.key, 30 * DAY + call.min(4000) * 2 * HOUR)
    }

    fn charge(&self, call: i64) -> String {
        let cost = if self.is_weighty { 1 + call % 3 } else { 1 };
        let id =
            if self.kind == LOG && call % 2 == 0 { format!("ID job{call}") } else { "".into() };
        self.kind.charge(&format!("{} COST {cost} {id} WITHINFO", self.rule(call)))
    }

    /// Makes the next charge, and checks it against all that went before.
    fn call(&mut self, redis: &mut Connection) -> redis::RedisResult<()> {
        let (allowed, remaining, .., receipt): Info = redis.attempt(&self.charge(self.calls))?;
        self.used += if self.is_weighty { 1 + self.calls % 3 } else { 1 };
        self.calls += 1;
        assert_eq!((allowed, remaining), (1, LIMIT - self.used), "{}", self.key);
        if self.outstanding.len() < 20 {
            self.outstanding.extend(receipt);
        } else if self.is_weighty && self.calls % 5 == 0 {
            self.used -=
                redis.attempt::<i64>(&format!("SW.REFUND {} {} 1", self.key, receipt.unwrap()))?;
        }
        Ok(())
    }

    fn assert_nothing_is_lost(&self, redis: &mut Connection) {
        let available = self.kind.available(&self.rule(self.calls));
        assert_eq!(redis.int(&available), LIMIT - self.used, "{}", self.key);
        if self.kind == LOG {
            assert_eq!(redis.query::<Info>(&self.charge(4)).4.unwrap(), "job4");
        }
        for receipt in &self.outstanding {
            assert_eq!(
                redis.int(&format!("SW.REFUND {} {receipt} 1", self.key)),
                1,
                "{}",
                self.key
            );
        }
        assert_eq!(redis.int(&available), LIMIT - self.used + 20, "{}", self.key);
    }
}

fn is_upgraded(server: &Server) -> bool {
    server.connect().attempt::<redis::Value>("SW.TOP").is_ok()
}

#[test]
fn a_restart_keeps_every_unit_id_and_receipt() {
    for persistence in ["appendonly yes", "save 3600 1"] {
        let mut server = Server::without_module(&(load_line(released_module()) + persistence));
        let (mut redis, mut callers) = (server.connect(), Caller::all());
        for caller in &mut callers {
            (0..300).for_each(|_| caller.call(&mut redis).unwrap());
        }
        assert!(!is_upgraded(&server));
        server.signal("TERM");
        assert!(server.exits_cleanly());
        server.restart_with_module(module());
        assert!(is_upgraded(&server));
        let mut redis = server.connect();
        for caller in &mut callers {
            // Half of the keys meet a refund first, and half a charge.
            if caller.kind.packed == caller.is_weighty {
                caller.call(&mut redis).unwrap();
            }
            caller.assert_nothing_is_lost(&mut redis);
        }
    }
}

#[test]
fn replicas_first_and_then_a_failover_lose_nothing_under_traffic() {
    let mut first = Server::without_module(&load_line(released_module()));
    let mut second = first.replica(&load_line(released_module()));
    let (rounds, has_moved, stop) =
        (AtomicI64::new(0), AtomicBool::new(false), AtomicBool::new(false));
    let (mut redis, second_url) = (first.connect(), second.url());
    let traffic = || {
        let mut callers = Caller::all();
        while !stop.load(SeqCst) {
            for caller in &mut callers {
                if let Err(error) = caller.call(&mut redis) {
                    assert_eq!(error.code(), Some("READONLY"), "{error}");
                    let client = redis::Client::open(&*second_url).unwrap();
                    redis = Connection(client.get_connection().unwrap());
                    has_moved.store(true, SeqCst);
                }
            }
            rounds.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_millis(1));
        }
        callers
    };
    let let_traffic_run = || {
        let goal = rounds.load(SeqCst) + 100;
        wait_until("there is traffic", || rounds.load(SeqCst) > goal);
    };
    let upgrade = || {
        let_traffic_run();
        second.restart_with_module(module());
        first.sync(&second);
        assert!(!is_upgraded(&first) && is_upgraded(&second));
        for caller in Caller::all() {
            let available = second.connect().int(&caller.kind.available(&caller.rule(4000)));
            assert!((1..=LIMIT - 100).contains(&available), "{}", caller.key);
        }
        let_traffic_run();
        first.connect().run("FAILOVER");
        wait_until("the callers have moved", || has_moved.load(SeqCst));
        let_traffic_run();
        first.restart_with_module(module());
        first.connect().run(&format!("REPLICAOF 127.0.0.1 {}", second.port));
        second.sync(&first);
        let_traffic_run();
    };
    let callers = std::thread::scope(|scope| {
        let (traffic, upgrade) = (scope.spawn(traffic), scope.spawn(upgrade).join());
        stop.store(true, SeqCst);
        let callers = traffic.join().unwrap();
        upgrade.map(|()| callers).unwrap()
    });
    callers.iter().for_each(|caller| caller.assert_nothing_is_lost(&mut second.connect()));
    second.sync(&first);
    assert_eq!(dataset(&mut first.connect()), dataset(&mut second.connect()));
}
