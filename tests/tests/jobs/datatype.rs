//! Datatypes as a C program sees them, and the choice among their components.

use tessera_tests::{Job, test_plugins};

#[test]
fn messages_arrive_in_another_layout_with_each_component() {
    for components in ["generic", "simd,generic", "checksum"] {
        Job::new("datatype/messages").mca("datatype", components).run().succeeds().is_quiet();
    }
}

#[test]
fn types_are_decoded_and_bad_arguments_refused() {
    Job::new("datatype/decoding").ranks(1).run().succeeds().is_quiet();
}

#[test]
fn data_is_packed_natively_and_in_external32() {
    for components in ["simd,generic", "checksum"] {
        Job::new("datatype/packing")
            .ranks(1)
            .mca("datatype", components)
            .run()
            .succeeds()
            .is_quiet();
    }
}

#[test]
fn reductions_take_pairs_gaps_and_freed_types() {
    Job::new("datatype/reductions").run().succeeds().is_quiet();
}

#[test]
fn buffers_that_overlap_in_part_go_through_a_copy() {
    Job::new("datatype/overlaps").ranks(1).run().succeeds().is_quiet();
}

#[test]
fn each_type_goes_to_the_best_component_that_takes_it() {
    let job = || Job::new("datatype/packing").ranks(1).mca("datatype_base_verbose", 40);
    job()
        .run()
        .succeeds()
        .reports("simd takes")
        .reports("generic takes")
        .never_says("checksum takes");
    job().mca("datatype_generic_priority", 99).run().succeeds().never_says("simd takes");
}

#[test]
fn a_flipped_bit_is_an_error_only_with_checksums() {
    let plugins = test_plugins("tessera-btl-flip", &["mca_btl_flip"]);
    let job = |mode| {
        let job = Job::new("datatype/damage").ranks(3).arg(mode);
        job.mca("mca_base_component_path", plugins.path().display()).mca("btl", "self,flip")
    };
    job("unchecked").run().succeeds().is_quiet();
    job("checked").mca("datatype", "checksum").run().succeeds().is_quiet();
    let fatal = job("fatal").mca("datatype", "checksum").run();
    fatal.fails().reports("from rank 2").reports("to rank 1").reports("with tag 77 was damaged");
}
