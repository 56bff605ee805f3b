"""The services that a turn uses."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from rapport_bots.access.control import AccessControl
from rapport_bots.access.limits import RateLimits
from rapport_bots.access.policy import Policy
from rapport_bots.access.room_kinds import RoomKinds
from rapport_bots.access.source_rooms import SourceRooms
from rapport_bots.files.reader import FileReader
from rapport_bots.mcp.tools import McpTools
from rapport_bots.platform.cards import CommandHandler
from rapport_bots.platform.client import PlatformClient
from rapport_bots.reading.gate import ChannelGate
from rapport_bots.reading.preceding import PrecedingTalk
from rapport_bots.turns.follow_ups import FollowUps
from rapport_graph.assistant import Assistant
from rapport_graph.tool import Tool
from rapport_graph.turn import Turn
from rapport_memory.db.database import Database
from rapport_memory.jobs import Jobs
from rapport_memory.metrics import Metrics
from rapport_memory.models.transcriber import Transcriber
from rapport_memory.recall.index import Index
from rapport_memory.refs import Platform

ToolSource = Callable[[Turn], Awaitable[Sequence[Tool]]]  # the tools that it offers to one turn


@dataclass(frozen=True)
class TurnDeps:
    db: Database
    jobs: Jobs
    assistant: Assistant
    index: Index
    clients: Mapping[Platform, PlatformClient]
    policy: Policy
    access: AccessControl
    limits: RateLimits
    room_kinds: RoomKinds
    source_rooms: SourceRooms
    channel_gate: ChannelGate
    preceding: PrecedingTalk
    commands: CommandHandler
    follow_ups: FollowUps
    file_reader: FileReader
    metrics: Metrics
    transcriber: Transcriber | None = None
    mcp: McpTools | None = None
    tool_sources: Sequence[ToolSource] = ()
