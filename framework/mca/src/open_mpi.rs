//! What job scripts written for Open MPI set, and what it means here.

use crate::value::parse_flag;

// In these lists each entry also covers the names that continue it after an underscore.

/// The launcher's parameters. It honours them, or warns of them.
const FOR_LAUNCHER: &str = "
    display errmgr ess filem grpcomm hwloc iof map_by mapby mca_base_env_list mpirun odls oob orte
    plm pls prte rank_by rankby ras regx rmaps rml routed rtc rtos runtime_options schizo state";

/// Parameters that other software reads, or that have nothing to control here.
const WITHOUT_MEANING: &str = "
    PREFIXES cpu_type initial_wdir num_procs num_restarts ompi pmix universe_size app_num
    accelerator allocator bml common fbtl fcoll fs memory mpool mtl op opal part patcher rcache
    sharedfp shmem smsc spml sshmem topo vprotocol
    btl_openib btl_portals4 btl_smcuda btl_uct btl_ugni btl_usnic
    coll_acoll coll_adapt coll_cuda coll_hcoll coll_inter coll_libnbc coll_self coll_sync coll_ucc
    coll_xhc io_ompio io_romio314 io_romio321 io_romio341 osc_ucx pml_monitoring pml_ucx
    btl_base_warn_component_unused btl_sm_backing_directory btl_sm_single_copy_mechanism
    btl_tcp_port_min_v4 btl_tcp_port_range_v4 coll_tuned_use_dynamic_rules
    mpi_cuda_support mpi_leave_pinned mpi_oversubscribe mpi_param_check mpi_preconnect_all
    mpi_warn_on_fork";

/// Those of them that ask for what a job then does not get, with what it gets.
const NOT_HONOURED: [(&str, &str); 6] = [
    ("btl_tcp_port_min_v4 btl_tcp_port_range_v4", "ranks listen on ports that the kernel picks"),
    ("mtl", "fast networks are reached through libfabric, which is mtl=ofi"),
    ("opal_set_max_sys_limits", "set limits with ulimit"),
    ("coll_sync_barrier_before coll_sync_barrier_after", "collectives get no added barriers"),
    ("pml_monitoring_enable", "mpirun --profile counts messages"),
    ("vprotocol", "messages are not logged"),
];

/// The starts of parameters' names: theirs, ours.
const RENAMED: [(&str, &str); 3] = [
    ("btl_vader_", "btl_sm_"),
    ("mtl_ofi_provider_", "pml_cm_provider_"),
    ("coll_tuned_dynamic_rules_filename", "coll_tuned_rules_file"),
];

/// Open MPI has these for each `coll_tuned_<operation>`. `coll/tuned` declares those that one of
/// its algorithms can use.
const ALGORITHM_OPTIONS: &[&str] = &["segmentsize", "tree_fanout", "chain_fanout", "max_requests"];
const OPERATIONS: &str = "allgather allgatherv allreduce alltoall bcast gather reduce
    reduce_scatter reduce_scatter_block scatter";

/// Open MPI's components whose work one of ours does: framework, theirs, ours.
const STAND_INS: &[(&str, &str, &str)] = &[
    ("coll", "inter", "basic"),
    ("coll", "libnbc", "basic"),
    ("coll", "self", "basic"),
    ("io", "ompio", "posix"),
    ("io", "romio314", "posix"),
    ("io", "romio321", "posix"),
    ("io", "romio341", "posix"),
];

pub fn is_for_launcher(name: &str) -> bool {
    covers(FOR_LAUNCHER, name)
}

/// Whether a name that nothing here declares is nevertheless no mistake.
pub(crate) fn is_tolerated(name: &str) -> bool {
    is_for_launcher(name) || covers(WITHOUT_MEANING, name) || is_algorithm_option(name)
}

/// What happens instead, if a tolerated setting asks for something that will not happen.
pub(crate) fn shortfall(name: &str, value: &str) -> Option<&'static str> {
    let lists_name = |names: &str| names.split(' ').any(|known| known == name);
    let (_, instead) = NOT_HONOURED.iter().find(|(names, _)| lists_name(names))?;
    let asks_nothing = parse_flag(value) == Some(false)
        || value.starts_with('^')
        || value.split(',').any(|choice| ["", "ofi"].contains(&choice));
    (!asks_nothing).then_some(instead)
}

fn covers(list: &str, name: &str) -> bool {
    let continues = |rest: &str| rest.is_empty() || rest.starts_with('_');
    list.split_whitespace().any(|known| name.strip_prefix(known).is_some_and(continues))
}

fn is_algorithm_option(name: &str) -> bool {
    let parts = name.strip_prefix("coll_tuned_").and_then(|rest| rest.split_once("_algorithm_"));
    parts.is_some_and(|(operation, option)| {
        OPERATIONS.split_whitespace().any(|known| known == operation)
            && ALGORITHM_OPTIONS.contains(&option)
    })
}

/// The present name of a parameter.
pub(crate) fn parameter_name(name: &str) -> String {
    let renamed = |(theirs, ours)| Some(format!("{ours}{}", name.strip_prefix(theirs)?));
    RENAMED.into_iter().find_map(renamed).unwrap_or_else(|| name.into())
}

/// The present name of a component.
pub(crate) fn component_name<'a>(framework: &str, name: &'a str) -> &'a str {
    if (framework, name) == ("btl", "vader") { "sm" } else { name }
}

/// Whether `name` is a component that does nothing, and so asks for none.
pub(crate) fn is_null(framework: &str, name: &str) -> bool {
    (framework, name) == ("accelerator", "null")
}

/// The component to use when `name` is asked for. Excluding `name` does not exclude it.
pub(crate) fn stand_in<'a>(framework: &str, name: &'a str) -> &'a str {
    STAND_INS
        .iter()
        .find(|entry| (entry.0, entry.1) == (framework, name))
        .map_or(name, |entry| entry.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_setting_that_asks_for_something_falls_short() {
        for (name, value) in [("mtl", "psm2"), ("btl_tcp_port_min_v4", "5000")] {
            assert!(shortfall(name, value).is_some(), "{name}");
        }
        for (name, value) in [("mtl", "ofi"), ("mtl", "^psm"), ("vprotocol", "false")] {
            assert_eq!(shortfall(name, value), None, "{name}={value}");
        }
    }

    #[test]
    fn parameters_get_their_present_names() {
        assert_eq!(parameter_name("mtl_ofi_provider_exclude"), "pml_cm_provider_exclude");
        assert_eq!(parameter_name("coll_tuned_dynamic_rules_filename"), "coll_tuned_rules_file");
        assert_eq!(parameter_name("mtl_ofi_av"), "mtl_ofi_av");
    }
}
