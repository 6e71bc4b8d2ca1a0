#include "ctl/common/arguments.h"

#include "ctl/common/output.h"
#include "model/probe.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define MAX_FLAGS 32
#define FIRST_FLAG 256

static const Flag common_flags[] = {
    {"socket", "PATH", "the daemon's control socket; by default this user's, or the system's",
     true},
    {"url", "URL", "reach it over TCP instead, such as http://node7:10447", true},
    {"token-file", "FILE", "with --url, the token that allows changes", true},
    {"ca-file", "FILE", "with an https --url, the certificates to trust", true},
    {"json", NULL, "print JSON", true},
    {"help", NULL, "show this", true},
    {"version", NULL, "show the version", true},
    {0},
};

static void print_flags(const Flag *flags)
{
    Table table = {.columns = 2};
    for (const Flag *flag = flags; flag->name; flag++) {
        table_add(&table, "--%s %s", flag->name, flag->value ? flag->value : "");
        table_add(&table, "%s", flag->help);
    }
    putchar('\n');
    output_table(&table, "  ");
}

static void print_help(const Subcommand *const *commands, const Subcommand *command)
{
    if (command) {
        say("Usage: gpuwatchctl %s [OPTION]... %s", command->name, command->operands);
        say("Purpose: %s.", command->summary);
        if (command->flags)
            print_flags(command->flags);
        if (strstr(command->operands, "PROBE")) {
            fputs("\nProbes: ", stdout);
            for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++)
                if (!probe_spans_nodes(probe))
                    printf("%s, ", probe_spec(probe)->name);
            puts("all");
        }
    } else {
        puts("Usage: gpuwatchctl [OPTION]... COMMAND [ARGUMENT]...\n\nCommands:");
        Table table = {.columns = 2};
        for (; *commands; commands++) {
            table_add(&table, "%s", (*commands)->name);
            table_add(&table, "%s", (*commands)->summary);
        }
        output_table(&table, "  ");
    }
    print_flags(common_flags);
    if (!command)
        puts(
            "\ncheck and run exit with 0 for go, 1 for no-go and 2 if they cannot tell; bad usage\n"
            "is 64. See gpuwatchctl COMMAND --help for a command's own options.");
}

static bool store(Ctl *ctl, const Flag *flag)
{
    AUTO_FREE char *name = xstrdup(flag->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    json_t *into = flag->is_local ? ctl->options : ctl->parameters;
    if (flag->value && json_object_get(into, name))
        return !ctl_misuse(ctl, "--%s is given twice; give it once, with commas in a list",
                           flag->name);
    return json_object_set_new(into, name, json_string(flag->value ? optarg : "true")) == 0 ||
           !ctl_misuse(ctl, "the value of --%s is not UTF-8", flag->name);
}

/* With no `command`, stops at the first operand. */
static bool read_flags(Ctl *ctl, const Subcommand *command, int argc, char *argv[])
{
    const Flag *const tables[] = {common_flags, command ? command->flags : NULL};
    const Flag *flags[MAX_FLAGS];
    struct option options[MAX_FLAGS + 1] = {0};
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const Flag *flag = tables[i]; flag && flag->name; flag++, count++) {
            flags[count] = flag;
            options[count] =
                (struct option){flag->name, flag->value != NULL, NULL, FIRST_FLAG + count};
        }

    optind = 0;
    for (int found;
         (found = getopt_long(argc, argv, command ? ":h" : "+:h", options, NULL)) != -1;) {
        if (found == 'h')
            json_put_text(ctl->options, "help", "true");
        else if (found < FIRST_FLAG)
            return !ctl_misuse(ctl, "%.80s %s; see gpuwatchctl %s%s--help", argv[optind - 1],
                               found == ':' ? "needs a value" : "is not an option",
                               command ? command->name : "", command ? " " : "");
        else if (!store(ctl, flags[found - FIRST_FLAG]))
            return false;
        ctl->json = ctl_option(ctl, "json") != NULL;
    }
    return true;
}

static const Subcommand *find_command(Ctl *ctl, const Subcommand *const *commands, const char *name)
{
    const Subcommand *nearest = *commands;
    while (*++commands)
        if (text_distance((*commands)->name, name) < text_distance(nearest->name, name))
            nearest = *commands;
    if (text_equal(nearest->name, name))
        return nearest;
    ctl_misuse(ctl, "there is no command \"%.80s\"; the nearest is %s, and --help lists them", name,
               nearest->name);
    return NULL;
}

static bool check(Ctl *ctl, const Subcommand *command)
{
    if (!command)
        ctl_misuse(ctl, "name a command, such as status; --help lists them");
    else if (ctl->operands.count < command->min_operands ||
             ctl->operands.count > command->max_operands)
        ctl_misuse(ctl, "the usage is: gpuwatchctl %s [OPTION]... %s", command->name,
                   command->operands);
    else if (ctl_option(ctl, "socket") && ctl_option(ctl, "url"))
        ctl_misuse(ctl, "give --socket or --url, not both");
    else if (ctl_option(ctl, "token_file") && !ctl_option(ctl, "url"))
        ctl_misuse(ctl, "--token-file goes with --url; the socket needs no token");
    else if (ctl_option(ctl, "ca_file") && !ctl_option(ctl, "url"))
        ctl_misuse(ctl, "--ca-file goes with --url; the socket needs no TLS");
    return ctl->failure == 0;
}

const Subcommand *arguments_parse(Ctl *ctl, const Subcommand *const *commands, int argc,
                                  char *argv[])
{
    if (!read_flags(ctl, NULL, argc, argv))
        return NULL;
    const int first = optind;
    const Subcommand *command = first < argc ? find_command(ctl, commands, argv[first]) : NULL;
    if (first < argc && (!command || !read_flags(ctl, command, argc - first, argv + first)))
        return NULL;
    for (int i = first + optind; command && i < argc; i++)
        text_list_add(&ctl->operands, argv[i]);

    if (ctl_option(ctl, "help"))
        print_help(commands, command);
    else if (ctl_option(ctl, "version"))
        puts("gpuwatchctl " PACKAGE_VERSION);
    else if (check(ctl, command))
        return command;
    return NULL;
}
