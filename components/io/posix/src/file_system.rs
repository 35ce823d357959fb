//! What kind of file system a file is on.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, StatxFlags};

/// The kinds whose clients may hold data that other clients cannot see, or have since changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileSystem {
    /// One that is local, or whose clients keep each other's caches right.
    Coherent,
    /// The same, but it may be mounted with locks that only one host sees.
    Lustre,
    /// NFS and SMB, whose locks go to the server unless the mount says otherwise.
    Served,
    /// FUSE and the folders that virtual machines share.
    Relayed,
    /// BeeGFS, AFS and Coda, where `O_DIRECT` is no way round the cache.
    Buffered,
}

impl FileSystem {
    pub fn of(file: &File) -> Self {
        const NFS: u32 = 0x6969;
        const CIFS: u32 = 0xff53_4d42;
        const SMB2: u32 = 0xfe53_4d42;
        const FUSE: u32 = 0x6573_5546;
        const PLAN_9: u32 = 0x0102_1997;
        const VIRTUALBOX: u32 = 0x786f_4256;
        const BEEGFS: u32 = 0x1983_0326;
        const OPEN_AFS: u32 = 0x5346_414f;
        const KERNEL_AFS: u32 = 0x6b41_4653;
        const CODA: u32 = 0x7375_7245;
        const LUSTRE: u32 = 0x0bd0_0bd0;
        match rustix::fs::fstatfs(file).map(|statistics| statistics.f_type as u32) {
            Ok(NFS | CIFS | SMB2) => Self::Served,
            Ok(FUSE | PLAN_9 | VIRTUALBOX) => Self::Relayed,
            Ok(BEEGFS | OPEN_AFS | KERNEL_AFS | CODA) => Self::Buffered,
            Ok(LUSTRE) => Self::Lustre,
            _ => Self::Coherent,
        }
    }

    pub fn is_coherent(self) -> bool {
        matches!(self, Self::Coherent | Self::Lustre)
    }

    /// Whether another client would notice a lock on `file`.
    pub fn shares_locks(self, file: &File) -> bool {
        let mount_shares_them = || {
            let mounts = std::fs::read("/proc/self/mountinfo").ok()?;
            let device = file.metadata().ok()?.dev();
            let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
            mount_shares_locks(&String::from_utf8_lossy(&mounts), &device)
        };
        match self {
            Self::Coherent => true,
            Self::Lustre | Self::Served => mount_shares_them().unwrap_or(false),
            Self::Relayed | Self::Buffered => false,
        }
    }
}

fn mount_shares_locks(mounts: &str, device: &str) -> Option<bool> {
    const KEPT_LOCAL: [&str; 6] =
        ["nolock", "local_lock=all", "local_lock=posix", "nobrl", "localflock", "noflock"];
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(device))?;
    Some(!mount.rsplit(' ').next()?.split(',').any(|option| KEPT_LOCAL.contains(&option)))
}

/// Makes this client ask the server about the folder of `path`, and so forget names that have
/// changed there.
pub fn refresh_folder_of(path: &Path) {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let flags = AtFlags::STATX_FORCE_SYNC;
    _ = rustix::fs::statx(CWD, folder.unwrap_or(".".as_ref()), flags, StatxFlags::BASIC_STATS);
}

/// The same for the size and times of a file. The client drops its pages if those have changed.
pub fn refresh(file: &File) {
    let flags = AtFlags::STATX_FORCE_SYNC | AtFlags::EMPTY_PATH;
    _ = rustix::fs::statx(file, "", flags, StatxFlags::BASIC_STATS);
}

/// Whether every writer of `file` is known to share this host's page cache.
pub fn is_local(file: &File) -> bool {
    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    rustix::fs::fstatfs(file)
        .is_ok_and(|it| matches!(it.f_type as u32, EXT | XFS | BTRFS | TMPFS | OVERLAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_a_mount_say_whether_its_locks_are_shared() {
        let mounts = "\
40 1 0:50 / /home rw,relatime - nfs4 a:/home rw,vers=4.2,local_lock=none,addr=10.0.0.1
41 1 0:5 / /work rw shared:7 - nfs a:/work rw,vers=3,nolock,local_lock=all
42 1 12:34 / /scratch rw - lustre a@tcp:/nolock rw,localflock,lazystatfs
43 1 12:35 / /project rw - lustre a@tcp:/nolock rw,flock";
        let shares =
            ["0:50", "0:5", "12:34", "12:35", "1:1"].map(|it| mount_shares_locks(mounts, it));
        assert_eq!(shares, [Some(true), Some(false), Some(false), Some(true), None]);
    }
}
