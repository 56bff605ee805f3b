"""What `rapport doctor` finds out about a model."""

import json

import pytest

from rapport_service.checks.models import check_models
from tests.fakes.learning import proposal, scripted_learning
from tests.fakes.model import Failure, ToolCall
from tests.running import settings_from


@pytest.fixture
def troubles(model):
    def answer(request):
        calls = "tools" in request.body and not request.tool_results
        return ToolCall("search_memory", {"query": "locker"}) if calls else "OK"

    async def troubles(env):
        found = [each async for each in check_models(settings_from(env))]
        return [
            f"{'fault' if each.fault else 'warning'}: {each.detail}"
            for each in found
            if each.fault or each.warning
        ]

    model.answer, model.structured = answer, scripted_learning
    return troubles


async def test_a_tools_result_goes_back_on_each_api(troubles, model, api):
    model.thinks = True
    assert await troubles(model.serve(api)) == []
    assert ["The locker's number is 41."] in [each.tool_results for each in model.prompts]


async def test_an_endpoint_that_refuses_the_result_is_a_fault(troubles, model):
    answer = model.answer
    model.answer = lambda request: Failure(400) if request.tool_results else answer(request)
    [found] = await troubles(model.env)
    assert found.startswith("fault: The model calls them, but the request with their result fails")


async def test_a_model_without_tools_is_a_warning(troubles, model):
    model.unsupported = {"tools"}
    [found] = await troubles(model.env)
    assert found.startswith("warning: The model refuses tools")


async def test_a_model_that_calls_no_tool_is_a_warning(troubles, model):
    model.answer = "OK"
    [found] = await troubles(model.env)
    assert found.startswith("warning:") and "called none" in found


async def test_a_deprecated_model_is_a_warning(troubles, model):
    [found] = await troubles(model.serve("responses", "gpt-4.1-mini"))
    assert found.startswith("warning: gpt-4.1-mini is deprecated")


@pytest.mark.parametrize(("shortens", "sign"), [(True, "only a part"), (False, "fewer than")])
async def test_a_small_window_is_a_warning(troubles, model, shortens, sign):
    model.window, model.shortens = 4096, shortens
    [found] = await troubles(model.env)
    assert found.startswith("warning:") and sign in found and "RAPPORT_PROMPT_TOKENS" in found
    assert await troubles(model.env | {"RAPPORT_PROMPT_TOKENS": "4000"}) == []


async def test_a_model_that_misreads_the_stories_is_told_to_keep_to_wording(troubles, model):
    def takes_all_for_a_home(request):
        message = json.loads(request.texts[-1])["message"]
        return {"facts": [proposal(message, kind="city")]}

    model.structured = takes_all_for_a_home
    [found] = await troubles(model.env)
    assert "read 2 of 5" in found and "a role-play" in found
    assert found.endswith("only plain English statements, set RAPPORT_VERBATIM_FACTS=true.")
    assert await troubles(model.env | {"RAPPORT_VERBATIM_FACTS": "true"}) == []
