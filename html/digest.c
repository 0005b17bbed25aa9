#include "html/digest.h"

#include "analysis/caption.h"
#include "report/summary.h"
#include "util/json_text.h"
#include "util/text.h"

#include <inttypes.h>

static void write_verdict(const struct profile *profile, FILE *out)
{
    AUTO_BUFFER struct buffer text = {0};
    uint32_t hottest = summary_append_verdict(&text, profile);
    fputs("\"verdict\": ", out);
    json_write_text(buffer_text(&text), out);
    fprintf(out, ", \"hottest\": %" PRId64, hottest == NO_INDEX ? -1 : (int64_t)hottest);
}

static void write_advice(const struct profile *profile, FILE *out)
{
    AUTO_VECTOR advice_vector found = advice_find(profile);
    fputs(",\n\"advice\": [", out);
    vector_each (advice, &found) {
        AUTO_BUFFER struct buffer text = {0};
        summary_append_advice(&text, profile, advice);
        fprintf(out, "%s{\"text\": ", advice == found.items ? "" : ", ");
        json_write_text(buffer_text(&text), out);
        fputs(", \"remedy\": ", out);
        json_write_text(advice->rule->remedy, out);
        fputs(", \"functions\": [", out);
        for (size_t i = 0; i < advice->culprit_count; i++)
            fprintf(out, "%s%" PRIu32, i ? "," : "", advice->culprits[i].function);
        fputs("]}", out);
    }
    fputc(']', out);
}

static void append_package(struct buffer *out, const struct function *function)
{
    static const char *const fallbacks[FUNCTION_KINDS] = {
        [FUNCTION_LISP] = "[no package]",  [FUNCTION_FOREIGN] = "[foreign]",
        [FUNCTION_GC] = "[collector]",     [FUNCTION_KERNEL] = "[kernel]",
        [FUNCTION_UNKNOWN] = NAME_UNKNOWN,
    };
    bool is_native = function->kind == FUNCTION_FOREIGN || function->kind == FUNCTION_GC;
    const char *module = text_base_name(function->module);
    if (is_native && *module)
        buffer_printf(out, *module == '[' ? "%s" : "[%s]", module);
    else
        buffer_append_text(out, *function->package ? function->package : fallbacks[function->kind]);
}

static void write_packages(const struct profile *profile, FILE *out)
{
    CLEANUP(string_set_deinit) struct string_set packages = {0};
    fputs(",\n\"packageOf\": [", out);
    for (size_t i = 0; i < profile->functions.count; i++) {
        AUTO_BUFFER struct buffer name = {0};
        append_package(&name, &profile->functions.items[i]);
        fprintf(out, "%s%" PRIu32, i ? "," : "",
                string_set_index(&packages, name.bytes, name.size));
    }
    fputs("],\n\"packages\": [", out);
    for (size_t i = 0; i < packages.strings.count; i++) {
        fputs(i ? "," : "", out);
        json_write_text(packages.strings.items[i], out);
    }
    fputc(']', out);
}

static void write_internals(const struct profile *profile, FILE *out)
{
    fputs(",\n\"isInternal\": [", out);
    for (size_t i = 0; i < profile->functions.count; i++)
        fprintf(out, "%s%d", i ? "," : "", profile->functions.items[i].role != ROLE_NONE);
    fputc(']', out);
}

static void write_labels(const struct profile *profile, FILE *out)
{
    CLEANUP(string_set_deinit) struct string_set keys = {0};
    vector_each (set, &profile->label_sets)
        string_set_intern(&keys, set->label.key);
    fputs(",\n\"keys\": [", out);
    vector_each (key, &keys.strings) {
        fprintf(out, "%s{\"key\": ", key == keys.strings.items ? "" : ", ");
        json_write_text(*key, out);
        for (uint32_t set = 0; set < profile->label_sets.count; set++) {
            fputs(set ? "," : ", \"valueOfSet\": [", out);
            json_write_text(caption_of_label(profile, set, *key), out);
        }
        fputs("]}", out);
    }
    fputc(']', out);
}

void digest_write(const struct profile *profile, const struct format_options *options, FILE *out)
{
    fputc('{', out);
    write_verdict(profile, out);
    write_advice(profile, out);
    write_packages(profile, out);
    write_internals(profile, out);
    write_labels(profile, out);
    /* %g would write the decimal comma of some locales. */
    fprintf(out,
            ",\n\"options\": {\"addresses\": %s, \"minPercent\": %.0fe-9, \"minCount\": %" PRIu64
            "}}\n",
            options->foreign_address ? "true" : "false", options->min_percent * 1e9,
            options->min_count);
}
