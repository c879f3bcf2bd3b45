//! Takes up changed rules while calls go on.
//!
//! The files are compared by their text, so an edit, a rename and a swapped symlink are all alike.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::Service;
use crate::rules::{Rules, Sources};

const POLL: Duration = Duration::from_millis(250);

/// Rules that may be half written are taken up only after they have stood this long, or at `SIGHUP`,
/// which says that the writer is done.
const PATIENCE: Duration = Duration::from_secs(10);

type Reading = Result<Sources, String>;

/// Runs until `hangups` is closed. `loaded` is what the rules in force were made from.
pub fn watch(service: &Service, loaded: Sources, hangups: &Receiver<()>) {
    let mut seen: Reading = Ok(loaded);
    let (mut is_new, mut doubtful) = (false, None::<(Instant, Rules)>);
    loop {
        let is_asked = match hangups.recv_timeout(POLL) {
            Err(RecvTimeoutError::Disconnected) => return,
            outcome => outcome.is_ok(),
        };
        let reading = Sources::read(&service.flags.config.path);
        let has_changed = reading != seen;
        if has_changed {
            (seen, doubtful) = (reading, None);
        }
        // A change is looked at once two readings agree.
        if is_asked || (is_new && !has_changed) {
            doubtful = reload(service, &seen, is_asked).map(|rules| (Instant::now(), rules));
        }
        is_new = has_changed && !is_asked;
        if let Some((_, rules)) = doubtful.take_if(|(since, _)| since.elapsed() >= PATIENCE) {
            install(service, rules);
        }
    }
}

/// Returns the rules if they have to wait.
fn reload(service: &Service, reading: &Reading, is_asked: bool) -> Option<Rules> {
    let old = service.rules();
    let loaded = reading.as_ref().map_err(String::clone).and_then(|sources| {
        let rules = Rules::load_as(sources, service.flags.shadow)?;
        rules.check_not_emptied(&old)?;
        if is_asked { Ok(rules) } else { rules.check_not_cut(&old).map(|()| rules) }
    });
    let refuse = |mistake: &String| {
        tracing::error!("kept the old rules: {mistake}");
        service.metrics.reload(false);
    };
    let rules = loaded.inspect_err(refuse).ok()?;
    if !is_asked && rules.may_be_half_written(&old) {
        tracing::warn!(
            "the new rules lack part of the old, or end in the middle of a line, so they may be \
             half written: they take effect in {PATIENCE:?}, or at SIGHUP"
        );
        return Some(rules);
    }
    install(service, rules);
    None
}

fn install(service: &Service, rules: Rules) {
    let old = service.rules.swap(rules.into());
    let new = service.rules();
    for (domain, limit) in old.labels().difference(&new.labels()) {
        service.metrics.forget(domain, limit);
    }
    service.metrics.reload(true);
    tracing::info!("reloaded the rules ({new})");
}
