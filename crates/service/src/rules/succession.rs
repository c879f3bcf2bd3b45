//! Whether new rules may follow the old. The first half of a file is often a valid file.

use super::Rules;

impl Rules {
    /// Refuses to leave a domain with no limits, unless its file says that this is meant.
    pub fn check_not_emptied(&self, old: &Self) -> Result<(), String> {
        for (name, domain) in self.domains().filter(|(_, it)| !it.may_be_empty && it.size() == 0) {
            if old.domain(name).is_some_and(|old| old.size() > 0) {
                let name = &domain.name;
                return Err(format!(
                    "`{name}` has no limits: to mean that, write `descriptors: []`"
                ));
            }
        }
        Ok(())
    }

    /// Refuses what a full disk leaves: a file that has lost its last line's end, and rules with it.
    pub fn check_not_cut(&self, old: &Self) -> Result<(), String> {
        match self.unfinished.iter().find(|path| !old.unfinished.contains(path)) {
            Some(path) if self.lacks_part_of(old) => Err(format!(
                "{}: it seems cut short: end its last line, or send SIGHUP if it is whole",
                path.display()
            )),
            _ => Ok(()),
        }
    }

    pub fn may_be_half_written(&self, old: &Self) -> bool {
        !self.unfinished.is_empty() || self.lacks_part_of(old)
    }

    /// Whether `old` has a limit that these rules do not, or more descriptors in a `forward_auth`.
    fn lacks_part_of(&self, old: &Self) -> bool {
        let forwarded = |rules: &Self, name| {
            rules.domain(name)?.forward_auth.as_ref().map(|section| section.descriptors.len())
        };
        !old.labels().is_subset(&self.labels())
            || old.domains().any(|(name, _)| forwarded(self, name) < forwarded(old, name))
    }
}
