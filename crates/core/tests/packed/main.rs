//! The packed ledger against maps, at sizes where its trees are several levels deep.

mod counting;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use counting::Counting;
use rand::prelude::*;
use sliding_window_core::Error;
use sliding_window_core::engine::{Charge, Edit, Held, Ledger, Write};
use sliding_window_core::limit::Stamp;
use sliding_window_core::packed::Packed;

#[derive(Clone, Copy)]
struct Traffic {
    charges: usize,
    window: i64,
    longest_gap: i64,
    largest_cost: u64,
    /// The chance that a charge is stamped anywhere in the window.
    disorder: f64,
    /// The chance that a charge has an ID, and that an earlier one is then settled.
    named: f64,
    settled: f64,
}

const STEADY: Traffic = Traffic {
    charges: 0,
    window: 0,
    longest_gap: 20,
    largest_cost: 1,
    disorder: 0.0,
    named: 0.0,
    settled: 0.0,
};

struct Run {
    packed: Option<Packed<Counting>>,
    random: StdRng,
    now: i64,
    entries: BTreeMap<Stamp, u64>,
    names: HashMap<usize, Held>,
    charged: usize,
}

impl Run {
    fn new(seed: u64) -> Self {
        let random = || StdRng::seed_from_u64(seed);
        let packed =
            Packed::open(Counting { bytes: Vec::new(), random: random(), replaced: 0, edited: 0 })
                .ok();
        Self {
            packed,
            random: random(),
            now: 1_800_000_000_000,
            entries: BTreeMap::new(),
            names: HashMap::new(),
            charged: 0,
        }
    }

    /// Opened anew each time, as each command does.
    fn open(&mut self) -> &mut Packed<Counting> {
        let image = self.packed.take().unwrap().into_image();
        self.packed.insert(Packed::open(image).unwrap())
    }

    fn image(&mut self) -> &Counting {
        self.open().image()
    }

    fn add(&mut self, stamp: Stamp, change: i64) {
        let units = self.entries.remove(&stamp).unwrap_or(0).checked_add_signed(change).unwrap();
        self.entries.extend((units > 0).then_some((stamp, units)));
    }

    fn run(&mut self, traffic: Traffic) {
        for step in 0..traffic.charges {
            self.now += self.random.random_range(0..=traffic.longest_gap);
            self.charge(traffic);
            while self.random.random_bool(traffic.settled) {
                self.settle(traffic);
            }
            if step % traffic.charges.div_ceil(200) == 0 {
                self.compare(traffic.window);
            }
        }
        let horizon = self.now - traffic.window;
        for (number, held) in self.names.clone() {
            let found = self.open().named(&number.to_le_bytes());
            assert_eq!(found, Some(held).filter(|held| held.stamp > horizon), "name {number}");
        }
        self.names.retain(|_, held| held.stamp > horizon);
    }

    fn charge(&mut self, traffic: Traffic) {
        let lag = if self.random.random_bool(traffic.disorder) {
            self.random.random_range(0..traffic.window)
        } else {
            0
        };
        let held = Held::new(self.now - lag, self.random.random_range(1..=traffic.largest_cost));
        let (horizon, name) = (self.now - traffic.window, self.charged.to_le_bytes());
        let id = self.random.random_bool(traffic.named).then_some(&name[..]);
        let landmarks = [10, 2]
            .map(|part| self.now - traffic.window / part)
            .into_iter()
            .take(self.charged / 500 % 3)
            .collect();
        let charge = Charge {
            held,
            name: id,
            horizon,
            drop_through: horizon,
            landmarks,
            ..Charge::default()
        };
        self.open().commit(&Write { edit: Some(Edit::Charge(charge)), ..Write::default() });
        while self.entries.first_key_value().is_some_and(|(&oldest, _)| oldest <= horizon) {
            self.entries.pop_first();
        }
        self.add(held.stamp, held.units as i64);
        self.names.extend(id.map(|_| (self.charged, held)));
        self.charged += 1;
    }

    fn settle(&mut self, traffic: Traffic) {
        let reach = (2 * traffic.window / traffic.longest_gap + 1) as usize;
        let number = self.charged - 1 - self.random.random_range(0..reach.min(self.charged));
        let (name, horizon) = (number.to_le_bytes(), self.now - traffic.window);
        let expected = self.names.remove(&number).filter(|held| held.stamp > horizon);
        assert_eq!(self.open().named(&name), expected, "name {number}");
        let Some(held) = expected else { return };
        let units =
            self.random.random_range(0..=2 * traffic.largest_cost) * self.random.random_range(0..2);
        if units != held.units {
            self.open().commit(&Write {
                edit: Some(Edit::Amend {
                    name: &name,
                    before: held,
                    after: Held { units, ..held },
                }),
                ..Write::default()
            });
            self.add(held.stamp, units as i64 - held.units as i64);
        }
        self.names.extend((units > 0).then_some((number, Held { units, ..held })));
        assert_eq!(self.image().bytes.is_empty(), self.entries.is_empty());
    }

    fn compare(&mut self, window: i64) {
        let after = |entries: &BTreeMap<_, u64>, time: Stamp| {
            entries.range(time + 1..).map(|(_, units)| units).sum::<u64>()
        };
        let earlier = self.now - self.random.random_range(0..2 * window);
        for time in [earlier, self.now - window / 2, self.now - window / 10 + 30] {
            assert_eq!(self.open().units_after(time), after(&self.entries, time));
        }
        let (keep, mut sum) = (self.random.random_range(0..=after(&self.entries, 0)), 0);
        let last = self.entries.iter().rev().find(|(_, units)| {
            sum += *units;
            sum > keep
        });
        let expected =
            (last.map(|(&stamp, _)| stamp), self.entries.last_key_value().map(|(&stamp, _)| stamp));
        assert_eq!((self.open().last_to_leave(keep), self.open().last_to_leave(0)), expected);
    }
}

#[test]
fn at_steady_state_an_entry_takes_little_over_a_byte_and_the_value_is_never_rewritten() {
    let (mut run, traffic) =
        (Run::new(0), Traffic { charges: 400_000, window: 3_000_000, ..STEADY });
    run.run(traffic);
    let (len, replaced, edited) =
        (run.image().bytes.len(), run.image().replaced, run.image().edited);
    run.run(traffic);
    assert!(len < 300_000 * 4 / 3 && run.image().bytes.len() <= len * 17 / 16);
    assert_eq!(run.image().replaced, replaced);
    assert!(run.image().edited - edited < 70 * traffic.charges);
}

#[test]
fn names_take_under_36_bytes_each_and_are_shed_when_traffic_falls() {
    let busy = Traffic {
        charges: 150_000,
        window: 500_000,
        largest_cost: 4000,
        named: 1.0,
        settled: 0.3,
        ..STEADY
    };
    let mut run = Run::new(1);
    run.run(busy);
    let replaced = run.image().replaced;
    run.run(busy);
    assert!(run.image().bytes.len() < 36 * 50_000, "{}", run.image().bytes.len());
    assert_eq!(run.image().replaced, replaced);
    run.run(Traffic { charges: 3000, longest_gap: 10_000, ..busy });
    assert!(run.image().bytes.len() < 20_000, "{}", run.image().bytes.len());
    run.run(Traffic { charges: 300, longest_gap: 50_000, named: 0.0, ..busy });
    assert!(run.image().bytes.len() <= 300, "{}", run.image().bytes.len());
}

#[test]
fn deep_trees_take_charges_and_settlements_anywhere() {
    for (seed, largest_cost) in [1, 1 << 30].into_iter().enumerate() {
        let mut run = Run::new(seed as u64);
        let traffic = Traffic {
            charges: 60_000,
            window: 1 << 30,
            longest_gap: 1 << 16,
            largest_cost,
            disorder: 0.2,
            named: 0.7,
            settled: 0.4,
        };
        run.run(traffic);
        assert!(run.image().bytes.len() > 300_000);
        // Most of it is freed at once, and then used again.
        run.now += 3 << 28;
        run.run(Traffic { charges: 30_000, ..traffic });
    }
}

#[test]
fn a_burst_of_names_gives_its_room_back_however_large_the_rest_is() {
    let steady = Traffic { charges: 100_000, window: 100_000, named: 1.0, ..STEADY };
    let (mut fresh, mut run) = (Run::new(2), Run::new(2));
    fresh.run(steady);
    run.run(Traffic { charges: 300_000, longest_gap: 0, ..steady });
    assert!(run.image().bytes.len() > 15 * fresh.image().bytes.len());
    run.run(steady);
    assert!(run.image().bytes.len() < 2 * fresh.image().bytes.len(), "{}", run.image().bytes.len());
}

#[test]
fn trees_come_and_go_as_a_ledger_hovers_near_one_page() {
    for seed in 0..120 {
        let pick = |choices: &[f64]| choices[seed % choices.len()];
        Run::new(seed as u64).run(Traffic {
            charges: 3000,
            window: 1 + (seed * seed / 2) as i64,
            largest_cost: 1 + seed as u64 % 4 * 70,
            disorder: pick(&[0.01, 0.3, 0.55]),
            named: pick(&[0.0, 0.02, 0.5, 1.0, 1.0]),
            settled: pick(&[0.0, 0.1, 0.3, 0.5, 0.6, 0.8, 0.9]),
            ..STEADY
        });
    }
}

#[test]
fn a_full_log_refuses_a_charge_until_something_has_expired() {
    let mut run = Run::new(0);
    run.run(Traffic { charges: 5000, window: 1 << 20, ..STEADY });
    let (now, packed) = (run.now, run.open());
    packed.set_max_len(packed.image().bytes.len() * 3 / 4);
    let mut check = |horizon| {
        let charge =
            Charge { held: Held::new(now, 1), horizon, drop_through: -1, ..Charge::default() };
        packed.check(&Edit::Charge(charge))
    };
    assert_eq!([check(now - (1 << 20)), check(now - 40_000)], [Err(Error::Full), Ok(())]);
}

#[test]
fn at_the_size_limit_the_oldest_names_go_and_no_charge_is_refused() {
    const LIMIT: usize = 200_000;
    let mut run = Run::new(0);
    let packed = run.open();
    packed.set_max_len(LIMIT);
    for time in 0..100_000_i64 {
        let (held, name) = (Held { time, ..Held::new(1 << 30, 1) }, time.to_le_bytes());
        let edit = Edit::Charge(Charge { held, name: Some(&name), ..Charge::default() });
        assert_eq!(packed.check(&edit), Ok(()));
        packed.commit(&Write { edit: Some(edit), ..Write::default() });
    }
    assert!(packed.image().bytes.len() < LIMIT * 9 / 8 && packed.units_after(0) == 100_000);
    let mut known =
        |times: Range<i64>| times.filter(|it| packed.named(&it.to_le_bytes()).is_some()).count();
    assert_eq!([known(0..20_000), known(99_500..100_000)], [0, 500]);
}
