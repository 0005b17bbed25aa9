#include "report/annotation_listing.h"

#include "analysis/annotation_heat.h"
#include "analysis/caption.h"
#include "analysis/lookup.h"
#include "analysis/measure.h"
#include "analysis/own_time.h"
#include "report/annotation_code.h"
#include "report/annotation_source.h"
#include "report/text_report.h"
#include "util/text.h"

enum { MAX_FUNCTIONS = 5 };

static void write_heading(const struct annotation *annotation, const struct profile *profile,
                          const struct annotation_options *options, FILE *out)
{
    const struct function *function = &profile->functions.items[annotation->function];
    AUTO_BUFFER struct buffer place = {0};
    caption_append_place(&place, function);
    text_print(out, options->colour, STYLE_BOLD, "%s", function->name);
    if (place.size && !text_ends_with(function->name, place.bytes))
        text_print(out, options->colour, STYLE_FAINT, "  %s", buffer_text(&place));
    struct amount whole = profile_total(profile);
    fprintf(out, "\nself %s (%.1f%%), total %s (%.1f%%) of %s %s; shares below are of its total\n",
            text_grouped(annotation->self.count).text, amount_percent(annotation->self, whole),
            text_grouped(annotation->total.count).text, amount_percent(annotation->total, whole),
            text_grouped(whole.count).text, measure_count_name(profile));
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    return amount_compare(a->total, b->total) ?: COMPARE(a->function, b->function);
}

/* Sets MARKS, by function. */
static struct error *choose(const struct profile *profile, const char *typed, bool *marks)
{
    if (typed)
        return lookup_functions(profile, typed, marks);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    if (own->verdict == NO_INDEX)
        return error_create(ERROR_USAGE, "the profile has no %s, so there is nothing to annotate",
                            measure_count_name(profile));
    uint32_t hottest = own->units.items[own->verdict].function;
    const char *holder = profile->functions.items[hottest].holder;
    for (uint32_t i = 0; i < profile->functions.count; i++)
        marks[i] = i == hottest || (*holder && profile->functions.items[i].holder == holder);
    return NULL;
}

typedef VECTOR(struct annotation) annotation_vector;

static annotation_vector annotate_marked(struct profile *profile, const bool *marks,
                                         const struct annotation_options *options)
{
    AUTO_FREE uint32_t *definitions = definitions_of(profile);
    AUTO_FREE bool *whole = copy_bytes(marks, profile->functions.count * sizeof *marks);
    definitions_follow(profile, definitions, whole, options->source);
    AUTO_VECTOR heat_vector heat =
        options->source_only ? heat_of(profile, definitions) : (heat_vector){0};
    annotation_vector annotations = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        if (!(options->source_only ? whole[i] && definitions[i] == i : marks[i]))
            continue;
        vector_push(&annotations, (struct annotation){0});
        if (options->source_only)
            annotation_init_from_heat(vector_last(&annotations), profile, &heat, i);
        else
            annotation_init(vector_last(&annotations), profile, i);
    }
    vector_sort(&annotations, compare_annotations);
    return annotations;
}

struct error *annotation_write(struct profile *profile, const char *typed,
                               const struct annotation_options *options, FILE *out)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    TRY(choose(profile, typed, marks));
    AUTO_VECTOR annotation_vector annotations = annotate_marked(profile, marks, options);
    vector_each (function, &profile->functions)
        function->name = options->short_names ? function->short_name : function->name;
    size_t shown = 0, omitted = 0;
    vector_each (annotation, &annotations) {
        bool is_wanted = !shown || !amount_is_zero(annotation->total);
        if (is_wanted && (shown < MAX_FUNCTIONS || options->shows_all)) {
            fputs(shown++ ? "\n\n" : "", out);
            write_heading(annotation, profile, options, out);
            annotation_write_source(annotation, profile, options, out);
            annotation_write_code(annotation, profile, options, out);
        } else {
            omitted += is_wanted;
        }
        annotation_deinit(annotation);
    }
    if (omitted)
        annotation_write_remark(out, "Further functions, which --all shows: %zu.", omitted);
    return NULL;
}
