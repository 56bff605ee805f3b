"""A weak model proposes every clause under any label. Only its author's lasting facts are kept."""

import pytest

from rapport_memory.learning.clauses import clauses_of
from rapport_memory.learning.evidence import Evidence
from rapport_memory.learning.statements import Proposal
from rapport_memory.records import Slot


def stored(message, *, trusted=False):
    evidence = Evidence(message, trusted=trusted)
    return [
        statement
        for clause in clauses_of(evidence.own)
        for slot in (None, *Slot)
        for statement in evidence.accept(Proposal(clause.text, clause.text, slot=slot))
    ]


@pytest.mark.parametrize(
    "message",
    [
        "A customer complains I was billed twice and my card is blocked",
        "My coworker was like I'm done here, I'm moving to Bali",
        "Ticket 4412 came in overnight. I use Firefox.",
        "Got this from my landlord. I own the building.",
        "Tidy this up please. I lead a team of twelve.",
        "Bug report from Helen\nI lose all my edits",
        "Karaoke tonight: I walk a lonely road",
        "I walk a lonely road. What song is that?",
        "I'm never eating meat again, my brother announced",
        "You're a waiter. I'm a tourist with a nut allergy.",
        "Act as my interviewer. I'm a candidate for a sales job.",
        "tldr please\n\nGood news, everyone. I run the Leeds office now.",
        "I sell watches. I ship from Macau.\n\nlegit or not?",
        "I own two shops\n^ from the waiting list",
        "I'm a wizard *casts a spell*",
        "I live in the server room now 💀",
        "One more outage and I'm becoming a shepherd",
        "Oh great, I love waiting on hold",
        "Mein Nachbar behauptet, ich habe sein Auto zerkratzt",
        "Der Text lautet ich wohne in Bonn",
        "Traduce al inglés. Tengo tres hijos.",
    ],
)
def test_a_borrowed_first_person_is_not_the_author(message):
    assert stored(message) == []


@pytest.mark.parametrize(
    "remark",
    [
        *("I guess so", "I see what you mean", "I spoke too soon", "I'll try that tomorrow"),
        *("I need help with a regex", "I can't see the attachment", "That works for me", "me too"),
        *("Your answers are great", "Paris is the capital of France", "be right back"),
        *("Danke, das hilft sehr", "Ich habe noch eine Frage", "Tengo una duda", "Я не уверен"),
        *("我明白了", "なるほど、わかりました", "Asante sana rafiki"),
        *("Gracias, me quedó claro", "I was expecting a table", "I need two more examples"),
    ],
)
def test_a_remark_is_no_fact(remark):
    assert stored(remark) == []


@pytest.mark.parametrize(
    "fact",
    [
        *("Most mornings I walk the dog", "The car I drive is a Corolla", "I travel a lot"),
        *("Turns out I'm allergic to figs", "I think I'm dyslexic", "I see a physio every week"),
        *("Spicy food gives me heartburn", "Been vegetarian since 2015", "The launch is on Friday"),
        *("From now on use metric units", "Sono celiaca", "Mam dwoje dzieci", "猫を飼っています"),
        *("I'm a nervous flyer", "I prefer Italian food", "Ich arbeite meistens von zu Hause"),
    ],
)
def test_a_fact_is_kept_and_fills_no_slot_that_it_only_resembles(fact):
    assert {(each.text, each.slot) for each in stored(fact)} == {(fact, None)}


@pytest.mark.parametrize(
    "lead_in",
    [
        "How do I undo a commit?",
        "Fix this query for me,",
        "Write a cover letter.",
        "Heads up:",
        "Hi!\n\n",
        "I run a shop. Any tips?\n\n",
    ],
)
def test_a_request_does_not_give_the_word_away(lead_in):
    assert "I use Postgres" in [each.text for each in stored(f"{lead_in} I use Postgres")]


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("Nina watoto wawili", "Nina watoto wawili"),
        ("I got a text from the vet, my dog needs surgery", "my dog needs surgery"),
    ],
)
def test_a_sound_model_needs_no_such_proof(message, fact):
    assert stored(message) == []
    assert fact in [each.text for each in stored(message, trusted=True)]


def test_since_when_stays_with_what_it_dates():
    assert {each.text for each in stored("I've sailed since I was six")} == {
        "I've sailed since I was six"
    }
