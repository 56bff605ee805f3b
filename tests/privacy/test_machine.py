from tests.conftest import SECRET_KEY
from tests.privacy.machine import tell_stories

WAYS_INTO_A_PROMPT = ["same thread", "same room", "own words", "own open words", "shared", "note"]


def test_no_marker_strays_survives_or_is_lost(database_url):
    """`python -m tests.privacy` runs far more of this, or shows that it can fail."""
    tally = tell_stories(database_url, SECRET_KEY, first_seed=3, stories=4)
    for seed in range(4, 10):  # any change to the machine draws other stories, which may miss a way
        if not all(tally[f"prompt holds: {way}"] for way in WAYS_INTO_A_PROMPT):
            tell_stories(database_url, SECRET_KEY, seed, stories=2, tally=tally)

    assert tally["errors"] == 0
    assert [way for way in WAYS_INTO_A_PROMPT if not tally[f"prompt holds: {way}"]] == []
    assert tally["checked: a summary's prompt"]
    assert tally["step: become_guest"] and tally["lookups failed"]
    assert tally["messages fetched"]
    assert tally["read_file refused"] and tally["read_file returned markers"]
    assert tally["erasure lands at: answer"]
    assert tally["erasure lands at: learning"]
