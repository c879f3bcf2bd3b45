//! The ledgers of a call. Each step makes one value for each of them, and one ledger needs no heap.

use std::ops::Index;

use super::ledger::Ledger;

pub trait Ledgers: AsMut<[Self::Ledger]> {
    type Ledger: Ledger;
    type Each<T>: AsRef<[T]> + Index<usize, Output = T>;

    /// Runs `step` on each ledger, with its index.
    fn each<T>(&mut self, step: impl FnMut(usize, &mut Self::Ledger) -> T) -> Self::Each<T>;
}

impl<L: Ledger> Ledgers for [L; 1] {
    type Ledger = L;
    type Each<T> = [T; 1];

    fn each<T>(&mut self, mut step: impl FnMut(usize, &mut L) -> T) -> [T; 1] {
        [step(0, &mut self[0])]
    }
}

impl<L: Ledger> Ledgers for Vec<L> {
    type Ledger = L;
    type Each<T> = Vec<T>;

    fn each<T>(&mut self, mut step: impl FnMut(usize, &mut L) -> T) -> Vec<T> {
        self.iter_mut().enumerate().map(|(index, ledger)| step(index, ledger)).collect()
    }
}
