//! `SW.REFUND`.

use sliding_window_core::syntax;

use crate::error::Error;
use crate::host::{Context, Handler, KeyType, Text};
use crate::stats;
use crate::store::Store;

pub struct Refund;

impl Handler for Refund {
    fn run(context: &Context, words: &[Text]) -> Result<(), Error> {
        let [name, receipt, units] = words else { unreachable!("the server checks the arity") };
        debug_assert!(receipt.bytes() != b"sw:panic", "asked to, by the test of the panic guard");
        let units = syntax::units(units.bytes(), "units")?;
        let mut store = Store::existing(context, name)?;
        let refunded = store.refund(receipt.bytes(), units);
        context.reply_integer(refunded as i64);
        if refunded > 0 {
            stats::REFUNDED.increment();
            let (key_type, deleted) = (store.key_type(), store.is_deleted());
            drop(store);
            context.announce(name, key_type, c"sw.refund");
            if deleted {
                context.announce(name, KeyType::Missing, c"del");
            }
        }
        Ok(())
    }
}
