#include "html/instructions.h"

#include "report/annotation_code.h"
#include "util/json_text.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

/* Of machine code, which as text is about eight times as large. */
enum { MAX_CODE_BYTES = 16 << 10, MAX_TOTAL_BYTES = 32 << 10 };

static bool spells_text(uint64_t number)
{
    size_t length = 0;
    for (; number && (number & 0xff) < 0x80 && (isprint(number & 0xff) || isspace(number & 0xff));
         number >>= 8)
        length++;
    return length >= 2 && !number;
}

/* A C compiler puts the characters of a short string into the instruction that copies or compares
 * it. */
static void append_without_text(struct buffer *out, const char *instruction)
{
    const char *comma = strrchr(instruction, ',');
    const char *operand = comma ? comma + 1 + strspn(comma + 1, " #") : "";
    if (operand[0] == '0' && spells_text(strtoull(operand, NULL, 16)))
        buffer_printf(out, "%.*s…", (int)(operand - instruction), instruction);
    else
        buffer_append_text(out, instruction);
}

/* The page gives offsets and no addresses, so a jump within the code goes to an offset. */
static void name_target(struct instruction *instruction, const struct code *code)
{
    char *operand = strrchr(instruction->text, ' ');
    char *end = NULL;
    bool is_jump = instruction->text[0] == 'j' || text_starts_with(instruction->text, "b ") ||
                   text_starts_with(instruction->text, "b.");
    uint64_t target = operand ? strtoull(operand + 1 + (operand[1] == '#'), &end, 16) : 0;
    if (end && !*end && is_jump && target - code->address < code->size)
        snprintf(operand, sizeof instruction->text - (size_t)(operand - instruction->text),
                 " +0x%" PRIx64, target - code->address);
}

/* A line for each instruction: its offset, "c" for a call or else "-", and its text. */
static bool append_code(struct buffer *out, const struct profile *profile, uint32_t index,
                        enum source_detail detail)
{
    const struct code *code = &profile->codes.items[index];
    AUTO_FREE bool *starts = allocate(code->size, sizeof *starts);
    vector_each (frame, &profile->frames)
        if (frame->code == index && frame->offset < code->size)
            starts[frame->offset] = true;
    AUTO_VECTOR instruction_vector instructions = {0};
    AUTO_ERROR struct error *error = annotation_disassemble(profile, code, starts, &instructions);
    bool may_hold_text = profile->functions.items[code->function].kind != FUNCTION_LISP ||
                         *profile->functions.items[code->function].module;
    vector_each (instruction, &instructions) {
        name_target(instruction, code);
        buffer_printf(out, "%s%" PRIu32 " %c ", out->size ? "\n" : "", instruction->offset,
                      instruction->is_call ? 'c' : '-');
        if (may_hold_text && detail != SOURCE_FULL)
            append_without_text(out, instruction->text);
        else
            buffer_append_text(out, instruction->text);
    }
    return !error;
}

void instructions_write(const struct profile *profile, const uint32_t *functions, size_t count,
                        enum source_detail detail, FILE *out)
{
    size_t total = 0;
    bool can_disassemble = true;
    fputc('{', out);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t index = 0; can_disassemble && index < profile->codes.count; index++) {
            const struct code *code = &profile->codes.items[index];
            if (code->function != functions[i] || !code->bytes || !code->size ||
                code->size > MIN(MAX_CODE_BYTES, MAX_TOTAL_BYTES - total))
                continue;
            AUTO_BUFFER struct buffer text = {0};
            if (!(can_disassemble = append_code(&text, profile, index, detail)))
                break;
            fprintf(out, "%s\"%" PRIu32 "\":", total ? ",\n" : "", index);
            json_write_text(buffer_text(&text), out);
            total += code->size;
        }
    }
    fputc('}', out);
}
