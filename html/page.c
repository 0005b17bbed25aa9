#include "html/page.h"

#include "html/bundle.h"
#include "html/digest.h"
#include "profile/saved.h"
#include "util/sha256.h"

#define PROFILE_START "<script type=\"application/json\" id=\"lisp-perf-profile\">"
#define DIGEST_START "<script type=\"application/json\" id=\"lisp-perf-digest\">"
#define SCRIPT_END "</script>"

/* Writes the template up to its next comment, and steps over that. */
static void write_to_next_mark(const char **template, FILE *out)
{
    const char *mark = strstr(*template, "<!--");
    fwrite(*template, 1, (size_t)(mark - *template), out);
    *template = strstr(mark, "-->") + strlen("-->");
}

/* Only this script and this style sheet may run, and nothing may be fetched or sent. */
static void write_policy(const struct buffer *script, const struct buffer *style, FILE *out)
{
    fprintf(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; "
            "form-action 'none'\" />",
            sha256_base64(script->bytes, script->size).text,
            sha256_base64(style->bytes, style->size).text);
}

static struct error *write_page(const struct profile *profile, const struct format_options *options,
                                FILE *out)
{
    AUTO_BUFFER struct buffer template = {0};
    AUTO_BUFFER struct buffer style = {0};
    AUTO_BUFFER struct buffer script = {0};
    bundle_append_template(&template);
    bundle_append_style(&style);
    bundle_append_script(&script);

    const char *rest = template.bytes;
    write_to_next_mark(&rest, out);
    write_policy(&script, &style, out);
    write_to_next_mark(&rest, out);
    fprintf(out, "<style>%s</style>", style.bytes);
    write_to_next_mark(&rest, out);
    fputs(PROFILE_START, out);
    saved_write(profile, out);
    fputs(SCRIPT_END "\n" DIGEST_START, out);
    digest_write(profile, options, out);
    fputs(SCRIPT_END, out);
    write_to_next_mark(&rest, out);
    fprintf(out, "<script type=\"module\">%s" SCRIPT_END "%s", script.bytes, rest);
    return NULL;
}

const struct format format_html = {
    .name = "html",
    .endings = {".html", ".htm"},
    .summary = "the viewer, in one page that holds the whole profile",
    .omits_small = true,
    .write = write_page,
};

struct error *page_read(const char *text, size_t size, struct profile **profile)
{
    const char *start = size ? memmem(text, size, PROFILE_START, strlen(PROFILE_START)) : NULL;
    if (!start)
        return error_create(ERROR_MALFORMED, "this page holds no profile; only the pages that "
                                             "run, attach and report write can be read back");
    start += strlen(PROFILE_START);
    const char *end = memmem(start, (size_t)(text + size - start), SCRIPT_END, strlen(SCRIPT_END));
    if (!end)
        return error_create(ERROR_MALFORMED,
                            "the page ends inside its profile (was it cut short?)");
    return error_context(saved_read(start, (size_t)(end - start), profile), "in the page's data");
}
