#include "ctl/common/arguments.h"

#include "base/clock.h"
#include "ctl/common/help.h"
#include "ctl/common/when.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define MAX_FLAGS 32
#define FIRST_FLAG 256
#define SEVERAL_NODES "--url names one daemon; for several, run: gpuwatchctl fleet "

static const Flag help_flags[] = {
    {"markdown", NULL, "print the help of every command, as Markdown", true},
    {0},
};

const Subcommand command_help = {
    .name = "help",
    .operands = "[COMMAND]",
    .max_operands = 1,
    .summary = "list the commands, or show one's options and examples",
    .flags = help_flags,
    .examples = (const Example[]){{"events", "Show how to ask for events."}, {0}},
};
const Subcommand command_version = {
    .name = "version",
    .operands = "",
    .summary = "show gpuwatchctl's version",
    .examples = (const Example[]){{"", "Print it."}, {0}},
};

/* The host and port of a URL, as fleet takes them. The caller frees it. */
static char *host_of(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : url;
    return xasprintf("%.*s", (int)strcspn(host, "/"), host);
}

static bool refuse_repeat(Ctl *ctl, const Flag *flag, const char *first, const char *second)
{
    const bool takes_list = text_ends_with(flag->value, "S") || strchr(flag->value, ',');
    AUTO_FREE char *first_host = host_of(first), *second_host = host_of(second);
    if (text_equal(flag->name, "url"))
        ctl_misuse(ctl, SEVERAL_NODES "%.100s,%.100s", first_host, second_host);
    else if (takes_list)
        ctl_misuse(ctl, "--%s is given twice; write --%s %.100s,%.100s", flag->name, flag->name,
                   first, second);
    else
        ctl_misuse(ctl, "--%s is given twice, and takes one value", flag->name);
    return false;
}

static bool store(Ctl *ctl, const Flag *flag)
{
    AUTO_FREE char *name = xstrdup(flag->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    json_t *into = flag->is_local ? ctl->options : ctl->parameters;
    if (flag->value && json_object_get(into, name))
        return refuse_repeat(ctl, flag, json_get_text(into, name), optarg);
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
        ctl_misuse(ctl, "the usage is: gpuwatchctl %s [OPTION]...%s%s; see gpuwatchctl help %s",
                   command->name, *command->operands ? " " : "", command->operands, command->name);
    else if (ctl_option(ctl, "socket") && ctl_option(ctl, "url"))
        ctl_misuse(ctl, "give --socket or --url, not both");
    else if (strstr(command->operands, "HOSTS")) {
        if (ctl_option(ctl, "token_file"))
            ctl_misuse(ctl, "%s sends no token, since reading a node's health needs none",
                       command->name);
    } else if (ctl_option(ctl, "token_file") && !ctl_option(ctl, "url"))
        ctl_misuse(ctl, "--token-file goes with --url; the socket needs no token");
    else if (ctl_option(ctl, "ca_file") && !ctl_option(ctl, "url"))
        ctl_misuse(ctl, "--ca-file goes with --url; the socket needs no TLS");
    return ctl->failure == 0;
}

/* With no scheme it is a host, and perhaps a port and a path. */
static bool complete_url(Ctl *ctl)
{
    const char *url = ctl_option(ctl, "url");
    if (!url)
        return true;
    AUTO_FREE char *host = host_of(url);
    if (strchr(host, ',') || (*host && strchr(host + 1, '[')))
        return !ctl_misuse(ctl, SEVERAL_NODES "'%.200s'", host);
    if (strstr(url, "://"))
        return true;
    const char *bracket = strchr(host, ']');
    const bool is_bare_ipv6 = !bracket && strchr(host, ':') != strrchr(host, ':');
    const bool has_port = !is_bare_ipv6 && strchr(bracket ? bracket : host, ':');
    json_put(ctl->options, "url",
             json_sprintf("%s://%s%s%s%s%s", ctl_option(ctl, "ca_file") ? "https" : "http",
                          is_bare_ipv6 ? "[" : "", host, is_bare_ipv6 ? "]" : "",
                          has_port ? "" : ":" DEFAULT_PORT, url + strlen(host)));
    return true;
}

/* A time before now is sent as such, so that the node's clock counts and not the caller's. */
static void put_time(Ctl *ctl, const char *name, uint64_t usec, bool is_relative, uint64_t now_usec)
{
    if (json_object_get(ctl->parameters, name))
        json_put(ctl->parameters, name,
                 is_relative
                     ? json_sprintf("%sms", format_u64((now_usec - usec) / USEC_PER_MSEC).text)
                     : json_string(format_time(usec).text));
}

static bool convert_times(Ctl *ctl)
{
    const uint64_t now_usec = clock_usec(CLOCK_REALTIME);
    TimeSpan span;
    Error error;
    if (!when_parse_span(json_string_value(json_object_get(ctl->parameters, "since")),
                         json_string_value(json_object_get(ctl->parameters, "until")), now_usec,
                         &span, &error))
        return !ctl_misuse(ctl, "%s", error.text);
    put_time(ctl, "since", span.since_usec, span.since_is_relative, now_usec);
    put_time(ctl, "until", span.until_usec, span.until_is_relative, now_usec);
    return true;
}

static void print_help(Ctl *ctl, const Subcommand *const *commands, const Subcommand *command)
{
    if (command == &command_help && !ctl_option(ctl, "help"))
        command = ctl->operands.count ? find_command(ctl, commands, ctl_operand(ctl, 0)) : NULL;
    if (ctl->failure)
        return;
    if (ctl_option(ctl, "markdown"))
        help_print_markdown(commands);
    else if (command)
        help_print_command(command);
    else
        help_print_overview(commands);
}

static void print_version(const Ctl *ctl)
{
    AUTO_JSON json_t *json = json_pack("{s:s}", "version", PACKAGE_VERSION);
    if (!ctl_print_json(ctl, json))
        puts("gpuwatchctl " PACKAGE_VERSION);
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

    if (ctl_option(ctl, "help") || command == &command_help)
        print_help(ctl, commands, command);
    else if (ctl_option(ctl, "version") || command == &command_version)
        print_version(ctl);
    else if (check(ctl, command) && complete_url(ctl) && convert_times(ctl))
        return command;
    return NULL;
}
