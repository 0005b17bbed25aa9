#include "tests/symbols/sbcl/model.h"

#include "symbols/sbcl/objects.h"

enum { BOXED_BYTES = 48, TRAILER_BYTES = 4, ELSEWHERE = 60, LISP_PACKAGE = 1, PAGE_OF_CODE = 7 };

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

static uint64_t reserve(struct sbcl_model *model, size_t size)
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
    uint64_t address = reserve(model, (1 + count) * WORD_BYTES);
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
    uint64_t address = make_object(model, widetag, WORDS(2 * count));
    memcpy(model_word(model, reserve(model, count * width)), items, count * width);
    return address | LOWTAG_OTHER;
}

static lisp_object make_string(struct sbcl_model *model, const char *text)
{
    return make_vector(model, WIDETAG_BASE_STRING, 1, text, strlen(text));
}

static lisp_object make_symbol(struct sbcl_model *model, const char *name, lisp_object value)
{
    lisp_object string = make_string(model, name);
    uint64_t address = make_object(model, WIDETAG_SYMBOL, WORDS(0, value, 0, 0, string));
    model->bytes[address - FLAT_START + model->version->package_id_byte] = LISP_PACKAGE;
    return address | LOWTAG_OTHER;
}

static lisp_object make_instance(struct sbcl_model *model, lisp_object layout,
                                 const uint64_t *slots, size_t count)
{
    uint64_t header = layout << 32 | PSEUDO_STATIC_GENERATION << 24 | count << 10;
    return make_object(model, header | WIDETAG_INSTANCE, slots, count) | LOWTAG_INSTANCE;
}

static lisp_object make_layout(struct sbcl_model *model, const char *name, const slot_name *slots,
                               size_t count)
{
    uint64_t description[DESCRIPTION_SLOTS_SLOT + 1] = {make_symbol(model, name, 0)};
    lisp_object list = model->nil;
    while (count-- > 0) {
        lisp_object symbol = make_symbol(model, slots[count], 0);
        list = model_cons(model, make_instance(model, 0, &symbol, 1), list);
    }
    description[DESCRIPTION_SLOTS_SLOT] = list;
    uint64_t layout[8] = {0};
    layout[model->version->layout_description] =
        make_instance(model, 0, description, COUNT_OF(description));
    return make_instance(model, 0, layout, COUNT_OF(layout));
}

/* One function, from top-level form 0, with no variables and one location: subform 3. */
static lisp_object make_fun_map(struct sbcl_model *model, lisp_object name)
{
    if (model->version->fun_map == FUN_MAP_PACKED && !model->version->has_block_headers)
        return make_vector(model, WIDETAG_UNSIGNED_8, 1,
                           ROW(uint8_t, 0, 0x4a, 3, 4, 20, 3, 0, 8, 0, ELSEWHERE));
    if (model->version->fun_map == FUN_MAP_PACKED)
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
    code[0] = (uint64_t)(MODEL_CODE_BYTES / WORD_BYTES) << 32 | WIDETAG_CODE;
    code[CODE_BOXED_SIZE_WORD] = BOXED_BYTES;
    code[model->version->debug_info_word] =
        make_instance(model, model->info_layout, WORDS(name, model->source, map, model->nil));
    code[BOXED_BYTES / WORD_BYTES] = *counter / 2 << 32;
    code[MODEL_CODE_BYTES / WORD_BYTES - 1] = (uint64_t)TRAILER_BYTES << 48;
    *counter += 2;
}

void model_erase(struct sbcl_model *model, uint64_t address)
{
    *model_word(model, address) = (uint64_t)(MODEL_CODE_BYTES / WORD_BYTES) << 32 | WIDETAG_FILLER;
}

void model_set_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned count)
{
    uint64_t words = count * MODEL_CODE_BYTES / WORD_BYTES;
    *model_word(model, MODEL_PAGE_TABLE + page * WORD_BYTES) =
        count ? (uint64_t)generation << 56 | (uint64_t)PAGE_OF_CODE << 48 | words << 33 : 0;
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
    const struct sbcl_version *version = model->version;
    lisp_object thread_layout = make_layout(
        model, "THREAD", ROW(slot_name, version->thread_name, "OS-TID", "PRIMITIVE-THREAD"));
    uint64_t native = make_object(model, MODEL_THREAD_ID, WORDS(0));
    lisp_object name = make_string(model, "model thread");
    lisp_object thread = make_instance(
        model, thread_layout,
        WORDS(name, 2 * MODEL_THREAD_ID, native - version->thread_id_word * WORD_BYTES));
    lisp_object node_layout =
        make_layout(model, "AVLNODE", ROW(slot_name, "LEFT", "RIGHT", "DATA"));
    return make_instance(model, node_layout, WORDS(model->nil, model->nil, thread));
}

static lisp_object make_version_function(struct sbcl_model *model)
{
    lisp_object symbol = make_symbol(model, "LISP-IMPLEMENTATION-VERSION", WIDETAG_UNBOUND);
    model_define(model, MODEL_CORE_TEXT, symbol);
    model_word(model, MODEL_CORE_TEXT)[CODE_CONSTANTS_WORD] = make_string(model, "0.0.1");
    uint64_t function = MODEL_CORE_TEXT + MODEL_BODY;
    *model_word(model, function) = WIDETAG_SIMPLE_FUN;
    model_word(model, object_address(symbol))[SYMBOL_FUNCTION_WORD] = function | LOWTAG_FUNCTION;
    return symbol;
}

/* Every package exports all the symbols. */
static lisp_object make_packages(struct sbcl_model *model, const uint64_t *symbols, size_t count)
{
    lisp_object table_layout =
        make_layout(model, "TABLE", ROW(slot_name, model->version->symbol_cells));
    lisp_object cells = make_vector(model, WIDETAG_SIMPLE_VECTOR, WORD_BYTES, symbols, count);
    lisp_object table = make_instance(model, table_layout, &cells, 1);
    lisp_object layout = make_layout(
        model, "PACKAGE", ROW(slot_name, "%NAME", "INTERNAL-SYMBOLS", "EXTERNAL-SYMBOLS"));
    static const char *const names[] = {NULL, "COMMON-LISP", "SB-VM", "SB-C", "SB-THREAD"};
    uint64_t packages[COUNT_OF(names)] = {model->nil};
    for (size_t i = LISP_PACKAGE; i < COUNT_OF(names); i++) {
        lisp_object name = make_string(model, names[i]);
        packages[i] = make_instance(model, layout, WORDS(name, table, table));
    }
    return make_vector(model, WIDETAG_SIMPLE_VECTOR, WORD_BYTES, packages, COUNT_OF(packages));
}

static void describe_debug_information(struct sbcl_model *model)
{
    model->info_layout = make_layout(model, "COMPILED-DEBUG-INFO",
                                     ROW(slot_name, "NAME", "SOURCE", "FUN-MAP", "CONTEXTS"));
    model->fun_layout =
        make_layout(model, "COMPILED-DEBUG-FUN",
                    ROW(slot_name, "NAME", "VARS", "BLOCKS", "TLF-NUMBER", "ENCODED-LOCS", "NEXT"));
    lisp_object layout = make_layout(model, "DEBUG-SOURCE",
                                     ROW(slot_name, "NAMESTRING", "CREATED", "START-POSITIONS"));
    lisp_object file = make_string(model, "/model\\[1].lisp");
    lisp_object positions = make_vector(model, WIDETAG_UNSIGNED_16, 2, ROW(uint16_t, 500));
    model->source = make_instance(model, layout, WORDS(file, model->nil, positions));
}

static void make_objects(struct sbcl_model *model)
{
    model->nil = model->next_object | LOWTAG_LIST;
    model_cons(model, model->nil, model->nil);
    describe_debug_information(model);
    model->serial_symbol = make_symbol(model, "*CODE-SERIALNO*", 2);
    lisp_object offsets = make_vector(model, WIDETAG_UNSIGNED_32, 4, ROW(uint32_t, 0));
    uint64_t symbols[5] = {model->serial_symbol};
    symbols[1] = make_symbol(model, "*IMMOBILE-CODEBLOB-VECTOR*", offsets);
    symbols[2] = make_symbol(model, "*IMMOBILE-CODEBLOB-TREE*", make_text_tree(model));
    symbols[3] = make_symbol(model, "*ALL-THREADS*", make_thread_tree(model));
    symbols[4] = make_version_function(model);
    *model_variable(model, VARIABLE_PACKAGES) = make_packages(model, symbols, COUNT_OF(symbols));
}

void model_init(struct sbcl_model *model, const struct sbcl_version *version, size_t object_bytes)
{
    uint64_t text_end = MODEL_TEXT + MODEL_TEXT_SLOTS * MODEL_CODE_BYTES;
    size_t size = text_end + object_bytes + MODEL_PAGES * MODEL_PAGE_BYTES - FLAT_START;
    *model = (struct sbcl_model){
        .bytes = allocate(size, 1),
        .version = version,
        .next_object = text_end,
        .dynamic_space = text_end + object_bytes,
    };
    model->memory = (struct flat_memory){model->bytes, size};
    *model_variable(model, VARIABLE_DYNAMIC_START) = model->dynamic_space;
    *model_variable(model, VARIABLE_DYNAMIC_SIZE) = MODEL_PAGES * MODEL_PAGE_BYTES;
    *model_variable(model, VARIABLE_PAGE_TABLE) = MODEL_PAGE_TABLE;
    *model_variable(model, VARIABLE_PAGES_USED) = MODEL_PAGES;
    *model_variable(model, VARIABLE_TEXT_START) = MODEL_CORE_TEXT;
    *model_variable(model, VARIABLE_TEXT_SIZE) = text_end - MODEL_CORE_TEXT;
    *model_variable(model, VARIABLE_CORE_TEXT_END) = MODEL_TEXT;
    make_objects(model);
}

void model_deinit(struct sbcl_model *model)
{
    free(model->bytes);
}
