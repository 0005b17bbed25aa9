#include "cli/doctor/findings.h"

#include "report/text_report.h"

void findings_add(struct findings *findings, enum finding finding, const char *subject,
                  const char *format, ...)
{
    static const char *const words[] = {"ok", "note", "FAIL"};
    AUTO_FREE char *text = FORMATTED(format);
    text_print(stdout, false, STYLE_PLAIN, "%-4s  %s: %s", words[finding], subject, text);
    putchar('\n');
    fflush(stdout);
    findings->failures += finding == FINDING_FAILURE;
}
