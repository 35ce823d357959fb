/* On a host of several NUMA nodes, each bound rank's shared memory prefers its own node, and the pages that
 * a sender has touched first lie there. Rank 0 prints how many nodes the ranks are on. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>

#include "check.h"

int main(int argc, char **argv) {
    static char message[3000], line[1024], policy[32], pages[32];
    int rank, size, near_mappings = 0;
    unsigned node, nodes;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(getcpu(NULL, &node) == 0);
    int opposite = (rank + size / 2) % size;
    MPI_Sendrecv_replace(message, sizeof message, MPI_CHAR, opposite, 0, opposite, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    snprintf(policy, sizeof policy, " prefer:%u ", node);
    snprintf(pages, sizeof pages, " N%u=", node);
    FILE *maps = fopen("/proc/self/numa_maps", "r");
    while (fgets(line, sizeof line, maps)) {
        char *first_node = strstr(line, " N");
        if (!strstr(line, policy) || !first_node) continue;
        if (first_node != strstr(line, pages) || strstr(first_node + 1, " N")) FAIL("not on node %u: %s", node, line);
        near_mappings++;
    }
    /* The front of its inbox, and the other rank's fastbox. */
    CHECK(near_mappings >= 2);
    nodes = 1u << node;
    MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_UNSIGNED, MPI_BOR, MPI_COMM_WORLD);
    if (rank == 0) printf("%d nodes\n", __builtin_popcount(nodes));
    return MPI_Finalize();
}
