#include "html/digest.h"

#include "analysis/advice.h"
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "html/charges.h"
#include "report/diff_report.h"
#include "report/waits_text.h"
#include "util/json_text.h"
#include "util/text.h"

#include <inttypes.h>

const char *const digest_sides[SIDE_COUNT] = {"before", "after"};

static void write_texts(const char *name, const char *const *texts, size_t count, FILE *out)
{
    fprintf(out, ",\n\"%s\": [", name);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", out);
        json_write_text(texts[i], out);
    }
    fputc(']', out);
}

static void write_names(const struct profile *profile, bool are_short, FILE *out)
{
    fputs(",\n\"names\": [", out);
    for (size_t i = 0; are_short && i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        fputs(i ? "," : "", out);
        json_write_text(function->short_name == function->name ? "" : function->short_name, out);
    }
    fputc(']', out);
}

static void write_fronts(const struct profile *profile, FILE *out)
{
    fputs(",\n\"fronts\": [", out);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        bool is_part = function->owner == OWNER_SYSTEM && function->front != function->short_name;
        fputs(i ? "," : "", out);
        json_write_text(is_part ? function->front : "", out);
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
    else if (!*function->package && function->owner == OWNER_SYSTEM &&
             function->kind == FUNCTION_LISP)
        buffer_append_text(out, function->role == ROLE_DISPATCH ? "[dispatch]" : "[system]");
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
    fputc(']', out);
    write_texts("packages", packages.strings.items, packages.strings.count, out);
}

static void write_owners(const struct profile *profile, FILE *out)
{
    fputs(",\n\"ownerOf\": [", out);
    for (size_t i = 0; i < profile->functions.count; i++)
        fprintf(out, "%s%d", i ? "," : "", profile->functions.items[i].owner);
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

static void write_waits(const struct profile *profile, const struct own_time *own, bool has_lines,
                        FILE *out)
{
    AUTO_WAITS_TEXT struct waits_text text =
        has_lines ? waits_text_of(profile, own) : (struct waits_text){0};
    write_texts("waitAnswer", text.answer.strings.items, text.answer.strings.count, out);
    write_texts("waitDetails", text.details.strings.items, text.details.strings.count, out);
    write_texts("spanTable", text.spans.strings.items, text.spans.strings.count, out);
    fputs(",\n\"idleOfTally\": \"", out);
    for (size_t i = 0; own->is_idle && i < profile->tallies.count; i++)
        fputc('0' + own->is_idle[i], out);
    fputc('"', out);
}

static void write_limits(FILE *out)
{
    fprintf(out,
            ",\n\"limits\": {\"ownPercent\": %d, \"buildFactor\": %d, "
            "\"adviceSamples\": %d, \"culpritPercent\": %d, \"solePercent\": %d, "
            "\"mostAdvice\": %d, \"standardErrors\": %d}",
            OWN_MIN_PERCENT, OWN_BUILD_FACTOR, ADVICE_MIN_SAMPLES, ADVICE_MIN_CULPRIT_PERCENT,
            ADVICE_SOLE_PERCENT, MAX_ADVICE, DIFF_STANDARD_ERRORS);
}

static void write_flag(const struct profile *profile, const struct own_time *own,
                       const struct diff *diff, const struct diff_row *row, FILE *out)
{
    size_t unit = 0;
    while (unit < own->units.count && strcmp(own->units.items[unit].holder, row->name) != 0)
        unit++;
    bool is_unit = unit < own->units.count;
    fprintf(out, "{\"unit\": %zd, \"grew\": %s, \"word\": ", is_unit ? (ssize_t)unit : -1,
            row->flagged->verdict == VERDICT_MORE ? "true" : "false");
    json_write_text(diff_row_cells(diff, row).text[COLUMN_VERDICT], out);
    fputs(", \"functions\": [", out);
    for (size_t i = 0, written = 0; i < profile->functions.count; i++)
        if (strcmp(profile->functions.items[i].holder, row->name) == 0 ||
            (is_unit && i == own->units.items[unit].function))
            fprintf(out, "%s%zu", written++ ? "," : "", i);
    fputs("]}", out);
}

static void write_comparison(const struct profile *profile, const struct own_time *own,
                             const struct diff *diff, bool short_names, FILE *out)
{
    fprintf(out, ",\n\"comparison\": {\"key\": \"" DIGEST_SIDE_KEY "\", \"runs\": %" PRIu32,
            diff->runs);
    fprintf(out, ", \"threshold\": %.0fe-9", diff->limits.threshold * 1e9);
    write_texts("sides", digest_sides, SIDE_COUNT, out);
    write_texts("names", diff->names, SIDE_COUNT, out);
    fputs(",\n\"lines\": [", out);
    for (int i = 0; i < DIFF_HEADING_LINES; i++) {
        AUTO_BUFFER struct buffer line = {0};
        if (i)
            diff_append_heading(&line, diff, i);
        else
            diff_append_sentence(&line, diff, short_names);
        fputs(i ? "," : "", out);
        json_write_text(buffer_text(&line), out);
    }
    fputs("],\n\"flags\": [", out);
    for (size_t i = 0; i < diff->rows.count && diff->rows.items[diff->order[i]].flagged; i++) {
        fputs(i ? ",\n" : "", out);
        write_flag(profile, own, diff, &diff->rows.items[diff->order[i]], out);
    }
    fputs("]}", out);
}

void digest_write(const struct profile *profile, const struct format_options *options,
                  const struct diff *diff, FILE *out)
{
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    fputs("{\"noun\": ", out);
    json_write_text(event_noun(profile), out);
    write_names(profile, options->short_names, out);
    write_fronts(profile, out);
    charges_write(profile, own, options, out);
    write_limits(out);
    if (diff)
        write_comparison(profile, own, diff, options->short_names, out);
    write_packages(profile, out);
    write_owners(profile, out);
    write_labels(profile, out);
    write_waits(profile, own, !diff, out);
    /* A function whose calls were counted was asked for, whoever owns it. So were types. */
    bool folds = options->short_names && !profile->counts_calls && !measure_is_census(profile);
    /* %g would write the decimal comma of some locales. */
    fprintf(out,
            ",\n\"options\": {\"addresses\": %s, \"minPercent\": %.0fe-9, \"minCount\": %" PRIu64
            ", \"internals\": \"%s\"}}\n",
            options->foreign_address ? "true" : "false", options->min_percent * 1e9,
            options->min_count, folds ? "fold" : "show");
}
