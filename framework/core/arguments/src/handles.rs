//! A type for each kind of handle. Predefined handles have their values in the standard ABI.

use std::fmt::{self, Debug};
use std::hash::Hash;

use tessera_sdk::ErrorClass;

use crate::constants;

/// The bits of a handle that names nothing, for a value that is no handle of ours.
pub const INVALID_HANDLE: u32 = 0x3ff;

/// A handle of one kind.
pub trait Id: Copy + Eq + Hash + Debug + 'static {
    const NULL: Self;
    const KIND: Kind;

    fn new(bits: u32) -> Self;

    fn bits(self) -> u32;

    #[inline]
    fn is_null(self) -> bool {
        self == Self::NULL
    }
}

macro_rules! handles {
    ($($kind:ident, $id:ident, $noun:literal, $class:ident, $null:expr;)*) => {
        /// The kinds of object that handles name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            /// What messages call an object of this kind.
            pub const fn noun(self) -> &'static str {
                match self {
                    $(Self::$kind => $noun,)*
                }
            }

            /// The class of the error for a bad handle of this kind.
            pub const fn error_class(self) -> ErrorClass {
                match self {
                    $(Self::$kind => ErrorClass::$class,)*
                }
            }

            /// The bits of this kind's null handle.
            pub const fn null(self) -> u32 {
                match self {
                    $(Self::$kind => $id::NULL.0,)*
                }
            }
        }

        $(
            #[doc = concat!("The handle of one ", $noun, ".")]
            #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
            #[repr(transparent)]
            pub struct $id(pub u32);

            impl Id for $id {
                const NULL: Self = $null;
                const KIND: Kind = Kind::$kind;

                #[inline]
                fn new(bits: u32) -> Self {
                    Self(bits)
                }

                #[inline]
                fn bits(self) -> u32 {
                    self.0
                }
            }

            impl Debug for $id {
                fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                    write!(formatter, "{}({:#x})", stringify!($id), self.0)
                }
            }
        )*
    };
}

handles! {
    Comm, CommId, "communicator", COMM, constants::COMM_NULL;
    Group, GroupId, "group", GROUP, constants::GROUP_NULL;
    Datatype, DatatypeId, "datatype", TYPE, constants::DATATYPE_NULL;
    Op, OpId, "operation", OP, constants::OP_NULL;
    Request, RequestId, "request", REQUEST, constants::REQUEST_NULL;
    Message, MessageId, "message", REQUEST, constants::MESSAGE_NULL;
    Info, InfoId, "info object", INFO, constants::INFO_NULL;
    Errhandler, ErrhandlerId, "error handler", ERRHANDLER, constants::ERRHANDLER_NULL;
    Win, WinId, "window", WIN, constants::WIN_NULL;
    File, FileId, "file", FILE, constants::FILE_NULL;
    Session, SessionId, "session", SESSION, constants::SESSION_NULL;
    Enum, EnumId, "enumeration", T_INVALID_HANDLE, constants::T_ENUM_NULL;
    CvarHandle, CvarHandleId, "control variable", T_INVALID_HANDLE, constants::T_CVAR_HANDLE_NULL;
    PvarHandle, PvarHandleId, "performance variable", T_INVALID_HANDLE, constants::T_PVAR_HANDLE_NULL;
    PvarSession, PvarSessionId, "performance session", T_INVALID_SESSION, constants::T_PVAR_SESSION_NULL;
    EventRegistration, EventRegistrationId, "event registration", T_INVALID_HANDLE, EventRegistrationId(0);
    EventInstance, EventInstanceId, "event instance", T_INVALID_HANDLE, EventInstanceId(0);
}
