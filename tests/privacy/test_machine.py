from tests.conftest import SECRET_KEY
from tests.privacy.machine import Machine

WAYS_INTO_A_PROMPT = ["same thread", "same room", "own words", "note", "fetched"]


def test_no_marker_strays_survives_or_is_lost(database_url):
    """`python -m tests.privacy` runs far more of this, or shows that it can fail."""
    with Machine(database_url, SECRET_KEY) as machine:
        ending = machine.tell(2, every_scene=True)

    assert not ending.story, str(ending)
    tally = ending.tally
    assert [way for way in WAYS_INTO_A_PROMPT if not tally[f"prompt holds: {way}"]] == []
    assert tally["links"] and tally["talk heard"] and tally["imported"] and tally["answers stopped"]
    assert tally["change lands at: answer"] or tally["erasure lands at: answer"]
