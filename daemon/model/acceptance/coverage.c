#include "model/acceptance/coverage.h"

void coverage_note_gap(Result *result, const char *format, ...)
{
    char text[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    text_vformat(text, sizeof text, format, args);
    va_end(args);
    if (!json_object_get(result->values, "not_tested"))
        json_put(result->values, "not_tested", json_array());
    json_array_append_new(json_object_get(result->values, "not_tested"), json_string(text));
}

void coverage_note_nothing_to_test(Result *result)
{
    json_put_bool(result->values, "nothing_to_test", true);
}

void coverage_note_widened(Result *result, const char *format)
{
    json_put_text(result->values, "widened_format", format);
}

static bool library_ran(const char *format, const Result *const *results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        JSON_EACH (shape, json_object_get(results[i]->values, "shapes"))
            if (text_equal(json_get_text(shape, "format"), format) &&
                json_get_real(shape, "library_gflops") > 0)
                return true;
    return false;
}

static void add_line(TextList *out, const char *lead, const char *text)
{
    char line[MESSAGE_SIZE];
    TEXT_FORMAT(line, "%s: %s", lead, text);
    text_list_add(out, line);
}

void coverage_list_gaps(const Result *result, const Result *const *others, size_t n_others,
                        TextList *out)
{
    const json_t *values = result->values;
    if (result->outcome != OUTCOME_PASS) {
        if (!result_went_wrong(result) && !json_get_bool(values, "nothing_to_test"))
            add_line(out, outcome_names[result->outcome], result->message);
        return;
    }
    AUTO_TEXT_LIST TextList noted = json_to_texts(json_object_get(values, "not_tested"));
    for (size_t i = 0; i < noted.count; i++)
        text_list_add(out, noted.items[i]);
    if (*json_get_text(values, "fallback"))
        add_line(out, "tested only by a fallback", json_get_text(values, "fallback"));
    const char *widened = json_get_text(values, "widened_format");
    if (*widened && !library_ran(widened, others, n_others))
        add_line(out, widened,
                 "our kernel runs it on the fp16 units; add the gemm probe, with the vendor's "
                 "library installed, to test its own");
}
