"""`renderToolResults`: results as each provider's messages."""

import base64
import json
from typing import Any

import pytest
from harness import everything
from indusagi_mcp import MCPError, MCPErrorCode, MCPToolOutcome, renderToolResults, sync
from models.images import png
from models.provider_rules import PROVIDERS
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n picture").decode()
PDF = base64.b64encode(b"%PDF-1.7 \xff document").decode()
OGG = base64.b64encode(b"OggS\x00 sound").decode()


def text(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}


def blob(mime: str, data: str) -> dict[str, Any]:
    return {"type": "resource", "resource": {"uri": "note://blob", "mimeType": mime, "blob": data}}


def one(format: Any, *content: Any, **rest: Any) -> list[Any]:
    return renderToolResults(format, [{"id": "1", "name": "t", "result": {"content": content, **rest}}])


TURN: list[MCPToolOutcome] = [
    {
        "id": "1",
        "name": "look",
        "result": {"content": [text("See:"), {"type": "image", "mimeType": "image/png", "data": PNG}]},
    },
    {"id": "2", "name": "fail", "error": MCPError("it broke", MCPErrorCode.TIMEOUT)},
]


def test_openai_gets_every_tool_message_before_the_media() -> None:
    assert renderToolResults("openai", TURN) == [
        {"role": "tool", "tool_call_id": "1", "content": "See:\n[Attachment 1 (image/png) follows]"},
        {"role": "tool", "tool_call_id": "2", "content": "Error: it broke"},
        {
            "role": "user",
            "content": [
                text("Attachment 1 of the result of tool call 1:"),
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
            ],
        },
    ]


def test_responses_gets_one_item_for_each_call() -> None:
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "auto"}
    assert renderToolResults("openai-responses", TURN) == [
        {
            "type": "function_call_output",
            "call_id": "1",
            "output": [{"type": "input_text", "text": "See:"}, image],
        },
        {"type": "function_call_output", "call_id": "2", "output": "Error: it broke"},
    ]


def test_anthropic_gets_one_message_and_no_empty_text() -> None:
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    results = [
        {"type": "tool_result", "tool_use_id": "1", "content": [text("See:"), image], "is_error": False},
        {"type": "tool_result", "tool_use_id": "2", "content": [text("it broke")], "is_error": True},
    ]
    assert renderToolResults("anthropic", TURN) == [{"role": "user", "content": results}]
    assert one("anthropic", text(""))[0]["content"][0]["content"] == []


def test_gemini_gets_the_responses_in_one_content_and_the_media_in_the_next() -> None:
    parts = [
        {
            "functionResponse": {
                "id": "1",
                "name": "look",
                "response": {"output": "See:\n[Attachment 1 (image/png) follows]"},
            }
        },
        {"functionResponse": {"id": "2", "name": "fail", "response": {"error": "it broke"}}},
    ]
    media = [
        {"text": "Attachment 1 of the result of 1:"},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
    ]
    assert renderToolResults("gemini", TURN) == [
        {"role": "user", "parts": parts},
        {"role": "user", "parts": media},
    ]


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_mislabelled_image_is_sent_under_its_real_type(format: str) -> None:
    shown = json.dumps(one(format, {"type": "image", "mimeType": "image/jpeg", "data": png(1, 1)}))
    assert png(1, 1) in shown and "image/png" in shown and "image/jpeg" not in shown


@pytest.mark.parametrize(
    ("width", "height", "failed", "why"),
    [
        (1, 1, True, "takes no media in a failed result"),
        (8, 9000, False, "it is 8 by 9000 pixels, over the limit of 8000 a side"),
        (4000, 4000, False, "over the limit of 10 MiB"),
    ],
)
def test_an_image_that_anthropic_would_refuse_becomes_a_note(
    width: int, height: int, failed: bool, why: str
) -> None:
    image = {"type": "image", "mimeType": "image/png", "data": png(width, height)}
    [result] = one("anthropic", text("See:"), image, isError=failed)[0]["content"]
    first, note = result["content"]
    assert (first, note["type"], result["is_error"]) == (text("See:"), "text", failed)
    assert "image/png left out" in note["text"] and why in note["text"]


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_result_with_no_content_is_not_shown_as_empty(format: Any) -> None:
    calls: Any = [{"id": "1", "name": "t", "result": {"toolResult": {"rows": "seven"}}}]
    assert "seven" in json.dumps(renderToolResults(format, calls))


def test_openais_own_types_take_every_kind_of_part() -> None:
    content = [
        blob("application/pdf", PDF),
        blob("image/png", PNG),
        {"type": "audio", "mimeType": "audio/wav", "data": OGG},
    ]
    chat = TypeAdapter(list[ChatCompletionMessageParam])
    _, attachments = chat.validate_python(one("openai", *content))
    assert [part["type"] for part in attachments["content"]][1::2] == ["file", "image_url", "input_audio"]
    items = one("openai-responses", *content)
    assert TypeAdapter(list[FunctionCallOutput]).validate_python(items) == items


@pytest.mark.parametrize("format", PROVIDERS)
def test_nothing_is_cut_or_dropped_and_base64_is_never_text(format: str) -> None:
    long = "a line of text; " * 20_000
    svg = base64.b64encode(b"<svg>drawing</svg>").decode()
    link = {"type": "resource_link", "uri": "note://link", "name": "linked", "description": "about the link"}
    embedded = {"type": "resource", "resource": {"uri": "note://inside", "text": "embedded words"}}
    blocks = [
        text(long),
        link,
        embedded,
        blob("image/svg+xml", svg),
        blob("application/zip", OGG),
        {"type": "new", "x": "novelty"},
    ]

    shown = json.dumps(one(format, *blocks, blob("application/pdf", PDF), structuredContent={"n": 2**70}))

    kept = [
        long,
        "note://link",
        "about the link",
        "note://inside",
        "embedded words",
        "<svg>drawing</svg>",
        "novelty",
    ]
    assert all(words in shown for words in [*kept, "11 bytes of application/zip", PDF, str(2**70)])
    assert svg not in shown and OGG not in shown


@pytest.mark.parametrize("format", PROVIDERS)
def test_no_calls_make_no_messages_and_a_call_needs_what_identifies_it(format: Any) -> None:
    assert renderToolResults(format, []) == []
    with pytest.raises(MCPError, match=r"calls\[0\] needs the (id|name)"):
        renderToolResults(format, [{"result": {"content": []}}])
    with pytest.raises(MCPError, match="result, or an error"):
        renderToolResults(format, [{"id": "1", "name": "t"}])


def test_real_results_keep_their_image_and_say_structured_content_once() -> None:
    with sync.MCPClientPool({"servers": [{"name": "e", "config": everything()}]}) as pool:
        picture = pool.callTool("e_get-tiny-image")
        weather = pool.callTool("e_get-structured-content", {"location": "Chicago"})
    [message] = renderToolResults(
        "anthropic", [{"id": "1", "result": picture}, {"id": "2", "result": weather}]
    )
    first, second = (result["content"] for result in message["content"])
    assert [block["type"] for block in first] == ["text", "image", "text"]
    assert first[1]["source"]["data"] == picture.content[1]["data"]
    assert [json.loads(block["text"]) for block in second] == [weather.structuredContent]
