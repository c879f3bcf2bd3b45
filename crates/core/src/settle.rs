//! `SW.SETTLE` and `SW.REFUND`: changing what one charge holds.

use crate::error::Error;
use crate::ledger::{Edit, Held, Ledger, Write};
use crate::receipt::Receipt;
use crate::values::Units;

/// A planned change to one charge.
#[derive(Debug)]
pub struct Settlement<'a> {
    pub before: u64,
    pub after: u64,
    pub write: Write<'a>,
}

/// Plans to make the charge hold exactly `units`. `None` if the key no longer has it.
pub fn plan_settle<'a>(
    ledger: &mut impl Ledger,
    receipt: &'a [u8],
    units: Units,
) -> Result<Option<Settlement<'a>>, Error> {
    match find(ledger, receipt) {
        Some(Held { cost: 0, .. }) => Err(Error::BucketReceipt),
        held => held.map(|held| plan(ledger, receipt, held, units.get())).transpose(),
    }
}

/// Plans to take up to `units` off the charge. `None` if the key no longer has it.
pub fn plan_refund<'a>(
    ledger: &mut impl Ledger,
    receipt: &'a [u8],
    units: Units,
) -> Result<Option<Settlement<'a>>, Error> {
    let held = find(ledger, receipt);
    held.map(|held| plan(ledger, receipt, held, held.units.saturating_sub(units.get()))).transpose()
}

fn plan<'a>(
    ledger: &mut impl Ledger,
    name: &'a [u8],
    held: Held,
    units: u64,
) -> Result<Settlement<'a>, Error> {
    let mut write = Write::default();
    if units != held.units {
        ledger.check(write.edit.insert(Edit::Settle { name, held, units }))?;
    }
    Ok(Settlement { before: held.units, after: units, write })
}

/// The charge that an ID or a receipt names. Its cost is 0 if the receipt does not say it.
fn find(ledger: &mut impl Ledger, name: &[u8]) -> Option<Held> {
    let held = ledger.named(name).or_else(|| {
        let salt = ledger.salt()?;
        let Receipt { stamp, cost, .. } = Receipt::parse(name).filter(|it| it.is_from(salt))?;
        let at_stamp = ledger.units_after(stamp - 1).saturating_sub(ledger.units_after(stamp));
        let units = at_stamp.min(cost.unwrap_or(Units::MAX.get()));
        Some(Held { stamp, time: stamp, cost: cost.unwrap_or(0), units })
    });
    held.filter(|held| held.units > 0)
}
