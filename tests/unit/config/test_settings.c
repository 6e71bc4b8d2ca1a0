#include "suites.h"

#include "base/file.h"
#include "config/settings_file.h"
#include "core/state/selector.h"

#include <string.h>
#include <sys/mman.h>

static bool read_bytes(Settings *settings, const char *bytes, size_t length, Error *error)
{
    AUTO_CLOSE int fd = memfd_create("settings", MFD_CLOEXEC);
    ck_assert_int_eq(write(fd, bytes, length), (ssize_t)length);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    settings_init(settings);
    return settings_read_file(settings, path, error);
}

static const char *const alike[] = {
    "[daemon]\nstate_dir = /a b#c\n[probe.correctness]\ninterval = 90s\n",
    "\xef\xbb\xbf[daemon]\r\nstate_dir=/a b#c\r\n\r\n[probe.correctness]\r\ninterval=90",
    "[daemon]\rstate_dir = /a b#c\r[probe.correctness]\rinterval = 1m30s\r",
    "  [ DAEMON ] # here\n\tState_Dir\t=\t/a b#c\t# note\n [Probe.Correctness]\n interval=90\n",
    "[daemon]\nsocket = s\n  state_dir : /a b#c ; note\n[probe.correctness]\ninterval = 1.5m\n",
    "[daemon]\nstate_dir\u00a0=\u00a0/a\u00a0b#c\n[probe.correctness]\ninterval = 90\u00a0s\n",
    "daemon.state_dir = \"/a b#c\" # note\nprobe.correctness.interval = '90s'\n",
    "[daemon]\nsocket = s\n\fstate_dir = /a b#c\v# caf\xe9\n\xef\xbb\xbf[probe.correctness]\n"
    "\f\n\vinterval = 90\n",
    "[daemon]\n[probe.correctness]\n[daemon]\nstate_dir = /a b#c\n"
    "[                                        probe.correctness   ]\ninterval = 90\n",
};

START_TEST(files_as_people_save_them_read_alike)
{
    Settings settings;
    Error error = {""};
    ck_assert_msg(read_bytes(&settings, alike[_i], strlen(alike[_i]), &error), "%s", error.text);
    ck_assert_str_eq(settings.state_dir, "/a b#c");
    ck_assert_uint_eq(settings.policy.probes[PROBE_CORRECTNESS].interval_usec, 90 * USEC_PER_SEC);
    settings_done(&settings);
}

static const char *const refused[][2] = {
    {"[daemon]\n\nlissen = :1\n",
     ":3: there is no setting \"daemon.lissen\"; the nearest is daemon.listen"},
    {"[daemon]\r\nexpect = 8\r\n",
     ":2: there is no setting \"daemon.expect\"; the nearest is devices.expect"},
    {"[health]\nslow_percent = 5,5\n", ":2: health.slow_percent cannot be \"5,5\""},
    {"[history]\nkeep = 1d\nkeep = 2d\n", ":3: history.keep is set twice"},
    {"[history]\nkeep = 600M\n", "M could mean months"},
    {"[history]\nkeep = 90\n", "from 1h"},
    {"[history]\nmax_size = 1KiB\n", "from 256KiB to 1TiB"},
    {"[probe.correctness]\ninterval = 0\n", "from 10ms to 3650d, or off"},
    {"[probe.correctness]\ntimeout = off\n", ":2: probe.correctness.timeout cannot be"},
    {"[devices]\nexclude =\n", "not a device selector"},
    {"[devices]\nexclude = 0 1\n", "\"0 1\" is not a device selector"},
    {"[devices]\nexclude = nmae:x\n", "not a device selector"},
    {"[daemon]\nlisten = ::1:80\n", "[::1]:10447"},
    {"[daemon]\nlisten = x:65536\n", "HOST:PORT"},
    {"[daemon]\nsocket = ~/s\n", "with no ~"},
    {"[daemon]\nsocket = \"/a #b\"\n", ":2: quotes must enclose"},
    {"[daemon]\nlisten\n", ":2: expected \"key = value\""},
    {"[command.hbm]\nrun = x\n", "a name of our own"},
    {"[command.a b]\nrun = x\n", "a command's name is"},
    {"[command]\nrun = x\n", "the nearest is command.NAME.run"},
    {"[command.a]\ntimeot = 1\n", "the nearest is command.NAME.timeout"},
    {"[command.a]\nrun = x 'y #z'\n", "close the quote"},
    {"[command.a]\nrun =\n", "name a program"},
    {"[command.a]\nrun = x\n[command.A]\nrun = y\n", "set twice"},
    {"[probe.llm]\nsize = 70b\n", "8b (4096)"},
    {"probe.gemm.shapes = 4,096\n", "no thousands separator"},
    {"probe.gemm.shapes = 8,192\n", "no thousands separator"},
    {"probe.gemm.shapes = 64x64x262,144\n", "no thousands separator"},
    {"probe.gemm.shapes = 8,192x64x64\n", "no thousands separator"},
    {"probe.gemm.shapes = 64\nprobe.gemm.shapes = 64x64x64\n", "is there twice"},
    {"command.a.devices = 0\ncommand.a.devices = none\n", "an earlier line names devices"},
    {"[daemon\n", ":1: a heading is"},
    {"[devices] expect = 8\n", ":1: a heading is"},
    {"[devices] exclude = [0]\n", ":1: a heading is"},
    {"[probe.correctness                                 x]\ninterval = 1\n",
     ":2: there is no setting"},
    {"[history]\nkeep = 1d\n[daemon]\n[History]\nkeep = 2d\n", ":5: history.keep is set twice"},
    {"[devices]\nexclude = 0\n\f1\n", ":3: expected \"key = value\""},
    {"[daemon]\nlisten 127.0.0.1:80\n", ":2: expected \"key = value\""},
    {"daemon.state_dir == /a\n", ":1: a single ="},
    {"daemon.state_dir := /a\n", ":1: a single ="},
    {"daemon.state_dir => /a\n", ":1: a single ="},
    {"daemon.state_dir = \u201c/a\u201d\n", ":1: \u201c does not quote"},
    {"daemon.state_dir = `/a`\n", ":1: ` does not quote"},
    {"daemon.state_dir = /a\"\n", ":1: quotes must enclose"},
    {"daemon.state_dir = /a# note\n", "quote the \"#\""},
    {"daemon.state_dir = /a;\n", "quote the \";\""},
    {"daemon.state_dir = /a // note\n", "quote the \"//\""},
    {"daemon.state_dir = /a\\\n  /b\n", ":1: a backslash does not continue"},
    {"daemon.state_dir = $STATE_DIRECTORY\n", "variables are not expanded"},
    {"daemon.state_dir = /home/$USER/a\n", "variables are not expanded"},
    {"daemon.state_dir = /caf\xe9\n", ":1: the byte 0xE9 is not UTF-8"},
    {"daemon.state_dir = /a\u200b\n", "U+200B, in the value of \"daemon.state_dir\"; remove"},
    {"daemon.state_dir =\u202f/a\n", "U+202F"},
    {"daemon.state_dir = /a\x1a", "U+001A"},
    {"# note\u2028daemon.state_dir = /a\n", ":1: U+2028 does not end a line"},
    {"devices.exclude = name:\"A100\", 0\n", "no quotes or *"},
    {"devices.exclude = name:\u201cA100\u201d\n", "does not quote"},
    {"devices.exclude = arch:gfx9*\n", "no quotes or *"},
    {"command.a.run = x \u201cy z\u201d\n", "does not quote"},
    {"command.a.run = x \u2013y\n", "typographic dash"},
    {"command.a.run = cd /a; make\n", "quote the \";\""},
    {"command.a.run = ibstat | grep -q Active\n", "write sh -c"},
    {"command.a.run = a && b\n", "quote the \"&&\""},
    {"command.a.run = a||b\n", "quote the \"||\""},
    {"command.a.run = a;b\n", "write sh -c"},
    {"command.a.run = a ; b\n", "write sh -c"},
    {"command.a.run = a 2>&1\n", "write sh -c"},
    {"command.a.run = a <in\n", "write sh -c"},
    {"command.a.run = a &\n", "write sh -c"},
    {"command.a.run = test -n $(b)\n", "write sh -c"},
    {"devices.include = 0, 1-2\n", "\"1-2\" is not a device selector"},
    {"devices.exclude = nvidia1\n", "\"nvidia1\" is not a device selector"},
    {"devices.exclude = H100\n", "is not a device selector"},
    {"devices.exclude = GPU-\n", "is not a device selector"},
    {"devices.exclude = pci-slot4\n", "is not a device selector"},
    {"command.a.devices = gpu0\n", "is not a device selector"},
    {"command.a.run = x // note\n", "quote the \"//\""},
    {"command.a.run = /a\\ b\n", "a backslash escapes nothing"},
    {"command.a.run = x \"\\\"y\\\"\"\n", "a backslash escapes nothing"},
    {"command.a.run = \"dcgmi diag\"\n", "quote single words only"},
    {"command.a.run = '/bin/x -v'\n", "quote single words only"},
    {"command.a.run = [\"x\", \"y\"]\n", "no brackets"},
};

START_TEST(a_bad_file_is_refused_with_its_line)
{
    Settings settings;
    Error error;
    ck_assert(!read_bytes(&settings, refused[_i][0], strlen(refused[_i][0]), &error));
    ck_assert_contains(error.text, refused[_i][1]);
    settings_done(&settings);
}

/* Each is close to something that is refused. The words of a command have | between them. */
static const char *const literal[][2] = {
    {"daemon.state_dir = /l\u2019\u00e9t\u00e9/o'b", "/l\u2019\u00e9t\u00e9/o'b"},
    {"daemon.state_dir = /a;b//c$ d:e=f", "/a;b//c$ d:e=f"},
    {"daemon.state_dir = \"/a; \u201cb\u201d#\"", "/a; \u201cb\u201d#"},
    {"daemon.state_dir : /a=b", "/a=b"},
    {"command.a.run = sh -c 'x; `y` \\' //z a\\b # it's", "sh|-c|x; `y` \\|//z|a\\b"},
    {"command.a.run = x '&&' \"a>b;c\"", "x|&&|a>b;c"},
    {"command.a.run = \"/opt/my tool\"", "/opt/my tool"},
    {"command.a.run = [ -n \"\u2013 \u201c\" ]", "[|-n|\u2013 \u201c|]"},
};

START_TEST(odd_values_mean_what_they_say)
{
    Settings settings;
    Error error = {""};
    ck_assert_msg(read_bytes(&settings, literal[_i][0], strlen(literal[_i][0]), &error), "%s",
                  error.text);
    AUTO_FREE char *words = text_list_join(&settings.policy.probes[PROBE_COMMAND].arguments, "|");
    ck_assert_str_eq(settings.state_dir ? settings.state_dir : words, literal[_i][1]);
    settings_done(&settings);
}

START_TEST(a_blank_after_a_selectors_colon_is_not_part_of_it)
{
    const Device device = {.facts = {.name = "Instinct MI300X", .arch = "gfx942"}};
    ck_assert(selector_matches("arch: gfx942", &device));
    ck_assert(selector_matches("name: instinct mi", &device));
    ck_assert(!selector_matches("arch: gfx94", &device));
}

START_TEST(utf16_is_named)
{
    Settings settings;
    Error error;
    ck_assert(!read_bytes(&settings, "\xff\xfe[\0d\0", 6, &error));
    ck_assert_contains(error.text, "save it as UTF-8");
    settings_done(&settings);
}

START_TEST(a_long_line_is_read_whole_or_refused_never_cut)
{
    for (size_t items = 40; items < 1200; items += items < 1000 ? 160 : 1) {
        AUTO_STRBUF StrBuf text = {0};
        strbuf_printf(&text, "# %9000s\n[devices]\nexclude = 123", "a long comment");
        for (size_t i = 1; i < items; i++)
            strbuf_add(&text, ",123");
        strbuf_printf(&text, "%5000s", "# far to the right");
        Settings settings;
        Error error;
        if (read_bytes(&settings, text.data, text.length, &error)) {
            ck_assert_uint_eq(settings.policy.exclude.count, items);
            ck_assert_str_eq(settings.policy.exclude.items[items - 1], "123");
        } else {
            ck_assert_contains(error.text, ":3: the line is over");
#ifdef HAVE_INI_MAX_LINE
            ck_assert_uint_gt(items, 1000);
#endif
        }
        settings_done(&settings);
    }
}

START_TEST(a_list_grows_within_a_layer_and_is_replaced_by_the_next)
{
    static const char text[] = "[daemon]\nlisten = :1, [::1]:2\nlisten = h:3\n";
    Settings settings;
    Error error;
    ck_assert(read_bytes(&settings, text, strlen(text), &error));
    ck_assert_uint_eq(settings.listen.count, 3);
    ck_assert(settings_set(&settings, &(Layer){0}, "daemon.listen", ":4", &error));
    ck_assert_uint_eq(settings.listen.count, 1);
    settings_done(&settings);
}

START_TEST(shapes_and_a_commands_devices_grow_too)
{
    static const char text[] = "[probe.gemm]\nshapes = 256,512\nshapes = 1x2x64,128x2x3, 7\n"
                               "[command.a]\ndevices = 0\ndevices = 2, 3\n";
    Settings settings;
    Error error = {""};
    ck_assert_msg(read_bytes(&settings, text, strlen(text), &error), "%s", error.text);
    const json_t *options = settings.policy.probes[PROBE_GEMM].options;
    ck_assert_str_eq(json_get_text(options, "shapes"),
                     "256x256x256,512x512x512,1x2x64,128x2x3,7x7x7");
    ck_assert_uint_eq(settings.policy.probes[PROBE_COMMAND].devices.count, 3);
    ck_assert(settings_set(&settings, &(Layer){0}, "probe.gemm.shapes", "9", &error));
    ck_assert_str_eq(json_get_text(options, "shapes"), "9x9x9");
    settings_done(&settings);
}

START_TEST(the_changed_settings_are_those_that_differ_and_are_no_secret)
{
    static const char text[] =
        "[daemon]\nlisten = 127.0.0.1:10447\nlisten = :2\ntoken_file = /t\nlog_level = INFO\n"
        "[probe.correctness]\ninterval = 300s\nsize = 64\n[probe.burn]\nduration = 600\n"
        "[health]\nslow_percent = 10\npeer_percent = 20\nminimums = /floors\n[xid]\n079 = Warn\n"
        "[Command.IB]\nRun = ibstat -l\ntimeout = 10m\n";
    Settings settings, running;
    Error error = {""};
    ck_assert_msg(read_bytes(&settings, text, strlen(text), &error), "%s", error.text);
    ck_assert(settings_set(&settings, &(Layer){0}, "health.peer_percent", "15.0", &error));
    AUTO_JSON json_t *changed = settings_changed(&settings);
    AUTO_FREE char *listed = json_dumps(changed, JSON_COMPACT);
    ck_assert_str_eq(listed,
                     "{\"daemon.listen\":\"127.0.0.1:10447, :2\",\"probe.correctness.size\":\"64\","
                     "\"health.slow_percent\":\"10\",\"health.minimums\":\"/floors\","
                     "\"xid.79\":\"warn\",\"command.ib.run\":\"ibstat -l\"}");

    settings_init(&running);
    AUTO_TEXT_LIST TextList fixed = settings_keep_fixed(&settings, &running);
    ck_assert(text_list_contains(&fixed, "daemon.listen"));
    AUTO_JSON json_t *in_force = settings_changed(&settings);
    ck_assert_ptr_null(json_object_get(in_force, "daemon.listen"));
    settings_done(&running);
    settings_done(&settings);
}

START_TEST(the_shipped_file_shows_every_setting_with_its_default)
{
    AUTO_STRBUF StrBuf file = {0};
    ck_assert_int_eq(file_read(SOURCE_DIR "/etc/gpuwatchd.conf", MIB, &file), 0);
    AUTO_JSON json_t *defaults = settings_defaults();
    const char *name;
    json_t *value;
    json_object_foreach (defaults, name, value) {
        const char *initial = json_string_value(value);
        const char *dot = strrchr(name, '.');
        AUTO_FREE char *heading = xasprintf("\n[%.*s]\n", (int)(dot - name), name);
        AUTO_FREE char *line =
            xasprintf("\n#%s = %s%s", dot + 1, initial ? initial : "", initial ? "\n" : "");
        const char *section = strstr(file.data, heading);
        ck_assert_msg(section && strstr(section, line), "%s is not shown", name);
    }
}

START_TEST(library_folders_are_a_list_of_whole_paths)
{
    static const char *const bad[] = {"",      "lib",   "/a,",   "/a /b",
                                      "/a;/b", "~/lib", "/a:$X", "/a/*/lib"};
    Settings settings;
    Layer layer = {0};
    Error error;
    settings_init(&settings);
    ck_assert(settings_set(&settings, &layer, "paths.libraries", "/a, /b c:/d", &error));
    ck_assert(settings_set(&settings, &layer, "paths.libraries", "/e", &error));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        ck_assert_msg(!settings_set(&settings, &layer, "paths.libraries", bad[i], &error), "%s",
                      bad[i]);
    AUTO_FREE char *all = text_list_join(&settings.libraries, "|");
    ck_assert_str_eq(all, "/a|/b c|/d|/e");
    settings_done(&settings);
}

TCase *settings_tests(void)
{
    TCase *tests = tcase_create("settings");
    tcase_add_loop_test(tests, files_as_people_save_them_read_alike, 0, ARRAY_SIZE(alike));
    tcase_add_loop_test(tests, a_bad_file_is_refused_with_its_line, 0, ARRAY_SIZE(refused));
    tcase_add_loop_test(tests, odd_values_mean_what_they_say, 0, ARRAY_SIZE(literal));
    tcase_add_test(tests, a_blank_after_a_selectors_colon_is_not_part_of_it);
    tcase_add_test(tests, utf16_is_named);
    tcase_add_test(tests, library_folders_are_a_list_of_whole_paths);
    tcase_add_test(tests, a_long_line_is_read_whole_or_refused_never_cut);
    tcase_add_test(tests, a_list_grows_within_a_layer_and_is_replaced_by_the_next);
    tcase_add_test(tests, shapes_and_a_commands_devices_grow_too);
    tcase_add_test(tests, the_changed_settings_are_those_that_differ_and_are_no_secret);
    tcase_add_test(tests, the_shipped_file_shows_every_setting_with_its_default);
    return tests;
}
