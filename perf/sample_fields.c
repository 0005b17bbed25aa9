#include "perf/sample_fields.h"

/* Newer than some of the kernel headers that we build with. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD, /* from, to, flags */
    DEFAULT_MAX_STACK = 127,
    MAX_STACK_OF_WAIT = 32,
};

/* In a callchain: the user's addresses are deferred, and their cookie follows. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

static inline struct sample_part read_items(struct cursor *body, uint64_t count, size_t item_size)
{
    const void *items = cursor_array(body, count, item_size);
    return (struct sample_part){items, items ? count * item_size : 0};
}

static void skip_words(struct cursor *body, uint64_t flags)
{
    for (; flags; flags &= flags - 1)
        cursor_bytes(body, WORD);
}

static void read_values(uint64_t format, struct cursor *body, struct sample_fields *fields)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    skip_words(body, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    fields->value_size = WORD * (1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST)));
    struct sample_part values = read_items(body, count, fields->value_size);
    if (format & PERF_FORMAT_GROUP && format & PERF_FORMAT_ID)
        fields->values = values;
}

static void read_branches(uint64_t kind, struct cursor *body, struct sample_fields *fields)
{
    uint64_t count = cursor_u64(body);
    skip_words(body, kind & BRANCH_HARDWARE_INDEX);
    fields->branches = read_items(body, count, BRANCH_SIZE);
    if (kind & BRANCH_COUNTERS)
        cursor_array(body, count, WORD);
}

static void read_registers(uint64_t mask, struct cursor *body, struct sample_fields *fields)
{
    uint64_t abi = cursor_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    struct sample_part registers = read_items(body, __builtin_popcountll(mask), WORD);
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        fields->registers = registers;
}

static void read_stack(struct cursor *body, struct sample_fields *fields)
{
    struct cursor room = cursor_section(body, cursor_u64(body));
    fields->stack_room = room.left;
    if (room.left)
        fields->stack = read_items(&room, cursor_u64(body), 1);
    body->failed |= room.failed;
}

/* Field by field, this is several times as fast as zeroing the structure. */
static void clear_parts(struct sample_fields *fields)
{
    static const struct sample_part none;
    fields->values = fields->callchain = fields->raw = fields->branches = none;
    fields->registers = fields->stack = none;
    fields->stack_room = 0;
}

/* Nothing after the user stack bears on a profile, so those fields, new ones too, are not read. */
bool sample_fields_read(const struct perf_event_attr *attr, const struct cursor *body,
                        struct sample_fields *fields)
{
    struct cursor rest = cursor_over(body->at, body->left, body->swapped);
    uint64_t type = attr->sample_type;
    fields->swapped = rest.swapped;
    skip_words(&rest, type & PERF_SAMPLE_IDENTIFIER);
    fields->address = type & PERF_SAMPLE_IP ? cursor_u64(&rest) : 0;
    fields->pid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&rest) : -1;
    fields->tid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&rest) : -1;
    fields->time = type & PERF_SAMPLE_TIME ? cursor_u64(&rest) : 0;
    skip_words(&rest, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    fields->cpu = type & PERF_SAMPLE_CPU ? cursor_u32(&rest) : 0;
    if (type & PERF_SAMPLE_CPU)
        cursor_u32(&rest);
    if (type & PERF_SAMPLE_PERIOD)
        fields->period = cursor_u64(&rest);
    else
        fields->period = attr->freq || !attr->sample_period ? 1 : attr->sample_period;
    clear_parts(fields);
    if (type & PERF_SAMPLE_READ)
        read_values(attr->read_format, &rest, fields);
    if (type & PERF_SAMPLE_CALLCHAIN)
        fields->callchain = read_items(&rest, cursor_u64(&rest), WORD);
    if (type & PERF_SAMPLE_RAW)
        fields->raw = read_items(&rest, cursor_u32(&rest), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(attr->branch_sample_type, &rest, fields);
    if (type & PERF_SAMPLE_REGS_USER)
        read_registers(attr->sample_regs_user, &rest, fields);
    if (type & PERF_SAMPLE_STACK_USER)
        read_stack(&rest, fields);
    return !rest.failed;
}

bool sample_fields_read_wait(struct sample_fields *fields, struct perf_event_attr *attr)
{
    attr->sample_max_stack = MAX_STACK_OF_WAIT;
    if (!(attr->sample_type & PERF_SAMPLE_RAW))
        return true;
    /* The sample itself is of whichever thread made way for the one that woke. */
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_IP;
    struct cursor raw = sample_fields_open(fields, fields->raw);
    clear_parts(fields);
    fields->address = 0;
    fields->pid = (int32_t)cursor_u32(&raw);
    fields->tid = (int32_t)cursor_u32(&raw);
    fields->period = cursor_u64(&raw);
    fields->callchain = read_items(&raw, cursor_u64(&raw), WORD);
    return !raw.failed;
}

/* Returns whether the program counter is among them. */
static bool convert_registers(struct cursor values, uint64_t mask, enum machine machine,
                              struct registers *registers)
{
    const struct processor *processor = processor_of(machine);
    bool has_counter = false;
    registers->known = 0;
    for (; mask; mask &= mask - 1) {
        uint64_t value = cursor_u64(&values);
        int number = processor->register_number(__builtin_ctzll(mask));
        if (number == REGISTER_PC) {
            registers->pc = value;
            has_counter = true;
        } else if (number != REGISTER_UNUSED) {
            registers_set(registers, number, value);
        }
    }
    return has_counter;
}

static struct stack_window convert_stack(struct cursor stack, uint64_t start, uint64_t *words)
{
    if (!stack.swapped)
        return (struct stack_window){start, stack.at, stack.left};
    size_t count = stack.left / WORD;
    for (size_t i = 0; i < count; i++)
        words[i] = cursor_u64(&stack);
    return (struct stack_window){start, (const uint8_t *)words, count * WORD};
}

/* A callchain while it is built. One slot before `addresses` is free, for the sampled address. */
struct chain {
    uint64_t *addresses;
    size_t count;
};

/* Markers in a callchain say whose the following addresses are. Returns how many addresses it has.
 */
static size_t split_callchain(struct cursor words, struct chain *current, struct chain *kernel,
                              struct chain *user, uint64_t *cookie)
{
    size_t depth = 0;
    for (bool is_ours = true; words.left;) {
        uint64_t word = 0, *to = current->addresses + current->count;
        size_t count = 0;
        while (words.left && (word = cursor_u64(&words)) < (uint64_t)PERF_CONTEXT_MAX)
            to[count++] = word;
        depth += count;
        if (is_ours)
            current->count += count;
        if (word == CONTEXT_USER_DEFERRED)
            *cookie = cursor_u64(&words);
        is_ours = word == (uint64_t)PERF_CONTEXT_KERNEL || word == (uint64_t)PERF_CONTEXT_USER;
        current = word == (uint64_t)PERF_CONTEXT_KERNEL ? kernel : user;
    }
    return depth;
}

/* A precise event's callchain starts where the interrupt came, a little after the sampled address.
 */
static void start_chain_at(struct chain *chain, uint64_t address, bool is_precise)
{
    if (!chain->count || (chain->addresses[0] != address && !is_precise)) {
        chain->addresses--;
        chain->count++;
    }
    chain->addresses[0] = address;
}

/* The processor's own call stack (LBR) lists the calls that have not returned, youngest first. */
static void take_callers_from_branches(struct cursor branches, struct chain *user)
{
    user->count = MIN(user->count, 1);
    while (branches.left) {
        struct cursor branch = cursor_section(&branches, BRANCH_SIZE);
        uint64_t from = cursor_u64(&branch), to = cursor_u64(&branch);
        if (!user->count)
            user->addresses[user->count++] = to;
        user->addresses[user->count++] = from;
    }
}

static void convert_callchain(const struct sample_fields *fields,
                              const struct perf_event_attr *attr, bool is_in_kernel,
                              struct sample_storage *storage, struct sample *sample)
{
    struct chain kernel = {storage->kernel + 1}, user = {storage->user + 1};
    struct chain *sampled = is_in_kernel ? &kernel : &user;
    size_t depth = split_callchain(sample_fields_open(fields, fields->callchain), sampled, &kernel,
                                   &user, &sample->cookie);
    sample->callchain_is_full =
        depth == (attr->sample_max_stack ? attr->sample_max_stack : DEFAULT_MAX_STACK);
    if (attr->sample_type & PERF_SAMPLE_IP || !sampled->count)
        start_chain_at(sampled, fields->address, attr->precise_ip);
    if (!is_in_kernel)
        kernel.count = 0;
    if (!user.count && sample->registers)
        user.addresses[user.count++] = sample->registers->pc;
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && fields->branches.size) {
        take_callers_from_branches(sample_fields_open(fields, fields->branches), &user);
        sample->callchain_is_branches = true;
        sample->callchain_is_full = false;
    }
    sample->kernel = (struct callchain){kernel.addresses, kernel.count};
    sample->user = (struct callchain){user.addresses, user.count};
}

void sample_fields_interpret(const struct sample_fields *fields, const struct perf_event_attr *attr,
                             uint16_t misc, enum machine machine, struct sample_storage *storage,
                             struct sample *sample)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    *sample = (struct sample){.period = fields->period, .cpu = fields->cpu};
    sample->is_in_guest = mode > PERF_RECORD_MISC_USER;
    struct registers *registers = &storage->registers;
    if (fields->registers.size && machine != MACHINE_OTHER &&
        convert_registers(sample_fields_open(fields, fields->registers), attr->sample_regs_user,
                          machine, registers)) {
        sample->registers = registers;
        unsigned pointer = processor_of(machine)->stack_pointer;
        if (registers_have(registers, pointer) && attr->sample_type & PERF_SAMPLE_STACK_USER)
            sample->stack = convert_stack(sample_fields_open(fields, fields->stack),
                                          registers->values[pointer], storage->stack);
    }
    convert_callchain(fields, attr, mode == PERF_RECORD_MISC_KERNEL, storage, sample);
}
