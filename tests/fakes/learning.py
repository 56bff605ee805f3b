"""A rule-based stand-in for the learning model: `model.structured = scripted_learning`.

It proposes each clause outside a question that starts with "I", "My" or "Call me", word for word,
and takes a bare answer to "Which city" for a home. It finds no two facts alike, which leaves
linking to the product's own rules.
"""

import json
import re

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_JOINT = re.compile(r",? (?:and|but) (?=I\b|[Mm]y )|, (?=I\b|[Mm]y )")
_FIRST_PERSON = re.compile(r"(?:I|my|call me)\b", re.IGNORECASE)
_KINDS = {
    "city": r"I (?:live in|moved to) ",
    "name": r"(?:call me|my name is) ",
    "occupation": r"I work as an? ",
    "time_zone": r"my time zone is ",
    "instruction": r"I (?:prefer|want) \w+ answers",
    "preference": r"I (?:\w+ )?(?:like|love|hate)d?\b|I(?:'m| am) (?:vegan|allergic)",
}


def scripted_learning(request):
    if request.schema_name == "comparison":
        return {"links": []}
    asked = json.loads(request.texts[-1])
    if request.schema_name == "team_facts":
        return {"facts": team_facts_in(asked["conversations"])}
    message = asked["message"]
    if message.isalpha() and "Which city" in str(asked.get("earlier", [])[-1:]):
        return {"facts": [proposal(message, f"I live in {message}", "city")]}
    sentences = [each for each in _SENTENCE_END.split(message) if not each.endswith("?")]
    clauses = [clause.strip(" .!;") for each in sentences for clause in _JOINT.split(each)]
    return {"facts": [proposal(clause) for clause in clauses if _FIRST_PERSON.match(clause)]}


def proposal(quote, text=None, kind=None, english="", ends=""):
    """One item of the model's answer."""
    kinds = (kind for kind, start in _KINDS.items() if re.match(start, quote, re.IGNORECASE))
    kind = kind or next(kinds, "fact")
    return {"quote": quote, "text": text or quote, "english": english, "ends": ends, "kind": kind}


def team_facts_in(conversations):
    """Propose each new message with "Decision:" as a team fact, and each with "I" as personal."""
    return [
        proposal(said["text"].rpartition("Decision: ")[2].rstrip("."))
        | {"kind": "team" if "Decision:" in said["text"] else "personal"}
        | {"message": said["message"]}
        for conversation in conversations
        for said in conversation
        if "earlier" not in said and re.search(r"Decision:|\bI\b", said["text"])
    ]
