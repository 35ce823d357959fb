"""The scenarios of the benchmarks, the MPI installations that they compare, and the settings of each."""

import os
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(os.environ.get("MPI_PEERS", Path.home() / ".cache/mpi-peers"))
CROWD = 4 * len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Scenario:
    source: str
    group: str
    ranks: int = 2
    setting: str = "on_node"  # The field of Contender that applies.


def groups_of(source: str, names: str) -> dict[str, Scenario]:
    return {name: Scenario(source, name) for name in names.split()}


# The scenarios that share a geometric mean.
SUITES = {
    "classic": groups_of("bench.c", "p2p multiple types coll rma")
    | {"crowded": Scenario("bench.c", "crowded", CROWD, "crowded")},
    "progress": groups_of("patterns.c", "overlap reuse"),
    "patterns": groups_of("patterns.c", "idioms irregular epochs objects files")
    | {"throng": Scenario("patterns.c", "throng", CROWD, "crowded")},
    "census": groups_of("census.c", "inquiries modes short_collectives long_collectives windows accesses lifetimes"),
    "system": {
        "hybrid": Scenario("bench.c", "hybrid", 1),
        "io": Scenario("bench.c", "io"),
        "tcp": Scenario("bench.c", "network", setting="tcp"),
        "start2": Scenario("bench.c", "start"),
        "start32": Scenario("bench.c", "start", 32, "crowded"),
    },
}
SCENARIOS = {name: scenario for suite in SUITES.values() for name, scenario in suite.items()}


@dataclass(frozen=True)
class Contender:
    name: str
    prefix: Path
    always: str
    on_node: str  # Settings for ranks that have a core each, on one host.
    crowded: str | None = None  # None: this tuning sits the scenario out.
    tcp: str | None = None

    def environment(self, setting: str = "on_node") -> dict[str, str] | None:
        extra = getattr(self, setting)
        if extra is None:
            return None
        settings = dict(word.split("=", 1) for word in f"{self.always} {extra}".split())
        return {**os.environ, "PATH": f"{self.prefix}/bin:{os.environ['PATH']}", **settings}


def peers() -> list[Contender]:
    ompi = (
        "OMPI_CC=gcc OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        "PRTE_MCA_rmaps_default_mapping_policy=core:oversubscribe"
    )
    ob1 = "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm OMPI_MCA_osc=^ucx"
    ucx = (
        "OMPI_MCA_pml=ucx OMPI_MCA_btl=self,sm OMPI_MCA_opal_common_ucx_tls=any "
        "OMPI_MCA_opal_common_ucx_devices=any UCX_TLS=self,sm"
    )
    mpich = f"MPICH_CC=gcc HYDRA_BINDING=core HYDRA_IFACE=lo LD_LIBRARY_PATH={PEERS}/mpich/lib"
    mpich_tcp = "MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp UCX_NET_DEVICES=lo"
    intel = (
        f"I_MPI_ROOT={PEERS}/intel I_MPI_CC=gcc I_MPI_HYDRA_IFACE=lo "
        f"LD_LIBRARY_PATH={PEERS}/intel/lib:{PEERS}/mpich/lib"
    )
    return [
        Contender(
            "openmpi/ob1",
            PEERS / "openmpi",
            ompi,
            ob1,
            f"{ob1} OMPI_MCA_mpi_yield_when_idle=1",
            "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo",
        ),
        Contender("openmpi/ucx", PEERS / "openmpi", ompi, ucx),
        # MPICH does not finish the crowded rows within the time limit, yielding or not.
        Contender("mpich/ucx", PEERS / "mpich", mpich, "UCX_TLS=self,sm", None, mpich_tcp),
        Contender("mpich/ofi", PEERS / "mpich", mpich, "MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo"),
        Contender(
            "intel",
            PEERS / "intel",
            intel,
            "I_MPI_FABRICS=shm",
            "I_MPI_FABRICS=shm I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1",
            "I_MPI_FABRICS=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
    ]


def ours(prefix: Path) -> Contender:
    return Contender("ours", prefix.resolve(), "", "", "", "OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo")
