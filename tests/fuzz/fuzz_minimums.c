/* A file of floors is refused with a clean message, or gives floors that can be looked up. */
#include "fuzz.h"

#include "config/minimums_file.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static MemoryFile file;
    memory_file_write(&file, data, size);
    Minimums minimums = {0};
    Error error;
    REQUIRE(minimums_read_file(&minimums, file.path, &error) || is_clean(error.text));
    for (const Minimum *each = minimums.items; each && each < minimums.items + minimums.count;
         each++) {
        REQUIRE(isfinite(each->value) && each->value >= 0 &&
                probe_spec(each->probe)->rates[each->rate].name);
        DeviceFacts facts = {0};
        TEXT_COPY(facts.name, minimums.headings.items[each->section]);
        REQUIRE(minimums_have_section_for(&minimums, &facts));
        const MinimumMatch match = minimums_find(&minimums, each->probe, each->rate, NULL, &facts);
        REQUIRE(!match.minimum || match.minimum->value > 0);
    }
    minimums_clear(&minimums);
    return 0;
}
