/* Follows pointers through 16 KiB of constant memory, which has caches of its own. */
#define WORDS 4096
#define WORD(i) (((i) ^ 0x5bd1e995u) * 0x9e3779b1u)
#define WORDS_4(i) WORD(i), WORD(i + 1), WORD(i + 2), WORD(i + 3)
#define WORDS_16(i) WORDS_4(i), WORDS_4(i + 4), WORDS_4(i + 8), WORDS_4(i + 12)
#define WORDS_64(i) WORDS_16(i), WORDS_16(i + 16), WORDS_16(i + 32), WORDS_16(i + 48)
#define WORDS_256(i) WORDS_64(i), WORDS_64(i + 64), WORDS_64(i + 128), WORDS_64(i + 192)
#define WORDS_1024(i) WORDS_256(i), WORDS_256(i + 256), WORDS_256(i + 512), WORDS_256(i + 768)

__constant uint table[WORDS] = {WORDS_1024(0), WORDS_1024(1024), WORDS_1024(2048),
                                WORDS_1024(3072)};

TEST
{
    uint word = 0;
    EACH_ROUND {
        word = table[(word + OPERAND(0)) % WORDS];
        note(trace, word);
    }
}
