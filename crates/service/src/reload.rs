//! Takes up changed rules while calls go on.
//!
//! The files are compared by their text, so an edit, a rename and a swapped symlink are all alike.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::Service;
use crate::rules::{Rules, Sources};

const POLL: Duration = Duration::from_millis(250);

/// The first half of a file is often a valid file. So a change that could be one is taken up only
/// after it has stood this long, or at `SIGHUP`, which says that the writer is done.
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
    let loaded = reading.as_ref().map_err(String::clone).and_then(|sources| {
        let rules = Rules::load_as(sources, service.flags.shadow)?;
        rules.check_follows(&service.rules())?;
        Ok((sources, rules))
    });
    let (sources, rules) = loaded
        .inspect_err(|mistake| {
            service.metrics.reload(false);
            tracing::error!("kept the old rules: {mistake}");
        })
        .ok()?;
    let ends_mid_line = sources.files.iter().any(|(_, text)| !text.ends_with(b"\n"));
    if !is_asked && (ends_mid_line || rules.lacks_part_of(&service.rules())) {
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
