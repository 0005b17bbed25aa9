#include "analysis/drift.h"

#include "analysis/spread.h"

#include <math.h>
#include <stdbool.h>

enum { MIN_SCATTER_GAUGES = 5 };
/* For a normal distribution, the standard deviation over the median absolute deviation. */
#define DEVIATIONS_PER_MEDIAN 1.4826
/* With more scatter than this among its functions, it is the program that has changed. */
#define MAX_SCATTER 0.1

/* Sorts VALUES. Of two middle ones it returns the lower. */
static double median_of(double *values, size_t count)
{
    spread_sort(values, count);
    return values[(count - 1) / 2];
}

/* A busy machine slows some code more than other code: this is the spread beyond sampling's. */
static double scatter_of(const gauge_vector *gauges, double median, double variance)
{
    AUTO_FREE double *deviations = allocate(gauges->count, sizeof *deviations);
    for (size_t i = 0; i < gauges->count; i++)
        deviations[i] = fabs(gauges->items[i].ratio / median - 1);
    double deviation = median_of(deviations, gauges->count) * DEVIATIONS_PER_MEDIAN;
    return sqrt(fmax(deviation * deviation - variance, 0));
}

struct drift drift_of(const gauge_vector *gauges, double limit)
{
    struct drift drift = {1};
    if (!gauges->count)
        return drift;
    AUTO_FREE double *ratios = allocate(gauges->count, sizeof *ratios);
    AUTO_FREE double *variances = allocate(gauges->count, sizeof *variances);
    for (size_t i = 0; i < gauges->count; i++) {
        ratios[i] = gauges->items[i].ratio;
        variances[i] = gauges->items[i].variance;
    }
    double variance = median_of(variances, gauges->count);
    /* Between two middle ratios, the least drift is right. */
    double lower = median_of(ratios, gauges->count), upper = ratios[gauges->count / 2];
    double factor = fmin(fmax(1, lower), upper);
    /* A faster machine makes each growth look larger, so it must be more than sampling's noise. */
    bool is_doubtful = factor < 1 && 1 - factor < 2 * sqrt(variance / (double)gauges->count);
    if (!is_doubtful && fmax(factor, 1 / factor) <= 1 + limit / 100)
        drift.factor = factor;
    if (gauges->count >= MIN_SCATTER_GAUGES)
        drift.scatter =
            fmin(scatter_of(gauges, lower, variance), fmin(MAX_SCATTER, limit / 100 / 3));
    return drift;
}
