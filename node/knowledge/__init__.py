"""Operations on units: proposing, voting, reviewing, querying, importing."""
