//! libfabric's real verbs provider, on the software RoCE card of an emulated kernel.

use tessera_tests::{Carrier, Installation, Run, guest, repository, tool};

#[test]
fn messages_and_windows_work_on_verbs() {
    let (Some(_), Some(_)) = (Carrier::OFI.job("launch/ring"), tool("rdma")) else { return };
    let Some(mut guest) = guest("verbs") else { return };
    let script = r#"
        for way in 'btl self,ofi' 'pml cm'; do
            run="$0 -n 2 --mca $way --mca osc ^sm --mca coll ^sm"
            $run --mca btl_base_verbose 1 --mca pml_base_verbose 1 $1
            $run $2 counted
            $run $3 1 2
            echo passed with $way
        done
        $0 -n 2 --mca btl self,ofi --mca osc rdma --mca mpi_wait_sleep_us 0 --timeout 300 $5 10
        unasked="$0 --launcher fork -H one,two --mca btl ^sm --mca pml_base_verbose 1 $4"
        $unasked 2>&1 | sed 's/^/working: /'
        FI_UNIVERSE_SIZE=4096 $unasked 2>&1 | sed 's/^/broken: /'"#;
    let installation = Installation::shared();
    let source = repository().join("tests/programs/fabric/registration.c");
    guest.args(["bash", "-ec", script]).arg(installation.prefix().join("bin/mpirun"));
    guest.arg(installation.program("fabric/read_only_buffers"));
    guest.arg(installation.compile(&source, "fabric/counted_registration", &["-rdynamic"]));
    guest.args(["transport/stress", "launch/ring"].map(|name| installation.program(name)));
    guest.arg(installation.program("fabric/crossed_accumulates"));
    let outcome = guest.run_within(900);
    outcome.succeeds().prints("provider verbs;ofi_rxm on rxe0");
    outcome.prints("passed with btl").prints("passed with pml");
    let count = |way: &str, text: &str| {
        outcome.stdout.lines().filter(|line| line.starts_with(way) && line.contains(text)).count()
    };
    let choices = [count("working", "btl ofi reaches"), count("broken", "btl tcp reaches")];
    let warnings = [count("working", "warning"), count("broken", "go over TCP")];
    assert_eq!((choices, warnings), ([2, 2], [0, 1]), "{outcome}");
}
