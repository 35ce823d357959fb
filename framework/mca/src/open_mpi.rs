//! What job scripts written for Open MPI set, and what it means here.

/// Parameters that other software reads, or that have nothing to control here. Each entry also
/// covers the names that continue it after an underscore.
const WITHOUT_MEANING: &str = "
    ess errmgr grpcomm hwloc iof mpirun oob odls orte plm pmix prte ras rmaps routed schizo
    cpu_type initial_wdir num_procs num_restarts ompi universe_size app_num
    accelerator allocator bml common fbtl fcoll fs memory mpool mtl op opal part patcher rcache
    sharedfp shmem smsc spml sshmem topo vprotocol
    btl_openib btl_portals4 btl_smcuda btl_uct btl_ugni btl_usnic
    coll_acoll coll_adapt coll_cuda coll_hcoll coll_inter coll_libnbc coll_self coll_sync coll_ucc
    coll_xhc io_ompio io_romio314 io_romio321 io_romio341 osc_ucx pml_monitoring pml_ucx
    btl_base_warn_component_unused btl_sm_backing_directory btl_sm_single_copy_mechanism
    btl_tcp_port_min_v4 btl_tcp_port_range_v4 coll_tuned_use_dynamic_rules mca_base_env_list
    mpi_cuda_support mpi_leave_pinned mpi_oversubscribe mpi_param_check mpi_preconnect_all
    mpi_warn_on_fork";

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

/// Whether a name that nothing here declares is nevertheless no mistake.
pub(crate) fn is_tolerated(name: &str) -> bool {
    let continues =
        |known| name.strip_prefix(known).filter(|rest| rest.is_empty() || rest.starts_with('_'));
    WITHOUT_MEANING.split_whitespace().any(|known| continues(known).is_some())
        || is_algorithm_option(name)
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
    fn parameters_get_their_present_names() {
        assert_eq!(parameter_name("mtl_ofi_provider_exclude"), "pml_cm_provider_exclude");
        assert_eq!(parameter_name("coll_tuned_dynamic_rules_filename"), "coll_tuned_rules_file");
        assert_eq!(parameter_name("mtl_ofi_av"), "mtl_ofi_av");
    }
}
