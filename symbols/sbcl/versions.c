#include "symbols/sbcl/versions.h"

const struct sbcl_version sbcl_versions[] = {
    {
        .name = "2.2.9",
        .layout_description = 5,
        .package_id_byte = 46,
        .debug_info_word = 2,
        .fdefn_function_word = 2,
        .fun_map = FUN_MAP_LINKED,
        .symbol_cells = "CELLS",
        .thread_name = "NAME",
        .thread_id_word = 19,
    },
    {
        .name = "2.4.8",
        .layout_description = 5,
        .package_id_byte = 1,
        .debug_info_word = 3,
        .fdefn_function_word = 3,
        .fun_map = FUN_MAP_PACKED,
        .symbol_cells = "%CELLS",
        .thread_name = "%NAME",
        .thread_id_word = 19,
    },
    {
        .name = "2.6.5",
        .layout_description = 6,
        .package_id_byte = 1,
        .debug_info_word = 3,
        .fdefn_function_word = 3,
        .fun_map = FUN_MAP_PACKED,
        .has_block_headers = true,
        .symbol_cells = "%CELLS",
        .thread_name = "%NAME",
    },
    {0},
};

const char *const sbcl_variable_names[VARIABLE_COUNT][2] = {
    [VARIABLE_PACKAGES] = {"lisp_package_vector"},
    [VARIABLE_COLLECTION_COUNT] = {"n_lisp_gcs", "n_gcs"},
    [VARIABLE_IS_COLLECTING] = {"gc_active_p"},
    [VARIABLE_IS_SAVING] = {"save_lisp_gc_iteration"},
    [VARIABLE_GENERATIONS] = {"generations"},
    [VARIABLE_DYNAMIC_START] = {"DYNAMIC_SPACE_START"},
    [VARIABLE_DYNAMIC_SIZE] = {"dynamic_space_size"},
    [VARIABLE_PAGE_TABLE] = {"page_table"},
    [VARIABLE_PAGES_USED] = {"next_free_page"},
    [VARIABLE_REGIONS] = {"gc_alloc_region"},
    [VARIABLE_TEXT_START] = {"TEXT_SPACE_START"},
    [VARIABLE_TEXT_SIZE] = {"text_space_size"},
    [VARIABLE_CORE_TEXT_END] = {"tlsf_mem_start"},
};
