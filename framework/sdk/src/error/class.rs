//! MPI's error classes.

macro_rules! error_classes {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        crate::open_enum! {
            /// The kind of an error, by its value in the standard ABI or in `mpi-ext.h`, or a user's code.
            ErrorClass { $(#[doc = $meaning] $name = $number),* }
        }

        impl ErrorClass {
            /// Whether it tells of a death or a revocation, after which a job may go on.
            pub const fn is_fault(self) -> bool {
                matches!(self, Self::PROC_FAILED | Self::PROC_FAILED_PENDING | Self::REVOKED)
            }

            /// What a predefined class means, in a few words.
            #[inline(always)]
            pub const fn meaning(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some($meaning),)*
                    _ => None,
                }
            }
        }
    };
}

error_classes! {
    BUFFER = 1, "invalid buffer pointer";
    COUNT = 2, "invalid count";
    TYPE = 3, "invalid datatype";
    TAG = 4, "invalid tag";
    COMM = 5, "invalid communicator";
    RANK = 6, "invalid rank";
    REQUEST = 7, "invalid request";
    ROOT = 8, "invalid root";
    GROUP = 9, "invalid group";
    OP = 10, "invalid reduction operation";
    TOPOLOGY = 11, "invalid topology";
    DIMS = 12, "invalid dimensions";
    ARG = 13, "invalid argument";
    UNKNOWN = 14, "unknown error";
    TRUNCATE = 15, "message truncated";
    OTHER = 16, "error of no other class";
    INTERN = 17, "internal error";
    PENDING = 18, "request still pending";
    IN_STATUS = 19, "the error code is in the status";
    ACCESS = 20, "permission denied";
    AMODE = 21, "invalid file access mode";
    ASSERT = 22, "invalid assertion";
    BAD_FILE = 23, "invalid file name";
    BASE = 24, "invalid base address";
    CONVERSION = 25, "data conversion failed";
    DISP = 26, "invalid displacement";
    DUP_DATAREP = 27, "data representation already registered";
    FILE_EXISTS = 28, "file exists";
    FILE_IN_USE = 29, "file in use";
    FILE = 30, "invalid file handle";
    INFO_KEY = 31, "invalid info key";
    INFO_NOKEY = 32, "no such info key";
    INFO_VALUE = 33, "invalid info value";
    INFO = 34, "invalid info object";
    IO = 35, "input or output failed";
    KEYVAL = 36, "invalid attribute key";
    LOCKTYPE = 37, "invalid lock type";
    NAME = 38, "no such service name";
    NO_MEM = 39, "out of memory";
    NOT_SAME = 40, "arguments differ between processes";
    NO_SPACE = 41, "no space left";
    NO_SUCH_FILE = 42, "no such file";
    PORT = 43, "invalid port name";
    QUOTA = 44, "quota exceeded";
    READ_ONLY = 45, "read-only file or file system";
    RMA_ATTACH = 46, "memory cannot be attached";
    RMA_CONFLICT = 47, "conflicting accesses to a window";
    RMA_RANGE = 48, "access outside a window";
    RMA_SHARED = 49, "memory cannot be shared";
    RMA_SYNC = 50, "wrong synchronisation of one-sided calls";
    SERVICE = 51, "invalid service name";
    SIZE = 52, "invalid size";
    SPAWN = 53, "processes could not be started";
    UNSUPPORTED_DATAREP = 54, "unsupported data representation";
    UNSUPPORTED_OPERATION = 55, "unsupported operation";
    WIN = 56, "invalid window";
    RMA_FLAVOR = 57, "wrong kind of window";
    PROC_ABORTED = 58, "a peer process has aborted";
    VALUE_TOO_LARGE = 59, "value too large for its output argument";
    SESSION = 60, "invalid session";
    ERRHANDLER = 61, "invalid error handler";
    ABI = 62, "invalid use of the binary interface";
    T_CANNOT_INIT = 1001, "the tool interface cannot be initialised";
    T_NOT_ACCESSIBLE = 1002, "not accessible now";
    T_NOT_INITIALIZED = 1003, "the tool interface is not initialised";
    T_NOT_SUPPORTED = 1004, "not supported by the tool interface";
    T_MEMORY = 1005, "the tool interface is out of memory";
    T_INVALID = 1006, "invalid use of the tool interface";
    T_INVALID_INDEX = 1007, "invalid index";
    T_INVALID_ITEM = 1008, "invalid item";
    T_INVALID_SESSION = 1009, "invalid performance session";
    T_INVALID_HANDLE = 1010, "invalid tool handle";
    T_INVALID_NAME = 1011, "no variable or category has that name";
    T_OUT_OF_HANDLES = 1012, "no more tool handles";
    T_OUT_OF_SESSIONS = 1013, "no more performance sessions";
    T_CVAR_SET_NOT_NOW = 1014, "the control variable cannot be set now";
    T_CVAR_SET_NEVER = 1015, "the control variable can never be set";
    T_PVAR_NO_WRITE = 1016, "the performance variable cannot be written";
    T_PVAR_NO_STARTSTOP = 1017, "the performance variable cannot be started or stopped";
    T_PVAR_NO_ATOMIC = 1018, "the performance variable cannot be read and reset at once";
    PROC_FAILED = 16380, "a process that the call needs has died";
    PROC_FAILED_PENDING = 16381, "a process that could have sent to a pending receive has died";
    REVOKED = 16382, "the communicator has been revoked";
}
