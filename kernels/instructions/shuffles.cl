/* Exchanges between the lanes of a segment. */
TEST
{
    EACH_ROUND {
        const uint value = OPERAND(0);
        note(trace, exchange(value, lane ^ round, lane, shared));
        note(trace, exchange(value, lane + round, lane, shared));
        note(trace, exchange(value, round, lane, shared));
        note(trace, exchange(value, OPERAND(1), lane, shared));
        uint sum = value;
        for (uint distance = 1; distance < SEGMENT; distance *= 2) {
            const uint before = exchange(sum, lane - distance, lane, shared);
            sum += lane % SEGMENT >= distance ? before : 0;
        }
        note(trace, sum);
        note(trace, ballot(value & 1, lane, shared));
    }
}
