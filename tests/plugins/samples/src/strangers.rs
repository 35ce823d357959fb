//! Components as other SDKs would build them.
#![allow(unsafe_code)]

use tessera_sdk::component::{Component, Descriptor};
use tessera_sdk::{Framework, HostHandle, Label, Result, Version, coll};

macro_rules! stranger {
    ($name:ident, $version:expr, $module:ty, $open:expr) => {
        const _: () = {
            struct Stranger;

            impl Framework for Stranger {
                const NAME: &'static str = "coll";
                const VERSION: Version = $version;
                type Host = HostHandle;
                type Module = $module;
            }

            impl Component for Stranger {
                type Framework = Self;
                const LABEL: Label = Label::new(stringify!($name), "A stranger.", module_path!());
                const PRIORITY: i32 = 90;

                fn open(host: &'static HostHandle) -> Result<$module> {
                    $open(host)
                }
            }

            #[unsafe(export_name = concat!("mca_coll_", stringify!($name), "_component"))]
            static DESCRIPTOR: Descriptor = {
                let mut descriptor = Descriptor::of::<Stranger>();
                descriptor.fingerprint ^= 1;
                descriptor
            };
        };
    };
}

stranger!(compatible, coll::Framework::VERSION, coll::ComponentHandle, crate::loud::open);
stranger!(future, Version { major: 99, minor: 0 }, coll::ComponentHandle, crate::loud::open);
stranger!(misshapen, coll::Framework::VERSION, u64, |_| Ok(0));
