#include "analysis/diff_gate.h"
#include "analysis/owners.h"
#include "profile/label.h"
#include "report/diff_sentence.h"
#include "tests/profile/examples.h"
#include "util/clock.h"

#include <math.h>

static struct diff *diff_of(const struct profile *before, const struct profile *after,
                            uint32_t runs)
{
    struct diff *diff = NULL;
    CHECK_OK(diff_create((const struct profile *[]){before, after}, (const char *[]){"a", "b"},
                         &(struct diff_options){DIFF_DEFAULT_LIMITS, runs}, &diff));
    return diff;
}

/* Destroys the profiles. The sentence must start with START. */
static void check_profiles(struct profile *before, struct profile *after, enum outcome outcome,
                           const char *start)
{
    AUTO_DIFF struct diff *diff = diff_of(before, after, 1);
    AUTO_BUFFER struct buffer sentence = {0};
    diff_append_sentence(&sentence, diff, false);
    buffer_resize(&sentence, MIN(sentence.size, strlen(start)));
    CHECK_TEXT(buffer_text(&sentence), start);
    CHECK_EQUAL(gate_of(diff).outcome, outcome);
    profile_destroy(before);
    profile_destroy(after);
}

static void check(const char *before, const char *after, enum outcome outcome, const char *start)
{
    check_profiles(example_of(before), example_of(after), outcome, start);
}

static const char three[] = "P::M;P::A 5000\nP::M;P::B 3000\nP::M;P::C 2000\n";

TEST(a_function_answers_for_what_it_calls_in_the_system)
{
    static const char cheap[] = "P::A 5000\nP::B 200\nP::B;COMMON-LISP:FORMAT 1800\n";
    static const char dear[] = "P::A 5000\nP::B 200\nP::B;COMMON-LISP:FORMAT 7800\n";
    check(cheap, dear, OUTCOME_FAILED,
          "P::B is slower: 2,000 to 8,000 (+300.0%); most of the change is in FORMAT.");
    check(dear, cheap, OUTCOME_PASSED, "P::B is faster: 8,000 to 2,000 (-75.0%)");
    check(dear, "P::A 5000\nP::B 900\nP::B;COMMON-LISP:PRINC 900\n", OUTCOME_PASSED,
          "P::B is faster");
}

TEST(local_functions_and_methods_count_as_what_holds_them)
{
    check("(COMMON-LISP:FLET #:G1 :IN P::A) 500\n(SB-PCL::FAST-METHOD P::G (P::X)) 500\n",
          "(COMMON-LISP:LAMBDA NIL :IN P::A) 500\n(SB-PCL::FAST-METHOD P::G (P::Y)) 500\n",
          OUTCOME_PASSED, "Nothing changed");
    check("P::SHA1 4000\nP::SHA256 1000\n", "P::SHA1 4000\nP::SHA256 3000\n", OUTCOME_FAILED,
          "P::SHA256 is slower");
}

TEST(work_that_only_moved_passes)
{
    static const char *const afters[][2] = {
        {"P::M;P::A 5000\nP::M;P::D 3050\nP::M;P::C 2000\n", "Work moved from P::B to P::D"},
        {"P::M;P::A 5000\nP::M;P::C 5000\n", "Work moved from P::B to P::C"},
        {"P::M;P::A 5000\nP::M;P::B 500\nP::M;P::B;P::C 2500\nP::M;P::C 2000\n",
         "Work moved from P::B to P::C"},
        {"Q::M;Q::A 5200\nQ::M;Q::B 3100\nQ::M;Q::C 2050\n", "Work moved from P::A to Q::A"},
        {"P::M;P::A 4000\nP::M;P::B 2400\nP::M;P::C 1600\nP::M;P::D 2300\n", "Work moved to P::D"},
        {"P::M;P::A 5000\nP::M;P::B 3000\nP::M;P::B;P::C 2000\n", "Work moved to P::B"},
        {"P::M;P::A 500\nP::M;P::A;P::D 500\nP::M;P::B 3000\nP::M;P::C 2000\n", "P::A is faster"},
        /* On a machine that is a tenth slower. */
        {"P::M;P::A 5500\nP::M;P::D 3300\nP::M;P::C 2200\n", "P::"},
    };
    for (size_t i = 0; i < COUNT_OF(afters); i++)
        check(three, afters[i][0], OUTCOME_PASSED, afters[i][1]);
}

TEST(a_move_hides_no_growth)
{
    check(three, "P::M;P::A 5000\nP::M;P::D 4500\nP::M;P::C 2000\n", OUTCOME_FAILED, "P::D is new");
    check(three, "P::M;P::A 5000\nP::M;P::D 2200\nP::M;P::E 2200\nP::M;P::C 2000\n", OUTCOME_FAILED,
          "P::D is new");
    check("P::A 5000\nP::B 3000\nP::C 2000\n", "P::A 5000\nP::D 3000\nP::C 3000\n", OUTCOME_FAILED,
          "P::C is slower");
    check("P::A 8000\nP::B 8000\nP::C 1000\n", "P::A 8000\nP::B 8000\nP::C 1450\n", OUTCOME_FAILED,
          "P::C is slower");
}

TEST(a_saving_elsewhere_hides_no_growth)
{
    check(three, "P::M;P::A 5000\nP::M;P::B 500\nP::M;P::C 4500\n", OUTCOME_FAILED,
          "P::C is slower");
    check(three, "P::M;P::A 200\nP::M;P::B 3000\nP::M;P::C 3500\n", OUTCOME_PASSED,
          "P::A is faster");
}

TEST(two_runs_cannot_tell_a_change_of_everything_from_the_machines)
{
    check(three, "P::M;P::A 6500\nP::M;P::B 3900\nP::M;P::C 2600\n", OUTCOME_UNSURE,
          "Cannot tell: the program took 30.0% longer");
    check(three, "P::M;P::A 5500\nP::M;P::B 3300\nP::M;P::C 2200\n", OUTCOME_PASSED,
          "No function stands out. The program took 10.0% more time, but two runs cannot tell");
    check(three, "P::M;P::A 10000\nP::M;P::B 6000\nP::M;P::C 4000\n", OUTCOME_FAILED, "");
    check(three, "P::M;P::A 6500\nP::M;P::B 7800\nP::M;P::C 2600\n", OUTCOME_FAILED,
          "P::B is slower");
}

TEST(a_growth_that_the_machine_could_cause_needs_steady_code_beside_it)
{
    check("P::A 3000\nP::B 50\n", "P::A 3900\nP::B 50\n", OUTCOME_UNSURE, "Cannot tell");
    check("P::A 3000\nP::B 900\n", "P::A 3900\nP::B 900\n", OUTCOME_FAILED, "P::A is slower");
    check("P::A 3000\nP::B 50\n", "P::A 6000\nP::B 50\n", OUTCOME_FAILED, "P::A is slower");
    check("P::A 3000\nP::B 50\nP::C 9000\n", "P::A 3900\nP::B 50\nP::C 20\n", OUTCOME_PASSED,
          "P::C is faster");
}

TEST(a_faster_machine_does_not_clear_a_function)
{
    check(three, "P::M;P::A 4250\nP::M;P::B 4050\nP::M;P::C 1700\n", OUTCOME_UNSURE,
          "Cannot tell: P::B");
}

TEST(beside_the_users_code_a_hiccup_of_the_system_fails_nothing)
{
    check("P::A 500\nP::B 500\n", "P::A 500\nP::B 500\nCOMMON-LISP:LOAD 30\n", OUTCOME_PASSED,
          "Nothing changed");
    check("P::A 500\nP::B 500\n", "P::A 500\nP::B 500\nCOMMON-LISP:LOAD 150\n", OUTCOME_FAILED,
          "COMMON-LISP:LOAD is new");
}

TEST(a_top_level_form_that_moved_is_the_same)
{
    struct profile *profiles[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        profiles[side] = example_of("(COMMON-LISP:LAMBDA NIL :IN \"a.lisp\") 900\nP::A 900\n");
        struct function *form = &profiles[side]->functions.items[0];
        form->file = profile_string(profiles[side], side ? "/new/a.lisp" : "/old one/a.lisp");
        form->line = side ? 31 : 27;
        owners_assign(profiles[side], NULL);
    }
    CHECK_TEXT(profiles[AFTER]->functions.items[0].short_holder, "a.lisp:31");
    check_profiles(profiles[BEFORE], profiles[AFTER], OUTCOME_PASSED, "Nothing changed");
}

TEST(few_samples_clear_nothing)
{
    check("P::A 4\n", "P::A 4\n", OUTCOME_UNSURE, "Cannot tell: there are too few samples");
    check("P::A 20\nP::B 20\n", "P::A 40\nP::B 20\n", OUTCOME_UNSURE,
          "Cannot tell: the program grew by 50.0%, which is within the noise");
}

enum { FUNCTIONS = 6 };

/* A profile with a stack for each function, and no samples. */
static struct profile *blank(void)
{
    struct profile *profile = example_of("P::A 1\nP::B 1\nP::C 1\nP::D 1\nP::E 1\nP::F 1\n");
    vector_each (tally, &profile->tallies)
        tally->count = tally->weight = 0;
    return profile;
}

/* Three functions, of which the second takes PERCENT of the time of each other one. */
static struct profile *timeline(bool is_in_phases, uint64_t percent)
{
    struct profile *profile = blank();
    profile->bucket_width = MILLISECOND;
    for (uint32_t i = 0; i < 90; i++) {
        uint32_t function = i / 30;
        uint64_t count = function == 1 ? percent : 100;
        profile_add(profile, &(struct tally){function, .bucket = is_in_phases ? i : i % 30,
                                             .count = count, .weight = count});
    }
    return profile;
}

TEST(a_phase_that_is_slower_by_itself_may_be_the_machines_doing)
{
    check_profiles(timeline(true, 100), timeline(true, 140), OUTCOME_UNSURE, "Cannot tell: P::B");
    check_profiles(timeline(true, 100), timeline(true, 200), OUTCOME_FAILED, "P::B is slower");
    check_profiles(timeline(false, 100), timeline(false, 140), OUTCOME_FAILED, "P::B is slower");
}

/*
 * A made-up machine. Its speed wanders, and a neighbour comes and goes, also within a run, who
 * slows the first function by 60% and each further one by less.
 */
struct busy_machine {
    uint64_t state;
    double wander;
    bool has_neighbour;
};

static double uniform(struct busy_machine *machine)
{
    return (double)(unit_random(&machine->state) % 1000000) / 1e6;
}

static double normal(struct busy_machine *machine)
{
    return sqrt(-2 * log(1 - uniform(machine))) * cos(2 * M_PI * uniform(machine));
}

static void add_run(struct busy_machine *machine, struct profile *profile, uint32_t run,
                    const double work[FUNCTIONS])
{
    static const double samples[FUNCTIONS] = {150, 100, 100, 80, 50, 20};
    AUTO_FREE char *number = format_string("%u", run);
    uint32_t labels = label_add(profile, 0, (struct label){LABEL_RUN, number});
    machine->wander = 0.9 * machine->wander + 0.05 * normal(machine);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        machine->has_neighbour ^= uniform(machine) < 0.02;
        double mean = samples[i] * work[i] * exp(machine->wander) *
                      (machine->has_neighbour ? 1.6 - 0.06 * i : 1);
        uint64_t count = (uint64_t)fmax(0, round(mean + sqrt(mean) * normal(machine)));
        profile_add(profile, &(struct tally){i, .labels = labels, .count = count, .weight = count});
    }
}

/* Does as "lisp-perf compare" does, and counts the tries that end in OUTCOME. */
static int count_outcomes(const double work[FUNCTIONS], enum outcome outcome, int tries)
{
    static const double usual[FUNCTIONS] = {1, 1, 1, 1, 1, 1};
    struct busy_machine machine = {1};
    int count = 0;
    for (int i = 0; i < tries; i++) {
        AUTO_PROFILE struct profile *before = blank();
        AUTO_PROFILE struct profile *after = blank();
        for (uint32_t runs = 2;; runs += 2) {
            add_run(&machine, before, runs - 1, usual);
            add_run(&machine, after, runs - 1, work);
            add_run(&machine, after, runs, work);
            add_run(&machine, before, runs, usual);
            if (runs < GATE_FEWEST_RUNS)
                continue;
            AUTO_DIFF struct diff *diff = diff_of(before, after, runs);
            struct gate gate = gate_of(diff);
            if (gate_is_settled(&gate) || runs == GATE_MOST_RUNS) {
                count += gate.outcome == outcome;
                break;
            }
        }
    }
    return count;
}

TEST(runs_on_a_busy_machine_clear_the_same_code_and_catch_more_work)
{
    CHECK(count_outcomes((const double[]){1, 1, 1, 1, 1, 1}, OUTCOME_PASSED, 200) >= 196);
    CHECK(count_outcomes((const double[]){1.3, 1.3, 1.3, 1.3, 1.3, 1.3}, OUTCOME_FAILED, 200) >=
          196);
    CHECK(count_outcomes((const double[]){1.1, 1.1, 1.1, 1.1, 1.1, 1.1}, OUTCOME_FAILED, 200) <=
          10);
    CHECK(count_outcomes((const double[]){1, 1.5, 1, 1, 1, 1}, OUTCOME_FAILED, 200) >= 190);
    CHECK(count_outcomes((const double[]){1, 0, 2, 1, 1, 1}, OUTCOME_PASSED, 200) >= 190);
}

TEST(a_function_whose_callees_still_run_is_not_gone)
{
    static const char before[] = "P::M;P::A 5000\nP::M;P::A;P::B 500\nP::M;P::C 2000\n";
    check(before, "P::M;P::A;P::B 500\nP::M;P::C 2000\n", OUTCOME_PASSED,
          "P::A is faster: 5,000 to 0 (-100.0%)");
    check(before, "P::M;P::B 500\nP::M;P::C 2000\n", OUTCOME_PASSED, "P::A is gone");
}
