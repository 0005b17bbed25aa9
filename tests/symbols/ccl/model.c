#include "tests/symbols/ccl/model.h"

enum { FIRST_AREA = CCL_STATIC_SPACE + 0x100, AREA_BYTES = 0x100, UNBOUND = 0x12 };

uint64_t *ccl_model_word(struct ccl_model *model, uint64_t address)
{
    size_t offset = ccl_flat_offset(address);
    if (offset >= sizeof model->words)
        abort();
    return &model->words[offset / CCL_WORD];
}

static uint64_t take_words(struct ccl_model *model, size_t count)
{
    uint64_t start = model->next;
    model->next += (count + 1) / 2 * CCL_ALIGNMENT;
    return start;
}

lisp_object ccl_model_cons(struct ccl_model *model, lisp_object car, lisp_object cdr)
{
    uint64_t start = take_words(model, 2);
    memcpy(ccl_model_word(model, start), (lisp_object[]){cdr, car}, 2 * CCL_WORD);
    return start + TAG_CONS;
}

lisp_object ccl_model_list(struct ccl_model *model, const lisp_object *items, size_t count)
{
    return count ? ccl_model_cons(model, *items, ccl_model_list(model, items + 1, count - 1))
                 : CCL_NIL;
}

lisp_object ccl_model_object(struct ccl_model *model, enum ccl_subtag subtag,
                             const lisp_object *elements, size_t count)
{
    uint64_t start = take_words(model, 1 + count);
    *ccl_model_word(model, start) = count << 8 | subtag;
    memcpy(ccl_model_word(model, start) + 1, elements, count * CCL_WORD);
    return start + (subtag == SUBTAG_SYMBOL     ? TAG_SYMBOL
                    : subtag == SUBTAG_FUNCTION ? TAG_FUNCTION
                                                : TAG_MISC);
}

lisp_object ccl_model_string(struct ccl_model *model, const char *ascii)
{
    size_t length = strlen(ascii);
    uint64_t start = take_words(model, 1 + (length + 1) / 2);
    uint64_t *words = ccl_model_word(model, start);
    words[0] = length << 8 | SUBTAG_STRING;
    for (size_t i = 0; i < length; i++)
        words[1 + i / 2] = (i % 2 ? words[1 + i / 2] : 0) | (uint64_t)ascii[i] << i % 2 * 32;
    return start + TAG_MISC;
}

lisp_object ccl_model_symbol(struct ccl_model *model, lisp_object package, const char *name,
                             lisp_object value)
{
    lisp_object text = ccl_model_string(model, name);
    return ccl_model_object(model, SUBTAG_SYMBOL,
                            OBJECTS(text, value ?: UNBOUND, 0, package, 0, CCL_NIL, 0));
}

lisp_object ccl_model_package(struct ccl_model *model, const char *name)
{
    lisp_object names = ccl_model_cons(model, ccl_model_string(model, name), CCL_NIL);
    lisp_object package =
        ccl_model_object(model, SUBTAG_PACKAGE, OBJECTS(CCL_NIL, CCL_NIL, CCL_NIL, CCL_NIL, names));
    uint64_t *all = ccl_model_word(model, SYMBOL_ALL_PACKAGES - TAG_SYMBOL) + 1 + SYMBOL_VALUE;
    *all = ccl_model_cons(model, package, *all);
    return package;
}

void ccl_model_intern(struct ccl_model *model, lisp_object symbol, unsigned table)
{
    lisp_object package = ccl_model_word(model, symbol - TAG_SYMBOL)[1 + SYMBOL_PACKAGE];
    lisp_object cells = ccl_model_object(model, SUBTAG_VECTOR, OBJECTS(0, symbol, UNBOUND));
    ccl_model_word(model, package - TAG_MISC)[1 + table] = ccl_model_cons(model, cells, CCL_NIL);
}

lisp_object ccl_model_function(struct ccl_model *model, const lisp_object *elements, size_t count)
{
    lisp_object all[16] = {MODEL_CODE_WORDS, [MODEL_CODE_WORDS - 1] = MARKER_END_OF_CODE};
    memcpy(all + MODEL_CODE_WORDS, elements, count * sizeof *elements);
    return ccl_model_object(model, SUBTAG_FUNCTION, all, MODEL_CODE_WORDS + count);
}

static uint64_t add_area(struct ccl_model *model, unsigned index, unsigned kind, uint64_t low)
{
    uint64_t area = FIRST_AREA + index * AREA_BYTES;
    *ccl_model_word(model, area + AREA_NEXT) =
        kind == AREA_READ_ONLY ? FIRST_AREA : area + AREA_BYTES;
    *ccl_model_word(model, area + AREA_KIND) = FIXNUM(kind);
    *ccl_model_word(model, area + AREA_LOW) = low;
    *ccl_model_word(model, area + AREA_ACTIVE) = MODEL_DYNAMIC;
    *ccl_model_word(model, area + AREA_YOUNGER) = area - AREA_BYTES;
    return area;
}

void ccl_model_init(struct ccl_model *model)
{
    *model = (struct ccl_model){.next = CCL_HEAP_BASE};
    model->memory = (struct ccl_memory){(uint8_t *)model->words, sizeof model->words};
    *ccl_model_word(model, GLOBAL_ALL_AREAS) = add_area(model, 0, 0, 0);
    for (unsigned i = 0; i < CCL_GENERATIONS; i++)
        model->generations[i] = add_area(model, 1 + i, AREA_DYNAMIC, MODEL_DYNAMIC);
    model->read_only = add_area(model, 1 + CCL_GENERATIONS, AREA_READ_ONLY, CCL_HEAP_BASE);
    *ccl_model_word(model, GLOBAL_TENURED_AREA) = model->generations[CCL_GENERATIONS - 1];
    uint64_t block = model->read_only + AREA_BYTES;
    *ccl_model_word(model, GLOBAL_INITIAL_TCR) = *ccl_model_word(model, block + TCR_NEXT) = block;
    *ccl_model_word(model, block + TCR_THREAD_ID) = 1;
    uint64_t *packages = ccl_model_word(model, SYMBOL_ALL_PACKAGES - TAG_SYMBOL);
    packages[0] = 7 << 8 | SUBTAG_SYMBOL;
    packages[1 + SYMBOL_VALUE] = CCL_NIL;
    model->package = ccl_model_package(model, "APP");
}
