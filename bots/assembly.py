"""The parts of conversation, put together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from bots.access import Access
from bots.cards import CommandHandler
from bots.commands import MemoryCommands
from bots.commands.admin import AdminCommands
from bots.commands.transfer import Transfer
from bots.inbox import Inbox
from bots.lessons import Lessons
from bots.limits import Limits
from bots.platform import Client
from bots.policy import Policy
from bots.private_answers import PrivateAnswers
from bots.readers import Readers
from bots.turns.answer import Means
from bots.turns.asides import Asides
from bots.turns.runner import Runner
from graph.assistant import Assistant
from memory.refs import Platform
from memory.system import Memory
from memory.transfer import Exporter, Importer


@dataclass(frozen=True)
class Bots:
    inbox: Inbox
    handlers: tuple[CommandHandler, ...]
    runner: Runner
    readers: Readers
    lessons: Lessons
    assistant: Assistant

    @classmethod
    def assemble(
        cls,
        memory: Memory,
        assistant: Assistant,
        clients: Mapping[Platform, Client],
        policy: Policy,
    ) -> Self:
        db, jobs = memory.db, memory.jobs
        access, limits = Access(db, policy, clients), Limits(db, policy)
        commands = MemoryCommands(
            db,
            memory.forgetter,
            memory.learner,
            memory.recall,
            clients,
            extra=Transfer(Importer(db, jobs), Exporter(db), clients, access, limits).subcommands,
            disabled=policy.disabled_commands,
            linking=policy.linking,
            may_add=access.may_add_fact,
        )
        private_answers = PrivateAnswers(db, jobs, memory.recall, clients, commands)
        readers = Readers(db, clients)
        means = Means(
            db=db,
            assistant=assistant,
            index=memory.index,
            forgetter=memory.forgetter,
            clients=clients,
            policy=policy,
            access=access,
            limits=limits,
            readers=readers,
            asides=Asides(db, clients, commands, private_answers),
            metrics=memory.metrics,
        )
        return cls(
            inbox=Inbox(db, jobs, memory.forgetter, access, policy, commands.recognises),
            handlers=(private_answers, AdminCommands(db, memory.forgetter, memory.learner, access)),
            runner=Runner(means, jobs, commands),
            readers=readers,
            lessons=Lessons(db, memory.learner, clients, policy.learned_reaction),
            assistant=assistant,
        )
