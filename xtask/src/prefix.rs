//! Writes files into an installation that running jobs may be using.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

pub struct Prefix(PathBuf);

#[derive(Clone, Copy)]
pub enum Mode {
    Data = 0o644,
    Executable = 0o755,
}

impl Prefix {
    pub fn create(root: &Path) -> Result<Self> {
        fs::create_dir_all(root).with_context(|| format!("cannot create {}", root.display()))?;
        Ok(Self(path::absolute(root)?))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn copy(&self, source: &Path, name: &str, mode: Mode) -> Result<()> {
        let bytes =
            fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
        self.write(name, &bytes, mode)
    }

    /// Leaves an identical file alone, so that users' builds see no new header.
    pub fn write(&self, name: &str, bytes: &[u8], mode: Mode) -> Result<()> {
        if fs::read(self.path(name)).is_ok_and(|present| present == bytes) {
            return Ok(());
        }
        self.replace(name, |fresh| {
            fs::write(fresh, bytes)?;
            fs::set_permissions(fresh, Permissions::from_mode(mode as u32))
        })
    }

    /// Makes `name` another name for `target`, a path from the same folder.
    pub fn link(&self, name: &str, target: &str) -> Result<()> {
        self.replace(name, |fresh| symlink(target, fresh))
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other.with_context(|| format!("cannot remove {}", self.path(name).display())),
        }
    }

    /// Writing into a mapped library would crash its users, so a new file takes its place.
    fn replace(&self, name: &str, create: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.path(name);
        let fresh = path.with_added_extension(std::process::id().to_string());
        fs::create_dir_all(path.parent().unwrap_or(&self.0))
            .and_then(|()| create(&fresh))
            .and_then(|()| fs::rename(&fresh, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
