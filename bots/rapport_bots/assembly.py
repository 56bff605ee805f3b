"""The parts of conversation, put together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from rapport_bots.access.control import AccessControl
from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.access.source_rooms import SourceRooms
from rapport_bots.commands import MemoryCommands
from rapport_bots.commands.admin import AdminCommands
from rapport_bots.commands.import_export import ImportExportCommands
from rapport_bots.commands.instructions import InstructionCommands
from rapport_bots.commands.private_answers import PrivateAnswers
from rapport_bots.commands.viewer import Viewer
from rapport_bots.files.reader import FileReader
from rapport_bots.following.backfill import BackfillDeps, Backfills
from rapport_bots.following.commands import FollowCommands
from rapport_bots.inbox import Inbox
from rapport_bots.learning_job import LearningJob
from rapport_bots.mcp.approval import ApprovalCommands
from rapport_bots.mcp.catalog import Catalog
from rapport_bots.mcp.tools import McpTools
from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.client import PlatformClient
from rapport_bots.reading.gate import ChannelGate
from rapport_bots.reading.preceding import PrecedingTalk
from rapport_bots.reading.screen import Screen
from rapport_bots.reading.tool import ChannelTool
from rapport_bots.reminders.commands import ReminderCommands
from rapport_bots.reminders.firing import Firing
from rapport_bots.reminders.tools import ReminderTools
from rapport_bots.turns.deps import TurnDeps
from rapport_bots.turns.follow_ups import FollowUps
from rapport_bots.turns.runner import TurnRunner
from rapport_graph.assistant import Assistant
from rapport_memory.assembly import Memory
from rapport_memory.models.transcriber import Transcriber
from rapport_memory.refs import Platform
from rapport_memory.transfer import Exporter, Importer


@dataclass(frozen=True)
class Bots:
    """What listeners and workers need of this package."""

    inbox: Inbox
    handlers: tuple[CommandHandler, ...]
    runner: TurnRunner
    room_kinds: RoomKinds
    learning_job: LearningJob
    backfills: Backfills
    assistant: Assistant
    catalog: Catalog | None
    firing: Firing

    @classmethod
    def assemble(
        cls,
        memory: Memory,
        assistant: Assistant,
        clients: Mapping[Platform, PlatformClient],
        policy: Policy,
        transcriber: Transcriber | None = None,
        catalog: Catalog | None = None,
    ) -> Self:
        db, jobs = memory.db, memory.jobs
        access, limits = AccessControl(db, policy, clients), RateLimits(db, policy)
        instructing = InstructionCommands(db, access, clients)
        room_kinds = RoomKinds(db, clients)
        viewer = Viewer(db, policy, room_kinds)
        commands = MemoryCommands(
            db,
            memory.forgetter,
            memory.learner,
            memory.recall,
            clients,
            extra=[
                *ImportExportCommands(
                    Importer(db, jobs, policy.team), Exporter(db), clients, access, limits
                ).subcommands,
                instructing.for_members,
                *ReminderCommands(db, jobs, policy.zone, access.may_add_fact).subcommands(),
                *(ApprovalCommands(db, jobs, access).subcommands() if catalog else ()),
            ],
            disabled=policy.disabled_commands,
            linking=policy.linking,
            team=policy.team,
            may_add=access.may_add_fact,
            viewer=viewer,
        )
        private_answers = PrivateAnswers(db, jobs, memory.recall, clients, commands)
        gate, screen = ChannelGate(db, clients, access, room_kinds), Screen(db, access)
        preceding = PrecedingTalk(gate, screen, policy)
        reader = ChannelTool(gate, screen, assistant.digester, preceding, assistant.tool_seconds)
        deps = TurnDeps(
            db=db,
            jobs=jobs,
            commands=commands,
            assistant=assistant,
            index=memory.index,
            clients=clients,
            policy=policy,
            access=access,
            limits=limits,
            room_kinds=room_kinds,
            source_rooms=SourceRooms(db, room_kinds),
            channel_gate=gate,
            preceding=preceding,
            follow_ups=FollowUps(db, clients, commands, private_answers),
            file_reader=FileReader(images=policy.images),
            metrics=memory.metrics,
            transcriber=transcriber,
            mcp=McpTools(db, catalog, clients, policy) if catalog else None,
            tool_sources=[reader.offer, ReminderTools(memory, assistant, policy, clients)],
        )
        following = FollowCommands(memory, clients, policy, access, room_kinds).subcommands()
        return cls(
            inbox=Inbox(db, jobs, memory.forgetter, access, policy, commands.recognises),
            handlers=(
                private_answers,
                AdminCommands(
                    db,
                    memory.forgetter,
                    memory.learner,
                    access,
                    viewer,
                    [instructing.for_admins, *following],
                ),
            ),
            runner=TurnRunner(deps),
            room_kinds=room_kinds,
            learning_job=LearningJob(db, memory.learner, clients, policy.learned_reaction),
            backfills=Backfills(BackfillDeps(db, jobs, clients, policy, access, room_kinds)),
            assistant=assistant,
            catalog=catalog,
            firing=Firing(db, jobs, clients, access, room_kinds),
        )
