#include "html/page.h"

#include "html/digest.h"
#include "html/source.h"
#include "profile/saved.h"
#include "util/embed.h"

#include <nettle/base64.h>
#include <nettle/sha2.h>

/* Each comment of the template marks a place to fill. The makefile joins the modules in a script.
 */
EMBED(page_template, "html/page.html");
EMBED(page_style, "html/page.joined");
EMBED(page_script, "html/viewer.joined");

#define PROFILE_START "<script type=\"application/json\" id=\"lisp-perf-profile\">"
#define DIGEST_START "<script type=\"application/json\" id=\"lisp-perf-digest\">"
#define SOURCE_START "<script type=\"application/json\" id=\"lisp-perf-source\">"
#define SCRIPT_END "</script>"

/* Writes the template up to its next comment, and steps over that. */
static void write_to_next_mark(const char **template, FILE *out)
{
    const char *mark = strstr(*template, "<!--");
    fwrite(*template, 1, (size_t)(mark - *template), out);
    *template = strstr(mark, "-->") + strlen("-->");
}

struct policy_hash {
    char text[BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE) + 1];
};

static struct policy_hash policy_hash(const char *text)
{
    struct sha256_ctx state;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&state);
    sha256_update(&state, strlen(text), (const uint8_t *)text);
    sha256_digest(&state, sizeof digest, digest);
    struct policy_hash hash = {""};
    base64_encode_raw(hash.text, sizeof digest, digest);
    return hash;
}

/* Only this script and this style sheet may run, and nothing may be fetched or sent. */
static void write_policy(FILE *out)
{
    fprintf(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; "
            "form-action 'none'\" />",
            policy_hash(page_script).text, policy_hash(page_style).text);
}

/* Machine code is the program too, and may spell its short strings. */
static void write_without_code(const struct profile *profile, FILE *out)
{
    AUTO_FREE struct code *codes = allocate(profile->codes.count, sizeof *codes);
    for (size_t i = 0; i < profile->codes.count; i++)
        codes[i] = (struct code){profile->codes.items[i].function, profile->codes.items[i].address};
    struct profile bare = *profile;
    bare.codes.items = codes;
    saved_write(&bare, out);
}

static void write_source(const struct profile *profile, const struct format_options *options,
                         FILE *out)
{
    bool has_places = profile->codes.count;
    vector_each (function, &profile->functions)
        has_places |= function->line != 0;
    if (options->source == SOURCE_NONE || !has_places)
        return;
    fputs("\n" SOURCE_START, out);
    size_t definitions = source_write(profile, options->source, out);
    fputs(SCRIPT_END, out);
    if (options->definitions_held)
        *options->definitions_held = definitions;
}

void page_write(const struct profile *profile, const struct format_options *options,
                const struct diff *diff, FILE *out)
{
    const char *rest = page_template;
    write_to_next_mark(&rest, out);
    write_policy(out);
    write_to_next_mark(&rest, out);
    fprintf(out, "<style>%s</style>", page_style);
    write_to_next_mark(&rest, out);
    fputs(PROFILE_START, out);
    (options->omits_code ? write_without_code : saved_write)(profile, out);
    fputs(SCRIPT_END "\n" DIGEST_START, out);
    digest_write(profile, options, diff, out);
    fputs(SCRIPT_END, out);
    if (!diff)
        write_source(profile, options, out);
    write_to_next_mark(&rest, out);
    fprintf(out, "<script type=\"module\">%s" SCRIPT_END "%s", page_script, rest);
}

static struct error *write_page(const struct profile *profile, const struct format_options *options,
                                FILE *out)
{
    page_write(profile, options, NULL, out);
    return NULL;
}

const struct format format_html = {
    .name = "html",
    .endings = {".html", ".htm"},
    .summary = "the viewer, in one page that holds the whole profile",
    .audience = AUDIENCE_PEOPLE,
    .omits_small = true,
    .has_threads = true,
    .reads_back = true,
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
