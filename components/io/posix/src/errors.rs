//! The MPI class of each failure of the operating system.

use std::io::{self, ErrorKind};
use std::path::Path;

use tessera_sdk::{Error, ErrorClass};

/// The error for an `action` on a file, such as "write to".
pub fn failure(action: &str, path: &Path, cause: io::Error) -> Error {
    Error::new(class_of(&cause), format_args!("cannot {action} \"{}\": {cause}", path.display()))
}

fn class_of(cause: &io::Error) -> ErrorClass {
    match cause.kind() {
        ErrorKind::NotFound => ErrorClass::NO_SUCH_FILE,
        ErrorKind::PermissionDenied => ErrorClass::ACCESS,
        ErrorKind::AlreadyExists => ErrorClass::FILE_EXISTS,
        ErrorKind::StorageFull => ErrorClass::NO_SPACE,
        ErrorKind::QuotaExceeded => ErrorClass::QUOTA,
        ErrorKind::ReadOnlyFilesystem => ErrorClass::READ_ONLY,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => ErrorClass::FILE_IN_USE,
        ErrorKind::OutOfMemory => ErrorClass::NO_MEM,
        ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
            ErrorClass::BAD_FILE
        }
        _ if cause.raw_os_error() == Some(libc::ELOOP) => ErrorClass::BAD_FILE,
        _ => ErrorClass::IO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_has_the_class_that_the_standard_gives_it() {
        for (number, class) in [
            (libc::EACCES, ErrorClass::ACCESS),
            (libc::EPERM, ErrorClass::ACCESS),
            (libc::EDQUOT, ErrorClass::QUOTA),
            (libc::EROFS, ErrorClass::READ_ONLY),
            (libc::ETXTBSY, ErrorClass::FILE_IN_USE),
            (libc::ENAMETOOLONG, ErrorClass::BAD_FILE),
            (libc::ELOOP, ErrorClass::BAD_FILE),
            (libc::EFBIG, ErrorClass::IO),
        ] {
            assert_eq!(class_of(&io::Error::from_raw_os_error(number)), class, "errno {number}");
        }
    }
}
