/* A libfabric whose only provider is the real one's tcp;ofi_rxm on loopback, with the behaviours of
 * hardware providers that the variable QUIRKS lists. PROVIDER gives it another name.
 * Build it as a shared library, with REAL defined as the real one's path. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CARDS = 4, LOCK_LIMIT = 600 << 10, BROADCAST_LIMIT = 32 };

/* Keeps an object's table as `real_NAME`, and gives the object a copy to change. */
#define TABLES(type, name) static struct type real_##name, own_##name
#define TAKE_OVER(table, name) (own_##name = real_##name = *(table), (table) = &own_##name)
#define REAL_FUNCTION(name) ((__typeof__(name) *)dlsym(dlopen(REAL, RTLD_NOW | RTLD_DEEPBIND), #name))

TABLES(fi_ops_fabric, fabric);
TABLES(fi_ops_domain, domain);
TABLES(fi_ops_mr, regions);
TABLES(fi_ops_eq, events);
TABLES(fi_ops_cm, connections);
TABLES(fi_ops_msg, messages);
TABLES(fi_ops_tagged, tagged);
TABLES(fi_ops_rma, rma);
TABLES(fi_ops_collective, collectives);

static struct fi_info *plain;
static uint32_t asked_version;
static size_t locked_bytes;
static int local_registrations, refusals, descriptors;
static struct fid_mc *joined, **place_of_group;

static int has(const char *quirk) {
    const char *quirks = getenv("QUIRKS");
    return quirks && strstr(quirks, quirk);
}

static void forbid(int has_happened, const char *what) {
    if (!has_happened) return;
    fprintf(stderr, "quirks: %s\n", what);
    _Exit(99);
}

__attribute__((destructor)) static void report(void) {
    fprintf(stderr, "quirks: interface 1.%d, %d local registrations, %s refusals, %d descriptors\n",
            FI_MINOR(asked_version), local_registrations, refusals ? "some" : "no", descriptors);
}

static int is_read_only(const void *address) {
    char line[512], access[5] = "";
    void *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%p-%p %4s", &start, &end, access) == 3 && start <= address && address < end) break;
    fclose(maps);
    return access[1] != 'w';
}

/* verbs and efa pin all memory for writing, and no provider pins more than `ulimit -l` allows. */
static int cannot_pin(const void *address, size_t length) {
    int is_refused = (has("pins_for_writing") && length && is_read_only(address)) ||
                     (has("pins_little") && length > LOCK_LIMIT);
    refusals += is_refused;
    return is_refused;
}

/* LOCKABLE_KIB stands for `ulimit -l`, and nothing is ever given back. */
static int is_past_the_limit(size_t length) {
    const char *limit = getenv("LOCKABLE_KIB");
    if (limit && locked_bytes + length > (size_t)atoi(limit) << 10) return ++refusals;
    locked_bytes += length;
    return 0;
}

static int register_memory(struct fid *domain, const void *address, size_t length, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **region, void *context) {
    local_registrations += !(access & (FI_REMOTE_READ | FI_REMOTE_WRITE));
    if (cannot_pin(address, length)) return -FI_EFAULT;
    if (is_past_the_limit(length)) return -FI_ENOMEM;
    return real_regions.reg(domain, address, length, access, offset, key, flags, region, context);
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags) {
    forbid(has("needs_local") && !message->desc[0], "a message is not registered");
    /* The first address is the endpoint's own. */
    int is_cut_off = message->addr != 0 && getenv("PMI_RANK") && atoi(getenv("PMI_RANK")) >= 2;
    if (is_cut_off && has("never_connects")) return -FI_EAGAIN;
    if (is_cut_off && has("has_no_route")) return -FI_ENETUNREACH;
    return has("cannot_send") ? -FI_EHOSTUNREACH : real_messages.sendmsg(endpoint, message, flags);
}

static ssize_t send_tagged(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags) {
    forbid(has("short_tags") && message->tag >> 48, "a tag has more than 48 bits");
    if (cannot_pin(message->msg_iov->iov_base, message->msg_iov->iov_len)) return -FI_EFAULT;
    return real_tagged.sendmsg(endpoint, message, flags);
}

static ssize_t receive_tagged(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags) {
    forbid(cannot_pin(message->msg_iov->iov_base, message->msg_iov->iov_len), "a message would be lost");
    return real_tagged.recvmsg(endpoint, message, flags);
}

static ssize_t write_remote(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags) {
    if (cannot_pin(message->msg_iov->iov_base, message->msg_iov->iov_len)) return -FI_EFAULT;
    return real_rma.writemsg(endpoint, message, flags);
}

static ssize_t read_remote(struct fid_ep *endpoint, void *room, size_t length, void *descriptor, fi_addr_t peer,
                           uint64_t address, uint64_t key, void *context) {
    if (cannot_pin(room, length)) return -FI_ENOMEM;
    return real_rma.read(endpoint, room, length, descriptor, peer, address, key, context);
}

/* cxi stores the group only once it has formed. */
static int join(struct fid_ep *endpoint, const void *members, uint64_t flags, struct fid_mc **group, void *context) {
    if (!has("joins_late")) return real_connections.join(endpoint, members, flags, group, context);
    *(place_of_group = group) = NULL;
    return real_connections.join(endpoint, members, flags, &joined, context);
}

static ssize_t read_event(struct fid_eq *queue, uint32_t *event, void *entry, size_t length, uint64_t flags) {
    ssize_t result = real_events.read(queue, event, entry, length, flags);
    if (result < 0 || *event != FI_JOIN_COMPLETE) return result;
    if (has("joins_late")) *place_of_group = joined;
    return has("join_fails") && atoi(getenv("PMI_RANK")) == 1 ? -FI_EAVAIL : result;
}

static ssize_t read_error(struct fid_eq *queue, struct fi_eq_err_entry *entry, uint64_t flags) {
    *entry = (struct fi_eq_err_entry){.err = FI_ECONNREFUSED};
    return sizeof *entry;
}

static ssize_t broadcast(struct fid_ep *endpoint, void *data, size_t count, void *descriptor, fi_addr_t group,
                         fi_addr_t root, enum fi_datatype type, uint64_t flags, void *context) {
    forbid(has("short_broadcasts") && count > BROADCAST_LIMIT, "a broadcast is too long");
    return real_collectives.broadcast(endpoint, data, count, descriptor, group, root, type, flags, context);
}

static int query_collective(struct fid_domain *domain, enum fi_collective_op operation,
                            struct fi_collective_attr *limits, uint64_t flags) {
    int result = real_domain.query_collective(domain, operation, limits, flags);
    if (has("short_broadcasts") && operation == FI_BROADCAST) limits->datatype_attr.count = BROADCAST_LIMIT;
    return result;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint, void *context) {
    if (has("cannot_open")) return -FI_ENOMEM;
    int result = real_domain.endpoint(domain, (struct fi_info *)info->handle, endpoint, context);
    if (result) return result;
    TAKE_OVER((*endpoint)->msg, messages)->sendmsg = send_message;
    TAKE_OVER((*endpoint)->tagged, tagged)->sendmsg = send_tagged;
    own_tagged.recvmsg = receive_tagged;
    TAKE_OVER((*endpoint)->rma, rma)->writemsg = write_remote;
    own_rma.read = read_remote;
    TAKE_OVER((*endpoint)->cm, connections)->join = join;
    if ((*endpoint)->collective) TAKE_OVER((*endpoint)->collective, collectives)->broadcast = broadcast;
    return 0;
}

static int open_completions(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **queue, void *context) {
    forbid(has("own_queue_size") && wanted->size, "the queue's size is overruled");
    descriptors += wanted->wait_obj == FI_WAIT_FD;
    return real_domain.cq_open(domain, wanted, queue, context);
}

static int open_events(struct fid_fabric *fabric, struct fi_eq_attr *wanted, struct fid_eq **queue, void *context) {
    int result = real_fabric.eq_open(fabric, wanted, queue, context);
    if (result) return result;
    TAKE_OVER((*queue)->ops, events)->read = read_event;
    own_events.readerr = read_error;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    if (has("opens_nothing")) return 0;
    int result = real_fabric.domain(fabric, (struct fi_info *)info->handle, domain, context);
    if (result) return result;
    TAKE_OVER((*domain)->ops, domain)->endpoint = open_endpoint;
    own_domain.cq_open = open_completions;
    own_domain.query_collective = query_collective;
    TAKE_OVER((*domain)->mr, regions)->reg = register_memory;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context) {
    int result = REAL_FUNCTION(fi_fabric)(plain->fabric_attr, fabric, context);
    if (result) return result;
    TAKE_OVER((*fabric)->ops, fabric)->domain = open_domain;
    own_fabric.eq_open = open_events;
    return 0;
}

/* A changed copy of the plain description, which it keeps as its handle. */
static struct fi_info *disguise(int offered_modes) {
    struct fi_info *info = fi_dupinfo(plain);
    info->handle = (fid_t)plain;
    if (getenv("PROVIDER")) info->fabric_attr->prov_name = strdup(getenv("PROVIDER"));
    if (has("pins")) info->domain_attr->mr_mode |= FI_MR_ALLOCATED;
    if (has("keeps_local") || has("needs_local")) info->domain_attr->mr_mode |= offered_modes & FI_MR_LOCAL;
    if (has("short_tags")) info->ep_attr->mem_tag_format >>= 16;
    return info;
}

/* Card N is the device 0000:0N:00.0. The last is slower than the others. */
static struct fi_info *as_card(struct fi_info *info, int number) {
    static struct fi_bus_attr buses[CARDS];
    static struct fi_link_attr links[CARDS];
    static struct fid_nic cards[CARDS];
    buses[number] = (struct fi_bus_attr){FI_BUS_PCI, {.pci = {.bus_id = number}}};
    links[number].speed = number == CARDS - 1 ? 25 : 200;
    cards[number] = (struct fid_nic){.bus_attr = &buses[number], .link_attr = &links[number]};
    info->nic = &cards[number];
    forbid(asprintf(&info->domain_attr->name, "card%d", number) < 0, "no memory");
    return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **found) {
    int modes = hints->domain_attr->mr_mode;
    asked_version = version;
    if (has("needs_local") && !(modes & FI_MR_LOCAL)) return -FI_ENODATA;
    struct fi_info *each;
    int result = REAL_FUNCTION(fi_getinfo)(version, node, service, flags, hints, &each);
    if (result) return result;
    while (each && (strcmp(each->fabric_attr->prov_name, "tcp;ofi_rxm") || strcmp(each->domain_attr->name, "lo")))
        each = each->next;
    if (!each) return -FI_ENODATA;
    plain = fi_dupinfo(each);
    *found = disguise(modes);
    for (int card = 0; has("cards") && card < CARDS; card++) {
        *found = as_card(disguise(modes), card);
        found = &(*found)->next;
    }
    return 0;
}

uint32_t fi_version(void) { return REAL_FUNCTION(fi_version)(); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL_FUNCTION(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL_FUNCTION(fi_freeinfo)(info); }
const char *fi_strerror(int number) { return REAL_FUNCTION(fi_strerror)(number); }
