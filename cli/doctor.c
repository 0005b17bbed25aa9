/* lisp-perf doctor: finds out whether profiling works here, and what to do if it does not. */
#include "cli/arguments.h"
#include "cli/doctor/self_test.h"
#include "cli/doctor/system.h"
#include "cli/launch/launch.h"
#include "cli/message.h"
#include "cli/signals.h"

static void test_installed_lisps(struct findings *findings)
{
    bool has_any = false;
    for (size_t i = 0; launchers[i] && !signals_stop_requested(); i++)
        has_any |= self_test_run(findings, launchers[i]->command, true);
    if (!has_any)
        findings_add(findings, FINDING_NOTE, "self-test",
                     "not run, as none of sbcl, ccl and ecl is on PATH; name a Lisp to test");
}

static int doctor_main(const struct arguments *arguments)
{
    struct findings findings = {0};
    signals_catch_stop();
    if (!system_check(&findings))
        findings_add(&findings, FINDING_NOTE, "self-test", "not run; make sampling work first");
    else if (arguments->operand_count)
        self_test_run(&findings, arguments->operands[0], false);
    else
        test_installed_lisps(&findings);
    if (findings.failures)
        message("%zu %s failed", findings.failures, findings.failures == 1 ? "check" : "checks");
    return findings.failures || signals_stop_requested() ? EXIT_FAILED : 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .synopsis = "[LISP]",
    .summary = "check that profiling works here",
    .description =
        "Checks the kernel's settings and our limits, then profiles a small program on LISP (by "
        "default, each of sbcl, ccl and ecl on PATH) and checks its names and stacks. Each failure "
        "comes with a remedy, and the output is what a bug report needs. No setting is changed.\n\n"
        "The exit status is 1 if a check fails. A note, for something optional, is no failure.",
    .most_operands = 1,
    .main = doctor_main,
};
