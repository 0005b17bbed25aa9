#include "tests/symbols/elf/module_support.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUILD "gcc -O2 -g -fPIC -shared -o a.so \"$F/inlines.c\" "
#define BUILD_WITH_ID BUILD "-Wl,--build-id=0xabcdef01 "
#define BUILD_OTHER BUILD "-Douter=impostor -Wl,--build-id=0x12345678 "

static const struct build_id id = {4, {0xab, 0xcd, 0xef, 0x01}};

static bool has_outer(struct module *module)
{
    return module && address_of(module, "outer");
}

static void restart(struct workshop *shop, const char *symfs)
{
    module_set_destroy(shop->set);
    shop->set = module_set_create(&(struct module_options){.symfs = symfs});
}

TEST(a_file_with_another_build_id_is_refused_with_a_remedy)
{
    WORKSHOP("gcc");
    workshop_run(&shop, BUILD_OTHER);
    CHECK(!module_set_open(shop.set, &(struct module_request){shop.path, id}));
    CHECK(strstr(module_set_complaint(shop.set, shop.path), "not the one that was recorded"));
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

TEST(a_module_is_closed_once_it_is_not_wanted)
{
    WORKSHOP("gcc");
    workshop_run(&shop, BUILD_WITH_ID);
    size_t before = open_descriptors();
    struct module *module = workshop_module(&shop);
    CLEANUP(word_map_deinit) struct word_map wanted = {0};
    word_map_put(&wanted, (uintptr_t)module);
    module_set_keep(shop.set, &wanted);
    CHECK(workshop_module(&shop) == module && has_outer(module));
    CHECK(open_descriptors() > before);
    module_set_keep(shop.set, &(struct word_map){0});
    CHECK(open_descriptors() == before);
    CHECK(has_outer(workshop_module(&shop)));
}

TEST(a_build_id_that_perf_padded_with_zeros_matches)
{
    WORKSHOP("gcc");
    workshop_run(&shop, BUILD_WITH_ID);
    struct module_request request = {shop.path, id};
    request.build_id.size = 20;
    struct module *module = module_set_open(shop.set, &request);
    CHECK(has_outer(module));
    CHECK(workshop_module(&shop) == module);
}

TEST(without_a_build_id_the_inode_and_the_time_must_fit)
{
    WORKSHOP("gcc");
    workshop_run(&shop, BUILD);
    struct stat status;
    CHECK(stat(shop.path, &status) == 0);
    struct module_request request = {shop.path, .inode = status.st_ino + 1};
    CHECK(!module_set_open(shop.set, &request));
    request = (struct module_request){shop.path, .inode = status.st_ino, .live_pid = getpid()};
    request.mapped_by = clock_read(CLOCK_REALTIME) - 600 * SECOND;
    CHECK(!module_set_open(shop.set, &request));
    request.mapped_by = clock_read(CLOCK_REALTIME);
    CHECK(has_outer(module_set_open(shop.set, &request)));
}

TEST(symfs_holds_both_files_and_debug_files)
{
    WORKSHOP("gcc objcopy");
    workshop_run(&shop,
                 BUILD_WITH_ID "-fvisibility=hidden; D=usr/lib/debug/.build-id/ab; mkdir -p $D;"
                               "objcopy --only-keep-debug a.so $D/cdef01.debug; objcopy -S a.so");
    restart(&shop, shop.folder);
    CHECK(has_outer(module_set_open(shop.set, &(struct module_request){"/a.so", id})));
    /* Nothing shows that a file of this machine is the recorded one. */
    CHECK(!module_set_open(shop.set, &(struct module_request){shop.path}));
}

TEST(perfs_cache_has_the_file_that_was_replaced)
{
    WORKSHOP("gcc");
    workshop_run(&shop,
                 BUILD_WITH_ID "; D=.build-id/ab/cdef01; mkdir -p $D; mv a.so $D/elf;" BUILD_OTHER);
    setenv("PERF_BUILDID_DIR", shop.folder, 1);
    restart(&shop, NULL);
    unsetenv("PERF_BUILDID_DIR");
    CHECK(has_outer(module_set_open(shop.set, &(struct module_request){shop.path, id})));
}

TEST(what_is_no_elf_file_gives_no_module)
{
    WORKSHOP("mkfifo");
    const char *const makers[] = {"mkfifo a.so", "rm a.so; : >a.so", "printf '\\177ELF' >a.so",
                                  "rm a.so; mkdir a.so"};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        workshop_run(&shop, makers[i]);
        restart(&shop, NULL);
        CHECK(!module_set_open(shop.set, &(struct module_request){shop.path}));
    }
}

TEST(a_file_that_changes_under_us_lends_no_name)
{
    WORKSHOP("gcc");
    const char *const changes[] = {": >a.so", BUILD_OTHER "-o b.so; cat b.so >a.so"};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        workshop_run(&shop, BUILD_WITH_ID "; touch -t 200001010000 a.so");
        restart(&shop, NULL);
        struct module *module = workshop_module(&shop);
        workshop_run(&shop, changes[i]);
        CHECK(!address_of(module, "impostor") && !address_of(module, "outer"));
        CHECK(!module_code(module, 0, 16));
    }
}

TEST(a_live_processs_library_survives_being_overwritten)
{
    WORKSHOP("gcc");
    workshop_run(&shop, BUILD_WITH_ID);
    struct module *module =
        module_set_open(shop.set, &(struct module_request){shop.path, id, .live_pid = getpid()});
    workshop_run(&shop, BUILD_OTHER "-o b.so; cat b.so >a.so");
    CHECK(has_outer(module));
}

/* The request comes with `start` set to an address in the mapping. */
static void describe_mapping(void *context, const struct process_region *region)
{
    struct module_request *request = context;
    if (region->start <= request->start && request->start < region->end) {
        request->start = region->start;
        request->offset = region->offset;
    }
}

/* A request with no size cannot be served by /proc/PID/map_files, as without privilege. */
static void check_found_in_memory(struct workshop *shop, const char *build)
{
    uint8_t byte;
    if (!process_read(getpid(), (uintptr_t)&id, &byte, 1) && errno == ENOSYS)
        SKIP("there is no process_vm_readv, as under qemu-user");
    workshop_run(shop, build);
    void *library = dlopen(shop->path, RTLD_NOW);
    CHECK(library);
    uint64_t function = (uintptr_t)dlsym(library, "outer"), address;
    struct module_request request = {shop->path, id, .live_pid = getpid(), .start = function};
    CHECK_OK(process_each_region(getpid(), describe_mapping, &request));
    workshop_run(shop, "rm a.so;" BUILD_OTHER);
    struct module *module = module_set_open(shop->set, &request);
    dlclose(library);
    CHECK(module && module_address(module, function - request.start + request.offset, &address));
    CHECK_EQUAL(address, address_of(module, "outer"));
    CHECK(module_frame_rule(module, address));
}

TEST(a_deleted_library_is_read_from_the_memory_of_its_process)
{
    WORKSHOP("gcc");
    check_found_in_memory(&shop, BUILD_WITH_ID);
}

TEST(so_is_a_deleted_library_that_lld_linked)
{
    WORKSHOP("gcc ld.lld");
    check_found_in_memory(&shop, BUILD_WITH_ID "-fuse-ld=lld");
}

TEST(our_vdso_stands_only_for_that_of_this_kernel)
{
    if (!getauxval(AT_SYSINFO_EHDR))
        SKIP("this process has no vdso, as under qemu-user");
    struct module_request request = {"[vdso]", .start = UINT64_C(0x7f0000000000)};
    struct module_set *here = module_set_create(&(struct module_options){0});
    struct module_set *there =
        module_set_create(&(struct module_options){.is_other_machine = true});
    struct module *vdso = module_set_open(here, &request);
    CHECK(vdso &&
          (address_of(vdso, "__vdso_gettimeofday") || address_of(vdso, "__kernel_gettimeofday")));
    CHECK(!module_set_open(there, &request));
    request.build_id = id;
    CHECK(!module_set_open(here, &request));
    module_set_destroy(here);
    module_set_destroy(there);
}
