"""Operations that await: reads of committed state, and requests that wait or take several steps."""
