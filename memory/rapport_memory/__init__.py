"""What Rapport knows about people, who may hear it, and how it is forgotten.

`records.py` has what is stored, and `db/audience_rule.py` the rule for who may hear them.
Start with those two. `assembly.py` puts the parts together:

    recall/      finds the messages and facts that matter to a turn
    learning/    turns messages into facts
    forgetting/  erases
    store/       offers all that as a LangGraph store
    transfer/    imports and exports
    models/      calls the chat and embedding models
    db/          has all SQL, and the migrations
"""
