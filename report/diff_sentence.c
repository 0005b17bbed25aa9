#include "report/diff_sentence.h"

#include "analysis/diff_gate.h"

#include <inttypes.h>
#include <math.h>

/* A smaller change of the whole, which may be the machine's, is not worth a word. */
enum { MIN_MENTIONED_PERCENT = 5 };

struct sentence {
    struct buffer *out;
    const struct diff *diff;
    struct gate gate;
    bool short_names;
};

uint64_t diff_mean(const struct diff *diff, struct amount amount)
{
    return (amount.weight + diff->runs / 2) / diff->runs;
}

struct quantity diff_quantity(const struct diff *diff, struct amount amount)
{
    return event_quantity(measure_event(diff->inputs[BEFORE])->unit, diff_mean(diff, amount));
}

const char *diff_row_noun(const struct diff *diff)
{
    return measure_is_census(diff->inputs[BEFORE]) ? "root" : "function";
}

static const char *name_of(const struct sentence *sentence, const struct diff_row *row)
{
    return sentence->short_names ? row->short_name : row->name;
}

static const struct diff_row *first_flagged(const struct diff *diff, enum verdict verdict)
{
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if (row->flagged && row->flagged->verdict == verdict)
            return row;
    }
    return NULL;
}

static bool is_beyond_sampling(const struct diff *diff, const struct change *change)
{
    return fabs(change_measured_growth(change)) >
           DIFF_STANDARD_ERRORS * diff_sampling_error(diff, change);
}

/* "SUBJECT is slower: 2.50 s to 9.61 s (+284.4%)". TOTAL, with its callees, tells whether it ran.
 */
static void append_change(const struct sentence *sentence, const char *subject,
                          const struct change *change, const struct change *total)
{
    const struct diff *diff = sentence->diff;
    struct buffer *out = sentence->out;
    bool ran_twice = total->amounts[BEFORE].weight && total->amounts[AFTER].weight;
    const struct amount *amounts = change->amounts;
    const char *amount = change->growth > 0 ? "more" : "less";
    if (!ran_twice) {
        buffer_printf(out, "%s is %s", subject, amounts[AFTER].weight ? "new" : "gone");
    } else if (diff_is_of_time(diff)) {
        buffer_printf(out, "%s is %s", subject, change->growth > 0 ? "slower" : "faster");
    } else if (measure_is_census(diff->inputs[BEFORE])) {
        buffer_printf(out, "%s keeps %s", subject, amount);
    } else if (measure_event(diff->inputs[BEFORE])->unit == UNIT_BYTES) {
        buffer_printf(out, "%s allocates %s", subject, amount);
    } else {
        buffer_printf(out, "%s has %s %s", subject, amount, event_noun(diff->inputs[BEFORE]));
    }
    buffer_printf(out, ": %s to %s", diff_quantity(diff, amounts[BEFORE]).text,
                  diff_quantity(diff, amounts[AFTER]).text);
    if (ran_twice && amounts[BEFORE].weight)
        buffer_printf(out, " (%+.1f%%)",
                      diff->runs > 1 ? change->percent : change_measured_percent(change));
}

/* Counts the flagged rows but the one that has been named, which may be NULL. */
static void append_others(const struct sentence *sentence, const struct diff_row *named)
{
    size_t count = 0;
    vector_each (row, &sentence->diff->rows)
        count += row->flagged && row != named;
    if (count)
        buffer_printf(sentence->out, " %zu %s%s%s changed.", count, named ? "other " : "",
                      diff_row_noun(sentence->diff), count == 1 ? "" : "s");
}

static void append_row(const struct sentence *sentence, const struct diff_row *row)
{
    append_change(sentence, name_of(sentence, row), row->flagged, &row->own_total);
    const char *cause = diff_cause(sentence->diff, row);
    if (row->flagged != &row->own)
        buffer_append_text(sentence->out, ", with what it calls");
    else if (cause && !measure_is_census(sentence->diff->inputs[BEFORE]))
        buffer_printf(sentence->out, "; most of the change is in %s", cause);
    buffer_append_text(sentence->out, ".");
    append_others(sentence, row);
}

static void append_doubt(const struct sentence *sentence)
{
    const struct diff *diff = sentence->diff;
    const struct gate *gate = &sentence->gate;
    struct buffer *out = sentence->out;
    bool is_whole = gate->whole == OUTCOME_UNSURE || !gate->worst;
    const char *subject = is_whole ? "the program" : name_of(sentence, gate->worst);
    const struct change *change = is_whole ? &diff->whole : gate->worst->shown;
    buffer_append_text(out, "Cannot tell: ");
    if (gate->has_few_samples)
        buffer_append_text(out, "there are too few samples. Give the program more work.");
    else if (diff->runs > 1 && isinf(change->high))
        buffer_printf(out, "the runs of %s differ too much. Use more --runs.", subject);
    else if (diff->runs > 1)
        buffer_printf(out,
                      "in %" PRIu32
                      " pairs of runs, %s changed by between %+.1f%% and %+.1f%%. Use "
                      "more --runs, more work or a quieter machine.",
                      diff->runs, subject, change->low, change->high);
    else if (!is_beyond_sampling(diff, change))
        buffer_printf(
            out,
            "%s grew by %.1f%%, which is within the noise of so few samples. Give it more "
            "work, or use \"lisp-perf compare\".",
            subject, change_measured_percent(change));
    else
        buffer_printf(out,
                      "%s took %.1f%% longer, but two runs cannot tell a slower machine from a "
                      "slower program. Use \"lisp-perf compare\".",
                      subject, change_measured_percent(change));
}

static void append_move(const struct sentence *sentence, const struct diff_row *from,
                        const struct diff_row *to)
{
    buffer_append_text(sentence->out, "Work moved ");
    if (from)
        buffer_printf(sentence->out, "from %s ", name_of(sentence, from));
    buffer_printf(sentence->out, "to %s, and the whole did not grow.", name_of(sentence, to));
}

static void append_no_change(const struct sentence *sentence)
{
    const struct diff *diff = sentence->diff;
    double percent = change_measured_percent(&diff->whole);
    if (diff->runs > 1 || diff->drift == 1 || fabs(percent) < MIN_MENTIONED_PERCENT ||
        !is_beyond_sampling(diff, &diff->whole))
        buffer_append_text(sentence->out, "Nothing changed significantly.");
    else
        buffer_printf(
            sentence->out,
            "No function stands out. The program took %.1f%% %s time, but two runs cannot "
            "tell whether that is the machine's doing; \"lisp-perf compare\" can.",
            fabs(percent), percent > 0 ? "more" : "less");
}

void diff_append_sentence(struct buffer *out, const struct diff *diff, bool short_names)
{
    const struct sentence sentence = {out, diff, gate_of(diff), short_names};
    const struct gate *gate = &sentence.gate;
    const struct change *whole = &diff->whole;
    const struct diff_row *top = &diff->rows.items[diff->order[0]];
    if (gate->worst && gate_judge_row(gate, gate->worst) == OUTCOME_FAILED)
        top = gate->worst;
    const struct diff_row *grown = first_flagged(diff, VERDICT_MORE);
    double size = top->flagged ? fabs(top->flagged->growth) : 0;
    /* Several runs prove a small change too. */
    bool has_whole_changed =
        change_matters(whole) || (diff->runs > 1 && whole->verdict == VERDICT_SMALL &&
                                  fabs(whole->percent) >= diff->limits.floor);
    if (measure_is_census(diff->inputs[BEFORE]) && diff->rows.items[diff->order[0]].flagged) {
        append_row(&sentence, &diff->rows.items[diff->order[0]]);
    } else if (gate->outcome == OUTCOME_UNSURE) {
        /* The limit may be in doubt where the change is not. */
        if (diff->runs > 1 && top->flagged && top->flagged->low > diff->limits.threshold) {
            append_row(&sentence, top);
            buffer_append_text(out, " ");
        }
        append_doubt(&sentence);
    } else if (has_whole_changed && 2 * size < fabs(whole->growth)) {
        append_change(&sentence, "The program", whole, whole);
        buffer_append_text(out, ".");
        append_others(&sentence, NULL);
    } else if (grown && gate->outcome == OUTCOME_PASSED && gate->is_no_slower &&
               2 * fabs(change_measured_growth(whole)) < grown->flagged->growth) {
        append_move(&sentence, first_flagged(diff, VERDICT_LESS), grown);
    } else if (top->flagged) {
        append_row(&sentence, top);
    } else {
        append_no_change(&sentence);
    }
}
