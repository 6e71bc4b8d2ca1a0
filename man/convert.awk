# Turns a page of docs/ into a man page. Takes pages.tsv (file, name, section, summary), then the page.
# Any further page becomes a section, under its title.
#
# It knows the Markdown that the docs use. Tables become tagged paragraphs, since cells of prose do
# not fit 80 columns, and links become numbered notes.

function fail(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why >"/dev/stderr"
    failed = 1
    exit 1
}

function replace(text, from, to,    done, at) {
    for (done = ""; (at = index(text, from)) > 0; text = substr(text, at + length(from)))
        done = done substr(text, 1, at - 1) to
    return done text
}

function escape(text) {
    return replace(replace(text, "\\", "\\e"), "…", "...")
}

# For what may be pasted into a shell, and so must keep its ASCII.
function literal(text) {
    return replace(replace(replace(escape(text), "-", "\\-"), "'", "\\(aq"), "~", "\\(ti")
}

function reference(file) {
    return "\\fB" names[file] "\\fR(" sections[file] ")"
}

function link(label, target,    file) {
    file = target
    sub(/#.*/, "", file)
    if (file == "" || file in is_included)
        return inline(label)
    # Only the docs are installed beside the man pages.
    if (file ~ /^\.\.\//)
        return inline(label)
    if (!(file in note_numbers))
        notes[note_numbers[file] = ++n_notes] = \
            file in names ? reference(file) : literal(file ~ /:/ ? file : manual "/" file)
    return inline(label) "[" note_numbers[file] "]"
}

function inline(text,    done, span, at) {
    for (done = ""; match(text, /`[^`]+`|\*\*[^*]+\*\*|\[[^]]+\]\([^)]+\)/);) {
        done = done escape(substr(text, 1, RSTART - 1))
        span = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (span ~ /^`/)
            done = done "\\fB" literal(substr(span, 2, length(span) - 2)) "\\fR"
        else if (span ~ /^\*/)
            done = done "\\fI" inline(substr(span, 3, length(span) - 4)) "\\fR"
        else {
            at = index(span, "](")
            done = done link(substr(span, 2, at - 2), substr(span, at + 2, length(span) - at - 2))
        }
    }
    if (text ~ /`|\]\(/)
        fail("an unclosed code span or link in: " text)
    return done escape(text)
}

function put(text) {
    print (text ~ /^[.']/ ? "\\&" : "") text
}

function heading(macro, title) {
    print macro " \"" title "\""
    section = title
    at_top = 1
}

# A page that opens with code has that as its synopsis.
function begin_block(macro, is_code) {
    if (section == "NAME" && is_code)
        heading(".SH", "SYNOPSIS")
    else if (section == "NAME" || section == "SYNOPSIS")
        heading(".SH", "DESCRIPTION")
    if (macro != ".PP" || !at_top)
        print macro
    at_top = 0
}

# Spans may cross lines, so a paragraph is converted whole.
function end_block() {
    if (paragraph != "")
        put(inline(paragraph))
    if (in_code && section != "SYNOPSIS")
        print ".EE\n.RE"
    paragraph = ""
    in_code = n_columns = 0
}

function code_line(text) {
    if (!in_code) {
        end_block()
        begin_block(section == "NAME" ? ".HP 4" : ".PP", 1)
        if (section != "SYNOPSIS")
            print ".RS 4\n.EX"
    } else if (section == "SYNOPSIS")
        print ".HP 4"
    in_code = 1
    put(literal(text))
}

function split_row(line, cells,    count, i) {
    count = split(replace(line, "\\|", SUBSEP), cells, "|") - 2
    for (i = 1; i <= count; i++) {
        cells[i] = replace(cells[i + 1], SUBSEP, "|")
        gsub(/^ +| +$/, "", cells[i])
    }
    return count
}

# The first cell is the tag. The others get a line each, under their column's name unless that
# says no more than "here is the text".
function table_row(line,    cells, i, lines) {
    if (split_row(line, cells) != n_columns)
        fail("this row has not as many cells as its table has columns")
    begin_block(".TP")
    put(inline(cells[1] ~ /^[0-9]+$/ ? columns[1] " " cells[1] : cells[1]))
    for (i = 2; i <= n_columns; i++)
        if (cells[i] != "") {
            if (lines++)
                print ".br"
            put(inline((n_columns == 2 || columns[i] ~ /^(meaning|when)$/ ? "" : columns[i] ": ") cells[i]))
        }
}

BEGIN {
    for (i = 2; i < ARGC; i++) {
        included = ARGV[i]
        sub(/.*\//, "", included)
        is_included[included] = 1
    }
}

FNR == NR {
    split($0, fields, "\t")
    files[++n_files] = fields[1]
    names[fields[1]] = fields[2]
    sections[fields[1]] = fields[3]
    summaries[fields[1]] = fields[4]
    next
}

FNR == 1 && page != "" {
    end_block()
    heading(".SH", toupper(substr($0, 3)))
    is_section = 1
    next
}

FNR == 1 {
    page = FILENAME
    sub(/.*\//, "", page)
    printf ".TH %s %s %s \"%s\"\n", toupper(names[page]), sections[page], day, release
    print ".nr HY 0\n.ds AD l\n.nh\n.ad l" # a hyphen in a path or a setting would mislead
    heading(".SH", "NAME")
    print names[page] " \\- " summaries[page]
    next
}

/^```/ { end_block(); fenced = !fenced; next }
fenced { code_line($0); next }
/^$/ { end_block(); next }
/^    / && paragraph == "" { code_line(substr($0, 5)); next }
/^\|[-|: ]+$/ { next }
/^\|/ && n_columns { table_row($0); next }
/^\|/ { end_block(); n_columns = split_row($0, columns); next }

/^##+ / {
    end_block()
    title = inline(substr($0, length($1) + 2))
    gsub(/\\f[BIR]/, "", title)
    is_major = $1 == "##" && !is_section
    heading(is_major ? ".SH" : ".SS", is_major && $2 !~ /^`/ ? toupper(title) : title)
    next
}

/^(-|[0-9]+\.) / {
    end_block()
    begin_block($1 == "-" ? ".IP \\(bu 2" : ".IP " $1 " 4")
    paragraph = substr($0, length($1) + 2)
    next
}

{
    if (paragraph == "") {
        end_block()
        begin_block(".PP")
    }
    sub(/^ +/, "")
    paragraph = paragraph (paragraph == "" ? "" : " ") $0
}

END {
    if (failed)
        exit 1
    end_block()
    if (n_notes)
        heading(".SH", "NOTES")
    for (i = 1; i <= n_notes; i++)
        print ".IP [" i "] 5\n" notes[i]
    heading(".SH", "SEE ALSO")
    for (i = 1; i <= n_files; i++)
        if (files[i] != page)
            print reference(files[i]) ","
    print literal(manual "/install.md")
}
