#include "tests/symbols/sbcl/model.h"

#include "symbols/sbcl/constants.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/threads.h"

enum { BOXED_BYTES = 48, TRAILER_BYTES = 4, ELSEWHERE = 60, LISP_PACKAGE = 1, PAGE_OF_CODE = 7 };
enum { SYMBOL_WORDS = 6, SYMBOL_FUNCTION_WORD = 3, THREAD_ID_WORD = 21 };

const struct model_style model_styles[STYLE_COUNT] = {
    [STYLE_LINKED] = {"linked", 0, 5, 46, 1, 10, 5, 9, 2, .is_linked = true},
    [STYLE_PACKED] = {"packed", 0, 5, 1, 1, 10, 6, 9, 3, .has_blocks = true},
    [STYLE_EARLY] = {"early", 3, 4, 40, 1, 8, 5, 9, 2, .is_linked = true, .is_early = true},
    [STYLE_MOVED] = {"moved", 7, 4, 42, 2, 11, 8, 12, 4},
    [STYLE_SHAKEN] = {"shaken", 0, 5, 1, 1, 10, 6, 9, 3, .is_shaken = true},
};

/* Passes a row of values as an array and its length. */
#define ROW(type, ...) (const type[]){__VA_ARGS__}, COUNT_OF(((const type[]){__VA_ARGS__}))
#define WORDS(...) ROW(uint64_t, __VA_ARGS__)
typedef const char *slot_name;

uint64_t *model_word(struct sbcl_model *model, uint64_t address)
{
    return (uint64_t *)(model->bytes + (address - FLAT_START));
}

uint64_t *model_variable(struct sbcl_model *model, enum sbcl_variable variable)
{
    return model_word(model, flat_variable(variable));
}

uint8_t model_widetag(const struct sbcl_model *model, enum widetag widetag)
{
    return (sbcl_widetags[widetag].usual / 4 - 2 + model->style->tag_rotation) % 62 * 4 + 9;
}

uint64_t model_reserve(struct sbcl_model *model, size_t size)
{
    uint64_t address = model->next_object;
    model->next_object += (size + OBJECT_ALIGNMENT - 1) / OBJECT_ALIGNMENT * OBJECT_ALIGNMENT;
    if (model->next_object > model->dynamic_space)
        abort();
    return address;
}

static uint64_t make_object(struct sbcl_model *model, uint64_t header, const uint64_t *words,
                            size_t count)
{
    uint64_t address = model_reserve(model, (1 + count) * WORD_BYTES);
    *model_word(model, address) = header;
    memcpy(model_word(model, address + WORD_BYTES), words, count * WORD_BYTES);
    return address;
}

lisp_object model_cons(struct sbcl_model *model, lisp_object car, lisp_object cdr)
{
    return make_object(model, car, WORDS(cdr)) | LOWTAG_LIST;
}

static lisp_object make_vector(struct sbcl_model *model, enum widetag widetag, size_t width,
                               const void *items, size_t count)
{
    uint64_t address = make_object(model, model_widetag(model, widetag), WORDS(2 * count));
    memcpy(model_word(model, model_reserve(model, count * width)), items, count * width);
    return address | LOWTAG_OTHER;
}

static lisp_object make_string(struct sbcl_model *model, const char *text)
{
    lisp_object string = make_vector(model, WIDETAG_BASE_STRING, 1, text, strlen(text) + 1);
    model_word(model, object_address(string))[VECTOR_LENGTH_WORD] -= 2;
    return string;
}

static void fill_symbol(struct sbcl_model *model, uint64_t address, const char *name, uint64_t home)
{
    const struct model_style *style = model->style;
    *model_word(model, address) = model_widetag(model, WIDETAG_SYMBOL);
    model_word(model, address)[style->symbol_name_word] = make_string(model, name);
    memcpy(model->bytes + (address - FLAT_START) + style->package_offset, &home,
           style->is_early ? WORD_BYTES : sizeof(uint16_t));
}

static lisp_object make_symbol(struct sbcl_model *model, const char *name, lisp_object value)
{
    uint64_t address = model_reserve(model, SYMBOL_WORDS * WORD_BYTES);
    fill_symbol(model, address, name, model->home);
    model_word(model, address)[SYMBOL_VALUE_WORD] = value;
    return address | LOWTAG_OTHER;
}

static lisp_object fill_instance(struct sbcl_model *model, uint64_t address, lisp_object layout,
                                 const uint64_t *slots, size_t count)
{
    unsigned first = model->style->first_slot_word;
    uint64_t *words = model_word(model, address);
    words[1] = layout;
    words[0] = (first == 1 ? layout << 32 : 0) | PSEUDO_STATIC_GENERATION << 24 |
               (first - 1 + count) << model->style->instance_length_shift |
               model_widetag(model, WIDETAG_INSTANCE);
    memcpy(words + first, slots, count * WORD_BYTES);
    return address | LOWTAG_INSTANCE;
}

static lisp_object make_instance(struct sbcl_model *model, lisp_object layout,
                                 const uint64_t *slots, size_t count)
{
    uint64_t address = model_reserve(model, (model->style->first_slot_word + count) * WORD_BYTES);
    return fill_instance(model, address, layout, slots, count);
}

static lisp_object make_layout(struct sbcl_model *model, const char *name, const slot_name *slots,
                               size_t count)
{
    uint64_t description[14] = {make_symbol(model, name, 0)};
    lisp_object list = model->nil;
    while (count-- > 0) {
        lisp_object symbol = make_symbol(model, slots[count], 0);
        list = model_cons(model, make_instance(model, 0, &symbol, 1), list);
    }
    description[model->style->slots_slot] = list;
    uint64_t layout[10] = {0};
    layout[model->style->description_slot] =
        make_instance(model, 0, description, COUNT_OF(description));
    return make_instance(model, 0, layout, COUNT_OF(layout));
}

lisp_object model_symbol(struct sbcl_model *model, const char *name, lisp_object value)
{
    return make_symbol(model, name, value);
}

lisp_object model_table(struct sbcl_model *model, lisp_object pairs, uint64_t flags)
{
    lisp_object layout = make_layout(model, "HASH-TABLE", ROW(slot_name, "PAIRS", "FLAGS"));
    return make_instance(model, layout, WORDS(pairs, flags));
}

/* One function, from top-level form 0, with no variables and one location: subform 3. */
static lisp_object make_fun_map(struct sbcl_model *model, lisp_object name)
{
    if (!model->style->is_linked && !model->style->has_blocks)
        return make_vector(model, WIDETAG_UNSIGNED_8, 1,
                           ROW(uint8_t, 0, 0x4a, 3, 4, 20, 3, 0, 8, 0, ELSEWHERE));
    if (!model->style->is_linked)
        return make_vector(model, WIDETAG_UNSIGNED_8, 1,
                           ROW(uint8_t, 0, 0x4a, 5, 0, 1, 4, 20, 3, 0, 8, 0, ELSEWHERE));
    lisp_object blocks = make_vector(model, WIDETAG_UNSIGNED_8, 1, ROW(uint8_t, 4, 20, 3));
    uint64_t offsets = 8 | ELSEWHERE << 8 | 3 << 16;
    return make_instance(model, model->fun_layout,
                         WORDS(name, model->nil, blocks, 0, 2 * offsets, model->nil));
}

void model_define(struct sbcl_model *model, uint64_t address, lisp_object name)
{
    lisp_object map = make_fun_map(model, name);
    uint64_t *code = model_word(model, address);
    uint64_t *counter = model_word(model, object_address(model->serial_symbol)) + SYMBOL_VALUE_WORD;
    memset(code, 0, MODEL_CODE_BYTES);
    code[0] = (uint64_t)(MODEL_CODE_BYTES / WORD_BYTES) << 32 | model_widetag(model, WIDETAG_CODE);
    code[CODE_BOXED_SIZE_WORD] = BOXED_BYTES;
    code[model->style->debug_info_word] =
        make_instance(model, model->info_layout,
                      WORDS(name, model->source, map, model->nil, 2 * (1 | 0x03f5 << 8)));
    code[BOXED_BYTES / WORD_BYTES] = *counter / 2 << (model->style->is_early ? 14 : 32);
    code[MODEL_CODE_BYTES / WORD_BYTES - 1] = (uint64_t)TRAILER_BYTES << 48;
    *counter += 2;
}

void model_erase(struct sbcl_model *model, uint64_t address)
{
    *model_word(model, address) =
        (uint64_t)(MODEL_CODE_BYTES / WORD_BYTES) << 32 | model_widetag(model, WIDETAG_FILLER);
}

void model_use_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned type,
                    uint64_t bytes)
{
    uint64_t use = model->style->is_early ? bytes : bytes / WORD_BYTES * 2;
    *model_word(model, MODEL_PAGE_TABLE + page * WORD_BYTES) =
        bytes ? (uint64_t)generation << 56 | (uint64_t)type << 48 | use << 32 : 0;
}

void model_set_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned count)
{
    model_use_page(model, page, generation, PAGE_OF_CODE, count * MODEL_CODE_BYTES);
}

static lisp_object make_text_tree(struct sbcl_model *model)
{
    lisp_object layout =
        make_layout(model, "BINARY-NODE", ROW(slot_name, "KEY", "%LEFT", "%RIGHT"));
    lisp_object tree = model->nil;
    for (uint64_t slot = 0; slot < MODEL_TEXT_SLOTS; slot++) {
        uint64_t address = MODEL_TEXT + slot * MODEL_CODE_BYTES;
        model_erase(model, address);
        tree = make_instance(model, layout, WORDS(address, tree, model->nil));
    }
    return tree;
}

static lisp_object make_thread_tree(struct sbcl_model *model)
{
    const struct model_style *style = model->style;
    bool has_id = style->has_blocks || style->is_shaken;
    lisp_object thread_layout =
        make_layout(model, "THREAD",
                    ROW(slot_name, style->is_linked ? "NAME" : "%NAME", has_id ? "OS-TID" : "OTHER",
                        "PRIMITIVE-THREAD", "OS-THREAD"));
    uint64_t native = model_reserve(model, PTHREAD_ID_OFFSET + WORD_BYTES);
    *model_word(model, native) = native;
    model_word(model, native)[style->is_early ? PTHREAD_ID_OFFSET / WORD_BYTES : THREAD_ID_WORD] =
        MODEL_THREAD_ID;
    lisp_object name = make_string(model, "model thread");
    lisp_object thread =
        make_instance(model, thread_layout, WORDS(name, 2 * MODEL_THREAD_ID, native, native));
    lisp_object node_layout =
        make_layout(model, "AVLNODE", ROW(slot_name, "LEFT", "RIGHT", "DATA"));
    return make_instance(model, node_layout, WORDS(model->nil, model->nil, thread));
}

static lisp_object make_version_function(struct sbcl_model *model)
{
    lisp_object symbol = make_symbol(model, "LISP-IMPLEMENTATION-VERSION", 0);
    model_define(model, MODEL_CORE_TEXT, symbol);
    *model_word(model, MODEL_CORE_TEXT) |= PSEUDO_STATIC_GENERATION << 24;
    uint64_t function = MODEL_CORE_TEXT + MODEL_BODY;
    *model_word(model, function) = model_widetag(model, WIDETAG_SIMPLE_FUN);
    model_word(model, object_address(symbol))[SYMBOL_FUNCTION_WORD] = function | LOWTAG_FUNCTION;
    return symbol;
}

static lisp_object make_table(struct sbcl_model *model, const uint64_t *symbols, size_t count)
{
    lisp_object layout =
        make_layout(model, "TABLE", ROW(slot_name, model->style->is_linked ? "CELLS" : "%CELLS"));
    lisp_object cells = make_vector(model, WIDETAG_SIMPLE_VECTOR, WORD_BYTES, symbols, count);
    return make_instance(model, layout, &cells, 1);
}

/* Every package exports all the symbols, but for KEYWORD, which has one of its own. */
static void make_packages(struct sbcl_model *model, const uint64_t *symbols, size_t count)
{
    static const char *const names[] = {NULL,        "COMMON-LISP", "SB-VM",  "SB-C",
                                        "SB-THREAD", "SB-KERNEL",   "SB-EXT", "KEYWORD"};
    enum { KEYWORDS = COUNT_OF(names) - 1 };
    lisp_object layout = make_layout(
        model, "PACKAGE",
        ROW(slot_name, "%NAME", "%USED-BY-LIST", "INTERNAL-SYMBOLS", "EXTERNAL-SYMBOLS"));
    lisp_object keyword = make_symbol(model, "KEY", 0);
    fill_symbol(model, object_address(keyword), "KEY", KEYWORDS);
    lisp_object table = make_table(model, symbols, count), users = model->nil;
    uint64_t packages[COUNT_OF(names)] = {model->nil};
    for (size_t i = KEYWORDS; i >= LISP_PACKAGE; i--) {
        lisp_object name = make_string(model, names[i]);
        lisp_object own = i == KEYWORDS ? make_table(model, &keyword, 1) : table;
        bool has_place = i == LISP_PACKAGE && model->style->is_early;
        uint64_t address =
            has_place ? object_address(model->home) : model_reserve(model, 6 * WORD_BYTES);
        packages[i] = fill_instance(model, address, layout, WORDS(name, users, own, own));
        users = model_cons(model, packages[i], users);
    }
    *model_variable(model, VARIABLE_PACKAGES) =
        make_vector(model, WIDETAG_SIMPLE_VECTOR, WORD_BYTES, packages, COUNT_OF(packages));
}

static void make_constants(struct sbcl_model *model, object_vector *symbols)
{
    const struct model_style *style = model->style;
    for (enum widetag widetag = WIDETAG_OTHER + 1; widetag < WIDETAG_COUNT; widetag++)
        vector_push(symbols, make_symbol(model, sbcl_widetags[widetag].name,
                                         2 * model_widetag(model, widetag)));
    vector_push(symbols, make_symbol(model, "CODE-DEBUG-INFO-SLOT", 2 * style->debug_info_word));
    vector_push(symbols,
                make_symbol(model, "N-FIXNUM-TAG-BITS", 2 * (style->fixnum_tag_bits ?: 1)));
    vector_push(symbols, make_symbol(model, "THREAD-TLS-SIZE-SLOT", 2 * MODEL_STORAGE_SIZE_WORD));
    if (!style->is_early)
        vector_push(symbols, make_symbol(model, "THREAD-OS-KERNEL-TID-SLOT", 2 * THREAD_ID_WORD));
}

static void describe_debug_information(struct sbcl_model *model)
{
    model->info_layout = make_layout(model, "COMPILED-DEBUG-INFO",
                                     ROW(slot_name, "NAME", "SOURCE", "FUN-MAP", "CONTEXTS",
                                         model->style->is_early ? "TLF-NUM+OFFSET" : "REST"));
    model->fun_layout =
        make_layout(model, "COMPILED-DEBUG-FUN",
                    ROW(slot_name, "NAME", "VARS", "BLOCKS",
                        model->style->is_early ? "OTHER" : "TLF-NUMBER", "ENCODED-LOCS", "NEXT"));
    lisp_object layout = make_layout(model, "DEBUG-SOURCE",
                                     ROW(slot_name, "NAMESTRING", "CREATED",
                                         model->style->is_early ? "OTHER" : "START-POSITIONS"));
    lisp_object file = make_string(model, "/model\\[1].lisp");
    lisp_object positions = make_vector(model, WIDETAG_UNSIGNED_16, 2, ROW(uint16_t, 500));
    model->source = make_instance(model, layout, WORDS(file, model->nil, positions));
}

static void make_nil(struct sbcl_model *model)
{
    uint64_t symbol = model_reserve(model, (2 + SYMBOL_WORDS) * WORD_BYTES) + WORD_BYTES;
    model->nil = (symbol + WORD_BYTES) | LOWTAG_LIST;
    *model_variable(model, VARIABLE_STATIC_END) = model->next_object;
    model->home = model->style->is_early ? model_reserve(model, 6 * WORD_BYTES) | LOWTAG_INSTANCE
                                         : LISP_PACKAGE;
    fill_symbol(model, symbol, "NIL", model->home);
    model_word(model, symbol)[1] = model_word(model, symbol)[2] = model->nil;
}

static void make_objects(struct sbcl_model *model)
{
    make_nil(model);
    describe_debug_information(model);
    AUTO_VECTOR object_vector symbols = {0};
    vector_push(&symbols, model->serial_symbol = make_symbol(model, "*CODE-SERIALNO*", 2));
    vector_push(&symbols,
                model->freed_symbol = make_symbol(model, "*N-BYTES-FREED-OR-PURIFIED*", 0));
    vector_push(&symbols, make_symbol(model, "*GC-RUN-TIME*", 0));
    lisp_object offsets = make_vector(model, WIDETAG_UNSIGNED_32, 4, ROW(uint32_t, 0));
    vector_push(&symbols, make_symbol(model, "*IMMOBILE-CODEBLOB-VECTOR*", offsets));
    vector_push(&symbols, make_symbol(model, "*IMMOBILE-CODEBLOB-TREE*", make_text_tree(model)));
    vector_push(&symbols, make_symbol(model, "*ALL-THREADS*", make_thread_tree(model)));
    vector_push(&symbols, make_version_function(model));
    if (!model->style->is_shaken)
        make_constants(model, &symbols);
    make_packages(model, symbols.items, symbols.count);
    /* The first object of the text space's one page is at its start. */
    *model_variable(model, VARIABLE_TEXT_PAGES) =
        make_object(model, 4096 / OBJECT_ALIGNMENT << 8, WORDS(0));
}

void model_init(struct sbcl_model *model, const struct model_style *style, size_t object_bytes)
{
    uint64_t text_end = MODEL_TEXT + MODEL_TEXT_SLOTS * MODEL_CODE_BYTES;
    size_t size = text_end + object_bytes + MODEL_PAGES * MODEL_PAGE_BYTES - FLAT_START;
    *model = (struct sbcl_model){
        .bytes = allocate(size, 1),
        .style = style,
        .next_object = text_end,
        .dynamic_space = text_end + object_bytes,
    };
    model->memory = (struct flat_memory){model->bytes, size};
    *model_variable(model, VARIABLE_DYNAMIC_START) = model->dynamic_space;
    *model_variable(model, VARIABLE_DYNAMIC_SIZE) = (MODEL_PAGES + 1) * MODEL_PAGE_BYTES;
    *model_variable(model, VARIABLE_PAGE_TABLE) = MODEL_PAGE_TABLE;
    *model_variable(model, VARIABLE_PAGES_USED) = MODEL_PAGES + 1;
    *model_variable(model, VARIABLE_TEXT_START) = MODEL_CORE_TEXT;
    *model_variable(model, VARIABLE_TEXT_SIZE) = text_end - MODEL_CORE_TEXT;
    *model_variable(model, VARIABLE_CORE_TEXT_END) = MODEL_TEXT;
    *model_variable(model, VARIABLE_TEXT_END) = text_end;
    *model_variable(model, VARIABLE_THREADS) = 1;
    uint64_t early_lacks = 1 << VARIABLE_PACKAGES | 1 << VARIABLE_COLLECTION_COUNT |
                           1 << VARIABLE_IS_SAVING | 1 << VARIABLE_CORE_TEXT_END;
    *model_word(model, FLAT_MISSING) = 1 << VARIABLE_OBJECT_STARTS | 1 << VARIABLE_LINES |
                                       (style->is_early ? early_lacks : 1 << VARIABLE_TEXT_PAGES);
    model_use_page(model, MODEL_PAGES, PSEUDO_STATIC_GENERATION, 1, MODEL_PAGE_BYTES);
    *model_word(model, MODEL_CORE_BYTES) = MODEL_PAGE_BYTES;
    make_objects(model);
}

void model_deinit(struct sbcl_model *model)
{
    free(model->bytes);
}
