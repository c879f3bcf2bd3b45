use std::fmt::Write;
use std::marker::PhantomData;
use std::ptr;

use arrayvec::ArrayString;
use redis_module::raw::{self, RedisModuleKey};

use super::key::Key;
use super::text::Text;

/// The scores over `above` and up to `through`. `above` of negative infinity includes that score.
#[derive(Clone, Copy, Debug)]
pub struct Scores {
    pub above: f64,
    pub through: f64,
}

impl Scores {
    pub const ALL: Self = Self { above: f64::NEG_INFINITY, through: f64::INFINITY };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

/// Walks a range of scores. `nth` and `advance` pass over members without copying them.
pub struct Members<'k> {
    handle: *mut RedisModuleKey,
    direction: Direction,
    state: State,
    key: PhantomData<&'k mut ()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    BeforeFirst,
    AtMember,
    Done,
}

impl Key<'_> {
    pub fn members(&mut self, scores: Scores, direction: Direction) -> Members<'_> {
        let (handle, Scores { above, through }) = (self.raw(), scores);
        let exclusive = (above != f64::NEG_INFINITY).into();
        // SAFETY: the handle is open. A handle has one iterator, which the borrow makes ours.
        // A score range holds no memory, so it need not be stopped.
        let found = unsafe {
            let seek = match direction {
                Direction::Up => api!(RedisModule_ZsetFirstInScoreRange),
                Direction::Down => api!(RedisModule_ZsetLastInScoreRange),
            };
            seek(handle, above, through, exclusive, 0) as isize == raw::REDISMODULE_OK
                && api!(RedisModule_ZsetRangeEndReached)(handle) == 0
        };
        let state = if found { State::BeforeFirst } else { State::Done };
        Members { handle, direction, state, key: PhantomData }
    }

    pub fn score(&self, member: &Text) -> Option<f64> {
        let mut score = 0.0;
        // SAFETY: the handle is open and the member is live.
        let status = unsafe { api!(RedisModule_ZsetScore)(self.raw(), member.raw(), &mut score) };
        (status as isize == raw::REDISMODULE_OK).then_some(score)
    }

    /// Adds a member that is not in the set: updating one upsets Redis 8's `INFO keysizes`.
    pub fn add_member(&mut self, score: f64, member: Text) {
        // SAFETY: the handle is open, the member is copied, and the flags may be null.
        self.write(0, |key| unsafe {
            api!(RedisModule_ZsetAdd)(key, score, member.raw(), ptr::null_mut())
        });
        self.replicate(c"ZADD", &[Text::new(spell("", score).as_bytes()), member]);
    }

    /// Removing the last member deletes the key, and its expiry with it.
    pub fn remove_members(&mut self, members: &[Text]) {
        for member in members {
            // SAFETY: the handle is open, the member is live, and the result may be null.
            self.write(1, |key| unsafe {
                api!(RedisModule_ZsetRem)(key, member.raw(), ptr::null_mut())
            });
        }
        if !members.is_empty() {
            self.replicate(c"ZREM", members);
        }
    }

    /// How many members are in a range. The low-level API has no ranks, so this and [`Self::score_at`] run a
    /// command: slow to start, but logarithmic. `None` if the server refuses it.
    pub fn count_in(&mut self, Scores { above, through }: Scores) -> Option<usize> {
        let exclusive = if above == f64::NEG_INFINITY { "" } else { "(" };
        let (min, max) = (spell(exclusive, above), spell("", through));
        let reply =
            self.context.call(c"ZCOUNT", &[self.name.bytes(), min.as_bytes(), max.as_bytes()])?;
        reply.integer().try_into().ok()
    }

    /// The score of the member with `rank` members before it.
    pub fn score_at(&mut self, rank: usize) -> Option<f64> {
        let mut digits = itoa::Buffer::new();
        let rank = digits.format(rank).as_bytes();
        let reply =
            self.context.call(c"ZRANGE", &[self.name.bytes(), rank, rank, b"WITHSCORES"])?;
        str::from_utf8(reply.element_bytes(1)?).ok()?.parse().ok()
    }
}

/// A score as a command takes it. Whole numbers are the usual case, and far quicker.
fn spell(prefix: &str, score: f64) -> ArrayString<32> {
    let mut text = ArrayString::new();
    text.push_str(prefix);
    match score as i64 {
        whole if whole as f64 == score => text.push_str(itoa::Buffer::new().format(whole)),
        _ => write!(text, "{score:?}").expect("a float prints in 24 bytes"),
    }
    text
}

impl Members<'_> {
    /// Moves to the next member, if there is one.
    pub fn advance(&mut self) -> bool {
        // SAFETY: the key is borrowed, so the set has not changed since the range was set up.
        let step = || unsafe {
            match self.direction {
                Direction::Up => api!(RedisModule_ZsetRangeNext)(self.handle),
                Direction::Down => api!(RedisModule_ZsetRangePrev)(self.handle),
            }
        };
        let found =
            self.state == State::BeforeFirst || (self.state == State::AtMember && step() != 0);
        self.state = if found { State::AtMember } else { State::Done };
        found
    }

    /// Advances up to `most` times, and says how many.
    pub fn pass(&mut self, most: usize) -> usize {
        (0..most).take_while(|_| self.advance()).count()
    }
}

impl Iterator for Members<'_> {
    type Item = (f64, Text);

    fn next(&mut self) -> Option<Self::Item> {
        let mut score = 0.0;
        // SAFETY: as in `advance`. The member is a copy, and ours.
        let member = self.advance().then(|| unsafe {
            Text::from_raw(api!(RedisModule_ZsetRangeCurrentElement)(self.handle, &mut score))
        })??;
        Some((score, member))
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        (self.pass(skipped) == skipped).then(|| self.next())?
    }
}
