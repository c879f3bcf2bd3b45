//! The text of the rules, as it is on disk at one moment.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The most for all files together.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default, PartialEq)]
pub struct Sources {
    pub root: PathBuf,
    /// In the order of their names.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// A folder's files that are not YAML by their names.
    pub skipped: Vec<PathBuf>,
}

impl Sources {
    /// A file, or the YAML files in and under a folder. Names that start with a dot are left out:
    /// editors keep drafts there, and Kubernetes a second copy of each file.
    pub fn read(root: &Path) -> Result<Self, String> {
        let mut sources = Self { root: root.into(), ..Self::default() };
        sources.add(root, &mut MAX_BYTES.clone())?;
        Ok(sources)
    }

    fn add(&mut self, path: &Path, room: &mut u64) -> Result<(), String> {
        let named = |cause: io::Error| format!("{}: {cause}", path.display());
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_dir() {
            let children = fs::read_dir(path).map_err(named)?.map(|child| Ok(child?.file_name()));
            let mut names = children.collect::<io::Result<Vec<_>>>().map_err(named)?;
            names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
            names.sort();
            names.iter().try_for_each(|name| self.add(&path.join(name), room))?;
        } else if path == self.root || extension == "yaml" || extension == "yml" {
            let mut text = Vec::new();
            File::open(path)
                .and_then(|it| it.take(*room + 1).read_to_end(&mut text))
                .map_err(named)?;
            let too_large = || named(io::Error::other("the rules are over 16 MiB"));
            *room = room.checked_sub(text.len() as u64).ok_or_else(too_large)?;
            self.files.push((path.into(), text));
        } else {
            self.skipped.push(path.into());
        }
        Ok(())
    }
}
