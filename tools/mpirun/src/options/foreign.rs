//! The options in Open MPI's, Hydra's and Intel's manuals that are not options of this launcher.

#[derive(Clone, Copy)]
pub enum Meaning {
    /// It is short for this option and value.
    Is(&'static str),
    /// Its value continues this option and value.
    Begins(&'static str),
    /// It asks for what happens anyway, and takes so many values.
    Needless(usize),
    /// With the reason, or what to do instead.
    Refused(&'static str),
}

use Meaning::{Begins, Is, Needless, Refused};

const OPTIONS: &[(&str, Meaning)] = &[
    ("bynode rr", Is("--map-by=node")),
    ("byslot bycore", Is("--map-by=slot")),
    ("bysocket", Is("--map-by=socket")),
    ("pernode", Is("--npernode=1")),
    ("ppr", Begins("--map-by=ppr:")),
    ("bind-to-core", Is("--bind-to=core")),
    ("bind-to-socket", Is("--bind-to=socket")),
    ("bind-to-none", Is("--bind-to=none")),
    ("display-allocation display-devel-allocation", Is("--display=allocation")),
    ("display-devel-map display-diffable-map print-rank-map", Is("--display=map")),
    ("v verbose", Is("--display=allocation,map")),
    ("timestamp-output prepend-timestamp", Is("--output=timestamp")),
    ("merge-stderr-to-stdout", Is("--output=merge")),
    ("disable-auto-cleanup", Is("--with-ft=ulfm")),
    ("info", Is("--version")),
    (
        "allow-run-as-root disable-hostname-propagation disable-recovery disable-x do-not-resolve
         genvall get-stack-traces hetero-nodes leave-session-attached no-app-prefix no-ready-msg
         noprefix novm ordered-output q quiet report-state-on-timeout show-progress silent-abort
         use-regexp",
        Needless(0),
    ),
    ("demux localhost personality tmpdir topolib", Needless(1)),
    ("gpmixmca pmixmca", Needless(2)),
    (
        "continuous enable-recovery max-restarts report-child-jobs-separately",
        Refused("no rank is restarted; with --with-ft ulfm the job goes on without one that dies"),
    ),
    ("print-all-exitcodes", Refused("the first failure is reported, with its status")),
    (
        "add-host add-hostfile dvm hnp keepalive max-vm-size nameserver ompi-server report-events
         report-uri set-sid singleton system-server terminate",
        Refused("there is no server that outlives a job"),
    ),
    (
        "d debug debug-daemons debug-daemons-file debug-devel debugger gdb gdb-args gtool gtoolfile
         output-proctable stop-in-app stop-in-init stop-on-exec tv xterm",
        Refused("start a debugger as the program, as in `mpirun -n 2 xterm -e gdb ./program`"),
    ),
    ("aps mps prot", Refused("use --profile, or `tessera_info --explain`")),
    ("xml xml-file", Refused("label the output with --output, or send it to files")),
    ("stream-buffering", Refused("output is buffered by lines")),
    (
        "hybrid-hosts preload-binary preload-files",
        Refused("the files must be on every host already"),
    ),
    ("s", Refused("files are not copied to other hosts, and --stdin names the rank that reads")),
    ("app-pmix-prefix launch-agent pmix-prefix", Refused("--prefix says where Tessera is")),
    ("set-cwd-to-session-dir", Refused("a job has no folder of its own; use --wdir")),
    ("cartofile cf cpu-bind display-topo", Refused("use --bind-to and --report-bindings")),
    ("membind", Refused("start the program with numactl")),
    ("hosts-group order-nodes rankmap", Refused("use --host, --hostfile or --rankfile")),
    ("gpu-support", Refused("buffers on a GPU need no option")),
    ("gpus-per-proc", Refused("let each rank choose its GPU, or set CUDA_VISIBLE_DEVICES")),
    ("pmi-port", Refused("ranks reach the launcher through PMI_FD")),
    ("pset", Refused("the process sets are mpi://WORLD and mpi://SELF")),
    ("index-argv-by-rank", Refused("a rank finds its number in OMPI_COMM_WORLD_RANK")),
    ("rtos runtime-options", Refused("use --timeout or --do-not-launch")),
    ("spawn-timeout", Refused("use --host-timeout")),
    ("arch file soft", Refused("use -n, --host or --configfile")),
];

/// `name` has no dashes in front.
pub fn meaning(name: &str) -> Option<Meaning> {
    let lists_name = |names: &str| names.split_whitespace().any(|known| known == name);
    OPTIONS.iter().find(|(names, _)| lists_name(names)).map(|&(_, meaning)| meaning)
}

#[cfg(test)]
mod tests {
    use super::super::tests::parse;
    use super::*;

    #[test]
    fn each_option_is_taken_or_refused_by_name() {
        for (names, meaning) in OPTIONS {
            for name in names.split_whitespace().filter(|&name| name != "info") {
                let values = match meaning {
                    Begins(_) => "2:node ".into(),
                    Needless(count) => "x ".repeat(*count),
                    _ => String::new(),
                };
                match (parse(&format!("-{name} {values}./a")), meaning) {
                    (Err(error), Refused(_)) => {
                        assert!(error.to_string().contains(&format!("-{name} is not supported")));
                    }
                    (Ok(_), Refused(_)) => panic!("-{name} is taken"),
                    (parsed, _) => assert_eq!(parsed.unwrap().programs[0].command, ["./a"]),
                }
            }
        }
    }
}
