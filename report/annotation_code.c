#include "report/annotation_code.h"

#include "util/search.h"
#include "util/text.h"

#include <inttypes.h>

enum { MAX_VERSIONS = 3, MAX_NAME_CHARACTERS = 60 };

#define NO_BYTES                                                                                   \
    "the profile does not hold this machine code; it keeps that of the hottest functions"

/* One piece of machine code, as it is turned into rows. */
struct listing {
    const struct profile *profile;
    const struct code *code; /* NULL if not known */
    const struct hits *hits;
    bool is_inlined; /* the code is that of another function */
    annotation_table table;
};

static uint32_t line_in_code(const struct code *code, uint32_t offset)
{
    size_t low = COUNT_LEADING(i, code->line_count, code->lines[i].offset <= offset);
    return low ? code->lines[low - 1].line : 0;
}

static void append_callee(struct buffer *out, const struct profile *profile, const struct hit *hit)
{
    buffer_append_text(out, hit->callee_is_inlined ? "  ; inlined " : "  ; ");
    text_append_shortened(out, profile->functions.items[hit->callee].name, MAX_NAME_CHARACTERS);
}

/* HIT is what belongs to the instruction TEXT at its `place`. */
static void add_row(struct listing *listing, const struct hit *hit, const char *text)
{
    uint32_t line = hit->line;
    if (!line && listing->code && !listing->is_inlined)
        line = line_in_code(listing->code, hit->place);
    struct buffer row = {0};
    buffer_printf(&row, "%5.0u  %+7" PRId64, line, (int64_t)hit->place);
    if (listing->code)
        buffer_printf(&row, "  %12" PRIx64, listing->code->address + hit->place);
    if (text)
        buffer_printf(&row, "  %s", text);
    if (hit->callee != NO_INDEX)
        append_callee(&row, listing->profile, hit);
    vector_push(&listing->table,
                (struct annotation_row){hit->self, hit->callees, buffer_take(&row)});
}

/* The time in a callee is recorded at the return address, and shown at the call before it. */
static struct hit hit_of_instruction(const struct hits *hits, const struct instruction *instruction,
                                     bool follows_call)
{
    const struct hit *here = hits_find(hits, instruction->offset);
    const struct hit *after = hits_find(hits, instruction->offset + instruction->size);
    struct hit hit = {.place = instruction->offset, .callee = NO_INDEX};
    if (here && !follows_call) {
        hit = *here;
    } else if (here && !amount_is_zero(here->self)) {
        hit.self = here->self;
        hit.line = here->line;
    }
    if (instruction->is_call && after && !amount_is_zero(after->callees)) {
        amount_add(&hit.callees, after->callees);
        hit.callee = after->callee;
        hit.callee_is_inlined = after->callee_is_inlined;
        if (!hit.line && amount_is_zero(after->self))
            hit.line = after->line;
    }
    return hit;
}

struct error *annotation_disassemble(const struct profile *profile, const struct code *code,
                                     bool *starts, instruction_vector *instructions)
{
    for (uint32_t i = 0; i < code->line_count; i++)
        if (code->lines[i].offset < code->size)
            starts[code->lines[i].offset] = true;
    const struct function *function = &profile->functions.items[code->function];
    struct machine_code text = {profile->machine, code->address, code->bytes, code->size,
                                function->kind != FUNCTION_FOREIGN && !function->module[0]};
    return disassemble(&text, starts, instructions);
}

static struct error *add_instructions(struct listing *listing)
{
    const struct code *code = listing->code;
    AUTO_FREE bool *starts = allocate(code->size, sizeof *starts);
    vector_each (hit, &listing->hits->list)
        if (hit->place < code->size)
            starts[hit->place] = true;
    AUTO_VECTOR instruction_vector instructions = {0};
    TRY(annotation_disassemble(listing->profile, code, starts, &instructions));
    bool follows_call = false;
    vector_each (instruction, &instructions) {
        struct hit hit = hit_of_instruction(listing->hits, instruction, follows_call);
        add_row(listing, &hit, instruction->text);
        follows_call = instruction->is_call;
    }
    vector_each (hit, &listing->hits->list) {
        bool is_shown = hit->place == code->size && follows_call && amount_is_zero(hit->self);
        if (hit->place >= code->size && !is_shown)
            add_row(listing, hit, "(past the code that was kept)");
    }
    return NULL;
}

static void write_title(const struct listing *listing, FILE *out)
{
    const struct code *code = listing->code;
    const struct function *host = &listing->profile->functions.items[code->function];
    annotation_write_remark(out, "Machine code%s%s: %s bytes at 0x%" PRIx64 "%s%s",
                            listing->is_inlined ? ", inlined into " : "",
                            listing->is_inlined ? host->name : "", text_grouped(code->size).text,
                            code->address, host->module[0] ? " in " : "", host->module);
}

static void write_listing(const struct annotation *annotation, const struct profile *profile,
                          const struct code_hits *version, const struct annotation_options *options,
                          FILE *out)
{
    struct listing listing = {.profile = profile, .hits = &version->hits};
    if (version->code != NO_INDEX) {
        listing.code = &profile->codes.items[version->code];
        listing.is_inlined = listing.code->function != annotation->function;
    }
    bool has_bytes = listing.code && listing.code->bytes && listing.code->size;
    AUTO_ERROR struct error *error = has_bytes ? add_instructions(&listing) : NULL;
    const char *heading = " line   offset       address  instruction";
    if (has_bytes && !error) {
        write_title(&listing, out);
    } else {
        annotation_write_remark(out, "No disassembly: %s.", error ? error->message : NO_BYTES);
        heading = listing.code ? " line   offset       address" : " line   offset";
        /* Where nothing tells offsets, as in folded stacks, they are all 0. */
        if (listing.code || vector_last(&version->hits.list)->place)
            vector_each (hit, &version->hits.list)
                add_row(&listing, hit, NULL);
    }
    if (listing.table.count)
        annotation_table_write(&listing.table, annotation->total, heading, "instructions", options,
                               out);
    annotation_table_deinit(&listing.table);
}

void annotation_write_code(const struct annotation *annotation, const struct profile *profile,
                           const struct annotation_options *options, FILE *out)
{
    size_t count = annotation->codes.count;
    size_t shown = options->shows_all ? count : MIN(count, (size_t)MAX_VERSIONS);
    for (size_t i = 0; i < shown; i++)
        write_listing(annotation, profile, &annotation->codes.items[i], options, out);
    if (shown < count)
        annotation_write_remark(out, "Further copies of the machine code, which --all shows: %zu.",
                                count - shown);
}
