"""A rule-based stand-in for the learning model: `model.structured = scripted_learning`.

It proposes each clause that starts with "I", "My" or "Call me", word for word, and finds no two
facts alike, which leaves linking to the product's own rules.
"""

import json
import re

_BREAK = re.compile(r"[.!?;]+(?:\s+|$)|\n|,? (?:and|but) (?=I\b|[Mm]y )|, (?=I\b|[Mm]y )")
_FIRST_PERSON = re.compile(r"(?:I|my|call me)\b", re.IGNORECASE)
_KINDS = {
    "city": r"I (?:live in|moved to) ",
    "name": r"(?:call me|my name is) ",
    "preference": r"I (?:\w+ )?(?:like|love|hate)d?\b",
}


def scripted_learning(request):
    if request.schema_name == "comparison":
        return {"links": []}
    message = json.loads(request.texts[-1])["message"]
    clauses = [clause.strip() for clause in _BREAK.split(message)]
    return {"facts": [proposal(clause) for clause in clauses if _FIRST_PERSON.match(clause)]}


def proposal(quote, text=None, kind=None):
    """One item of the model's answer."""
    kinds = (kind for kind, start in _KINDS.items() if re.match(start, quote, re.IGNORECASE))
    return {"quote": quote, "text": text or quote, "kind": kind or next(kinds, "fact")}
