//! Components of other versions: one built against the frozen 1.0, and one against a 1.2 that has
//! grown in each way that a minor version may.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Run, repository};

use super::author::{Crate, Plugin, edit};

/// The example in C, built with the frozen header. It shows the host the frozen layout.
fn frozen_component() -> Plugin {
    let (frozen, folder) = (repository().join("tests/frozen/1.0"), TempDir::new().unwrap());
    let layout = fs::read_to_string(frozen.join("layout.txt")).unwrap();
    let prelude = format!(
        "#define TESSERA_LAYOUT layout
        #include <tessera/component.h>
        static tessera_slice_u8 layout(void) {{ return (tessera_slice_u8)TESSERA_TEXT({layout:?}); }}"
    );
    fs::write(folder.path().join("prelude.h"), prelude).unwrap();
    let mut compiler = Command::new("cc");
    compiler.arg("-I").arg(frozen).arg("-include").arg(folder.path().join("prelude.h"));
    Plugin::in_c(compiler)
}

fn grow_to_next_version(sdk: &Path) {
    let change = |file: &str, old: &str, new: &str| edit(&sdk.join("src").join(file), old, new);
    let forecast = r#"
        /// A later service.
        #[since(2)]
        fn forecast(&self, days: u32) -> String {
            format!("no forecast for {} ranks and {days} days", self.job_size())
        }
    }

    impl HostHandle {"#;
    change("host.rs", "}\n\nimpl HostHandle {", forecast);
    let last = "-> Option<Task<'a>> {\n        None\n    }";
    let cost = "/// A later method.\n #[since(2)] fn cost(&self, _kind: Kind) -> u64 { 0 }";
    change("coll/mod.rs", last, &format!("{last}\n{cost}"));
    change("coll/mod.rs", "minor: 1", "minor: 2");
    let deadline = "pub deadline: u64,\n /// The rest.\n pub spare: crate::Spare<0>";
    change("coll/call.rs", "pub spare: crate::Spare<1>", deadline);
    change("coll/call.rs", "ALLTOALL = 16,", "ALLTOALL = 16,\n /// A later kind.\n SHUFFLE = 17,");
    change("coll/constructors.rs", "is_ordered: false,", "is_ordered: false, deadline: 0,");
}

fn later_component() -> Plugin {
    let source = Crate::new("coll", "later");
    let installed = Installation::shared().prefix().join("share/tessera/sdk");
    let copy = TempDir::new().unwrap();
    let sdk = copy.path().join("sdk");
    Command::new("cp").arg("-r").arg(&installed).arg(&sdk).run().succeeds();
    grow_to_next_version(&sdk);
    edit(&source.path("Cargo.toml"), installed.to_str().unwrap(), sdk.to_str().unwrap());
    fs::copy(repository().join("tests/programs/mca/later.rs"), source.path("src/lib.rs")).unwrap();
    source.build()
}

#[test]
fn a_frozen_component_and_a_later_one_work_together() {
    let (frozen, later) = (frozen_component(), later_component());
    fs::copy(&frozen.file, later.folder.path().join("mca_coll_star.so")).unwrap();
    fs::copy(&later.file, later.folder.path().join("mca_coll_lower.so")).unwrap();

    // The broadcast goes from the host to later, through star, to lower and then to basic.
    let outcome = later.job().mca("coll", "later,star,lower,basic").mca("coll_star_limit", 0).run();
    outcome.succeeds().is_quiet().prints("3 ranks agree");
    outcome.prints("no forecast for 3 ranks and 2 days").prints("its own cost is 9");
    outcome.prints("later sees the deadline 0").prints("lower sees the deadline 5");

    let mut info = Installation::shared().command("tessera_info");
    info.args(["--parsable", "--mca", "mca_base_component_path"]).arg(later.folder.path());
    info.run()
        .succeeds()
        .prints("mca:coll:later:version:api:1.2")
        .prints("mca:coll:star:version:api:1.0");
}
