/*
 * Each pair gives a contrast, (after - before) / (after + before). A machine that is slow for both
 * of its runs cancels out, and unlike the logarithm of the ratio it is finite for a function that
 * is new. A machine that is slow for one of them makes an outlier, so the estimate is the mean
 * without the highest and the lowest fifth. Its range is Tukey and McLaughlin's for a trimmed mean:
 * Student's t, with the variance of the contrasts once those left out are set to the nearest kept.
 */
#include "analysis/spread.h"

#include "util/vector.h"

#include <math.h>

/* The 97.5th percentile of Student's t. The formula is within 1% of it. */
static double student_t(size_t freedom)
{
    static const double few[] = {12.71, 4.30, 3.18, 2.78};
    double inverse = 1 / (double)freedom;
    return freedom <= COUNT_OF(few) ? few[MAX(freedom, 1) - 1]
                                    : 1.96 + inverse * (2.37 + 3.3 * inverse);
}

static double percent_of(double contrast)
{
    return contrast >= 1 ? INFINITY : 200 * fmax(contrast, -1) / (1 - fmax(contrast, -1));
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

void spread_sort(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}

struct spread spread_of(const struct pair *pairs, size_t count, double least_margin)
{
    AUTO_FREE double *contrasts = allocate(count, sizeof *contrasts);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double both = pairs[i].before + pairs[i].after;
        contrasts[i] = both > 0 ? (pairs[i].after - pairs[i].before) / both : 0;
        sum += both;
    }
    if (sum == 0)
        return (struct spread){0};
    spread_sort(contrasts, count);

    size_t trimmed = (count - 1) / 5, kept = count - 2 * trimmed;
    double total = 0, clamped_total = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        size_t nearest = MIN(MAX(i, trimmed), count - 1 - trimmed);
        total += nearest == i ? contrasts[i] : 0;
        clamped_total += contrasts[i] = contrasts[nearest];
    }
    for (size_t i = 0; i < count; i++)
        squares += pow(contrasts[i] - clamped_total / (double)count, 2);

    double mean = total / (double)kept;
    double error = sqrt(squares / (double)(kept * (kept - 1)));
    double margin = fmax(student_t(kept - 1) * error, least_margin / sum);
    return (struct spread){percent_of(mean), percent_of(mean - margin), percent_of(mean + margin),
                           mean * sum};
}
