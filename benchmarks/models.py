"""The chat model for the benchmarks that need a real one."""

from contextlib import AsyncExitStack

from rapport_memory.models.chat import ChatModel
from rapport_memory.models.meter import Meter
from rapport_service.models import chat_models
from rapport_service.settings import Settings, load_settings
from tests.conftest import SECRET_KEY


def settings_for(database_url: str) -> Settings:
    """Take the model from the environment and `.env`, and never their database."""
    own = {"database_url": database_url, "secret_key": SECRET_KEY}
    return load_settings().model_copy(update=own)


def background_model(meter: Meter, stack: AsyncExitStack) -> ChatModel:
    """Open the model that the settings name for learning, or else the try-out model."""
    return chat_models(load_settings(), meter, stack, may_try_out=True)[1]
