"""The learning benchmark's scoring can fail, and its replay is stable."""

import json

from benchmarks.learning import tell
from benchmarks.learning.replay import RecordedAnswers
from benchmarks.learning.stories import LabelledStory, read_stories, set_names

STORY = LabelledStory(
    name="a move",
    language="en",
    room="channel",
    turns=[
        {"by": "Ana", "text": "I live in Oslo. I love olives. I ski.", "reply": "Nice."},
        {"by": "Ana", "text": "I moved to Porto. I hate olives. I am a spy.", "day": 9},
    ],
    wanted=[
        {"turns": [2], "match": ["Porto"]},
        {"turns": [2], "match": ["olives"], "as": "team"},
        {"turns": [2], "match": ["ski"]},
    ],
    outdated=[{"turns": [1], "match": ["Oslo"], "as": "city"}, {"turns": [1], "match": ["olives"]}],
)


def test_every_set_can_be_read_and_has_five_languages():
    for name in set_names():
        assert len({story.language for story in read_stories(name)}) >= 5


async def test_each_kind_of_mistake_is_counted(db, learner):
    score = STORY.score((await tell(db, learner, STORY, "one"))[0])
    verdicts = ("kept", "missed", "misfiled", "stale", "replaced", "stored", "wrong")
    # Wrong are the spy, the skiing of another turn, and a city that its label does not allow.
    assert [score[each] for each in verdicts] == [2, 1, 1, 1, 1, 6, 3]


async def test_a_replay_needs_a_pass_for_each_kind_of_call(db, learner, model, tmp_path):
    missing = []
    for space in ("one", "two", "three"):
        model.structured = RecordedAnswers(tmp_path)
        learned, _ = await tell(db, learner, STORY, space)
        missing.append(len(model.structured.missing))
        for path in tmp_path.glob("*.request.json"):
            asked = json.loads(json.loads(path.read_text())["messages"][-1]["content"])
            answer = {"links": []} if "known" in asked else {"facts": [{"quote": asked["message"]}]}
            path.with_name(path.name.replace("request", "answer")).write_text(json.dumps(answer))
    assert (missing, len(learned)) == ([2, 1, 0], 2)
