#include "ctl/common/help.h"

#include "ctl/common/output.h"
#include "model/probe.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

const Flag common_flags[] = {
    {"socket", "PATH", "the daemon's control socket; by default this user's, or the system's",
     true},
    {"url", "URL", "reach a daemon over TCP instead: node7, or https://node7:10447", true},
    {"token-file", "FILE", "with --url, the token that allows changes", true},
    {"ca-file", "FILE", "with --url or fleet, use https and trust these certificates", true},
    {"json", NULL, "print JSON", true},
    {"help", NULL, "show the help", true},
    {"version", NULL, "show the version", true},
    {0},
};

static const Example first_steps[] = {
    {"status", "See what is wrong, and what to do next."},
    {"events --since 03:00 --until 03:30", "See what happened in the night."},
    {"jobs --verdict suspect", "List the jobs whose results to distrust."},
    {"help run", "Show a command's options and examples."},
    {0},
};

/* These three return what the caller frees. */
static char *usage_of(const Subcommand *command)
{
    return xasprintf("gpuwatchctl %s [OPTION]...%s%s", command->name, *command->operands ? " " : "",
                     command->operands);
}

static char *command_line_of(const char *name, const Example *example)
{
    return xasprintf("gpuwatchctl %s%s%s", name, *name && *example->arguments ? " " : "",
                     example->arguments);
}

static char *list_probes(void)
{
    StrBuf list = {0};
    for (ProbeId probe = 0; probe < PROBE_COMMAND; probe++)
        if (!probe_spans_nodes(probe))
            strbuf_printf(&list, "%s, ", probe_spec(probe)->name);
    strbuf_add(&list, "all");
    return strbuf_take(&list);
}

static void print_flags(const char *heading, const Flag *flags)
{
    Table table = {.columns = 2};
    for (const Flag *flag = flags; flag->name; flag++) {
        table_add(&table, "--%s %s", flag->name, flag->value ? flag->value : "");
        table_add(&table, "%s", flag->help);
    }
    say("\n%s:", heading);
    output_table(&table, "  ");
}

static void print_examples(const char *name, const Example *examples)
{
    say("\nExamples:");
    for (const Example *example = examples; example->arguments; example++) {
        AUTO_FREE char *line = command_line_of(name, example);
        say("  %s", example->purpose);
        say_command("    ", "%s", line);
    }
}

void help_print_overview(const Subcommand *const *commands)
{
    Table table = {.columns = 2};
    for (; *commands; commands++) {
        table_add(&table, "%s", (*commands)->name);
        table_add(&table, "%s", (*commands)->summary);
    }
    say("Usage: gpuwatchctl [OPTION]... COMMAND [ARGUMENT]...");
    say("\nCommands:");
    output_table(&table, "  ");
    print_flags("Options of every command", common_flags);
    print_examples("", first_steps);
    say("\ncheck and run exit with 0 for go, 1 for no-go and 2 if they cannot tell. Bad usage is "
        "64. The manual is man gpuwatchctl.");
}

void help_print_command(const Subcommand *command)
{
    AUTO_FREE char *usage = usage_of(command), *probes = list_probes();
    say("Usage: %s", usage);
    say("%c%s.", toupper(*command->summary), command->summary + 1);
    if (command->flags)
        print_flags("Options", command->flags);
    if (strstr(command->operands, "PROBE"))
        say("\nProbes: %s", probes);
    if (command->examples)
        print_examples(command->name, command->examples);
    print_flags("Options of every command", common_flags);
}

static void print_table_cell(const char *text)
{
    for (; *text; text++)
        printf("%s%c", *text == '|' ? "\\" : "", *text);
}

static void print_flags_in_markdown(const Flag *flags)
{
    puts("\n| option | meaning |\n|---|---|");
    for (const Flag *flag = flags; flag->name; flag++) {
        printf("| `--%s%s", flag->name, flag->value ? " " : "");
        print_table_cell(flag->value ? flag->value : "");
        fputs("` | ", stdout);
        print_table_cell(flag->help);
        puts(" |");
    }
}

static void print_command_in_markdown(const Subcommand *command)
{
    AUTO_FREE char *usage = usage_of(command), *probes = list_probes();
    printf("\n## `%s`\n\n    %s\n\n%c%s.\n", command->name, usage, toupper(*command->summary),
           command->summary + 1);
    if (strstr(command->operands, "PROBE"))
        printf("The probes are %s.\n", probes);
    if (command->flags)
        print_flags_in_markdown(command->flags);
    if (!command->examples)
        return;
    puts("\n```sh");
    for (const Example *example = command->examples; example->arguments; example++) {
        AUTO_FREE char *line = command_line_of(command->name, example);
        printf("# %s\n%s\n", example->purpose, line);
    }
    puts("```");
}

void help_print_markdown(const Subcommand *const *commands)
{
    puts("# Commands\n\n"
         "This is what `gpuwatchctl help COMMAND` prints for each command of "
         "[gpuwatchctl](gpuwatchctl.md).\nEvery command takes these options:");
    print_flags_in_markdown(common_flags);
    for (; *commands; commands++)
        print_command_in_markdown(*commands);
}
