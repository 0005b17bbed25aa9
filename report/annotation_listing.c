#include "report/annotation_listing.h"

#include "analysis/caption.h"
#include "report/annotation_code.h"
#include "report/annotation_source.h"
#include "report/text_report.h"
#include "util/text.h"

enum { MAX_NAMESAKES = 5 };

static void write_heading(const struct annotation *annotation, const struct profile *profile,
                          const struct annotation_options *options, FILE *out)
{
    const struct function *function = &profile->functions.items[annotation->function];
    AUTO_BUFFER struct buffer place = {0};
    caption_append_place(&place, function);
    text_print(out, options->colour, STYLE_BOLD, "%s", function->name);
    if (place.size)
        text_print(out, options->colour, STYLE_FAINT, "  %s", buffer_text(&place));
    struct amount whole = profile_total(profile);
    fprintf(out, "\nself %s (%.1f%%), total %s (%.1f%%) of %s %s; shares below are of its total\n",
            text_grouped(annotation->self.count).text, amount_percent(annotation->self, whole),
            text_grouped(annotation->total.count).text, amount_percent(annotation->total, whole),
            text_grouped(whole.count).text, profile->counts_calls ? "calls" : "samples");
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    return amount_compare(a->total, b->total) ?: COMPARE(a->function, b->function);
}

void annotation_write(const struct profile *profile, const char *name,
                      const struct annotation_options *options, FILE *out)
{
    AUTO_VECTOR VECTOR(struct annotation) namesakes = {0};
    for (uint32_t function = 0; function < profile->functions.count; function++) {
        if (profile->functions.items[function].name == name) {
            vector_push(&namesakes, (struct annotation){0});
            annotation_init(vector_last(&namesakes), profile, function);
        }
    }
    vector_sort(&namesakes, compare_annotations);
    size_t shown = 0, omitted = 0;
    vector_each (annotation, &namesakes) {
        bool is_wanted = !shown || !amount_is_zero(annotation->total);
        if (is_wanted && (shown < MAX_NAMESAKES || options->shows_all)) {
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
        annotation_write_remark(out, "Further functions of this name, which --all shows: %zu.",
                                omitted);
}
