"""Each platform's official clients, clients with a fixed URL, and Files and Batches."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
from cloud import AWS_KEYS, FILE, Cloud
from command import CHECKOUT, msgtape, output

SCRIPT = """
steps:
  - reply:
      - thinking: The port is Brest.
      - tool: get_tide
        input: {port: Brest}
  - expect: Brest
    reply: At 06:12.
"""
TIDE = "At 06:12."
ASKED = {"max_tokens": 9, "messages": [{"role": "user", "content": "When?"}]}
WITH_MODEL = {"model": "claude-haiku-4-5", **ASKED}
ACCOUNT = "123456789012"
PROFILE = f"arn:aws:bedrock:us-east-1:{ACCOUNT}:application-inference-profile/a1b2c3"


def python(code: str) -> list[str]:
    return ["python", "-c", code]


def node(code: str) -> list[str]:
    return ["node", "--input-type=module", "-e", code]


@pytest.fixture
def cloud() -> Iterator[Cloud]:
    with Cloud() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tapes() -> Path:
    """A folder with a script, and a tape that the first-party client recorded from it."""
    folder = Path("tapes")
    folder.mkdir()
    (folder / "script.yaml").write_text(SCRIPT)
    client = python(
        "import anthropic; from platforms import *\n"
        "converse(through_sdk(anthropic.Anthropic(), 'claude-haiku-4-5'), REQUEST, True)"
    )
    record = ["msgtape", "record", "tapes/tape", "--", *client]
    clients = str(CHECKOUT / "interop/clients")
    msgtape("replay", "tapes/script.yaml", "--", *record, PYTHONPATH=clients)
    return folder


@pytest.mark.parametrize("source", ["tape", "script.yaml"])
def test_one_source_answers_every_platform(tapes: Path, source: str) -> None:
    def outcomes(*client: str | Path) -> object:
        return json.loads(msgtape("replay", tapes, "--", *client, source))

    clouds = ["bedrock", "mantle", "vertex", "foundry"]
    usual = [TIDE, TIDE, "RateLimitError", "APIStatusError", "BadRequestError"]
    boto3 = [TIDE, TIDE, "ThrottlingException", "EventStreamError", "ValidationException"]
    expected = {**dict.fromkeys(clouds, usual), "boto3": boto3}
    assert outcomes("python", CHECKOUT / "interop/clients/platforms.py") == expected
    usual = [TIDE, TIDE, "RateLimitError", "APIError", "BadRequestError"]
    expected = dict.fromkeys(clouds, usual)
    assert outcomes("node", CHECKOUT / "interop/clients/platforms.mjs") == expected


FIXED_URL = {
    "curl": [
        *["curl", "-sSf", "https://aws.test/v1/messages", "-H", "x-api-key: made-up-for-a-test"],
        *["-H", "anthropic-version: 2023-06-01", "--json", json.dumps(WITH_MODEL)],
    ],
    "python": python(
        "import anthropic\n"
        "client = anthropic.Anthropic(base_url='https://aws.test', api_key='made-up-for-a-test')\n"
        f"print(client.messages.create(**{WITH_MODEL}).content)"
    ),
    "node": node(
        "import Anthropic from '@anthropic-ai/sdk';"
        "const client = new Anthropic({baseURL: 'https://aws.test', apiKey: 'made-up-for-a-test'});"
        f"console.log((await client.messages.create({json.dumps(WITH_MODEL)})).content);"
    ),
    "signed python": python(
        "import anthropic\n"
        "client = anthropic.AnthropicBedrock(base_url='https://aws.test', aws_region='us-east-1')\n"
        f"print(client.messages.create(model='{PROFILE}', **{ASKED}).content)"
    ),
    "signed node": node(
        "import {AnthropicBedrock} from '@anthropic-ai/bedrock-sdk';"
        "const client = new AnthropicBedrock({baseURL: 'https://aws.test'});"
        f"const reply = await client.messages.create({json.dumps({'model': PROFILE, **ASKED})});"
        "console.log(reply.content);"
    ),
    "signed boto3": python(
        "import boto3, json\n"
        "client = boto3.client('bedrock-runtime', 'us-east-1', endpoint_url='https://aws.test')\n"
        f"body = json.dumps(dict({ASKED}, anthropic_version='bedrock-2023-05-31'))\n"
        f"print(json.load(client.invoke_model(modelId='{PROFILE}', body=body)['body']))"
    ),
}


def on_disk() -> bytes:
    return b"".join(file.read_bytes() for file in Path("tape").rglob("*") if file.is_file())


@pytest.mark.parametrize("client", FIXED_URL)
def test_a_fixed_url_records_and_replays(cloud: Cloud, client: str) -> None:
    command = ["--intercept", "--intercept-host", "aws.test", "--", *FIXED_URL[client]]
    live = msgtape("record", "tape", "--upstream", cloud.url, *command, status=0, **AWS_KEYS)
    assert TIDE in live
    assert cloud.valid_signatures == client.startswith("signed")
    assert not [secret for secret in [ACCOUNT, *AWS_KEYS.values()] if secret.encode() in on_disk()]
    assert msgtape("replay", "tape", "--strict", *command) == live
    assert len(cloud.paths) == 1


def test_a_signed_request_without_intercept_is_told_of_it(cloud: Cloud) -> None:
    client = python(
        f"import anthropic\nanthropic.AnthropicBedrock().messages.create(**{WITH_MODEL})"
    )
    command = ["msgtape", "record", "tape", "--upstream", cloud.url, "--", *client]
    assert "--intercept" in output(*command, status=2, AWS_REGION="us-east-1", **AWS_KEYS)


def test_each_platform_is_recorded_from_its_own_upstream(cloud: Cloud) -> None:
    client = python(
        "from anthropic import AnthropicBedrock, AnthropicBedrockMantle\n"
        "from anthropic import AnthropicFoundry, AnthropicVertex\n"
        "vertex = AnthropicVertex(access_token='made-up', project_id='acme-prod-7', region='eu')\n"
        "for each in [AnthropicBedrock(), AnthropicBedrockMantle(), vertex, AnthropicFoundry()]:\n"
        f"    print(each.messages.create(**{WITH_MODEL}).content)"
    )
    bases = {
        f"ANTHROPIC_{name}_BASE_URL": f"{cloud.url}/{name.lower()}"
        for name in ["BEDROCK", "BEDROCK_MANTLE", "VERTEX", "FOUNDRY"]
    }
    keys = dict.fromkeys(["AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY"], "made-up-token")
    settings = {"ANTHROPIC_BASE_URL": cloud.url, "AWS_REGION": "us-east-1", **bases, **keys}
    live = msgtape("record", "tape", "--", *client, status=0, **settings)
    assert cloud.paths == [
        "/bedrock/model/claude-haiku-4-5/invoke",
        "/bedrock_mantle/v1/messages",
        "/vertex/projects/acme-prod-7/locations/eu"
        "/publishers/anthropic/models/claude-haiku-4-5:rawPredict",
        "/foundry/v1/messages",
    ]
    assert b"acme-prod-7" not in on_disk()
    msgtape("check", "tape")
    assert msgtape("replay", "tape", "--strict", "--", *client) == live


def test_files_and_batches_replay_without_the_upstream(cloud: Cloud) -> None:
    client = python(
        "import anthropic\n"
        "client = anthropic.Anthropic(api_key='made-up-for-a-test')\n"
        f"file = client.beta.files.upload(file=('a.bin', {FILE!r}))\n"
        f"assert client.beta.files.download(file.id).read() == {FILE!r}\n"
        f"requests = [dict(custom_id=name, params={WITH_MODEL}) for name in 'ab']\n"
        "batch = client.messages.batches.create(requests=requests)\n"
        "print([line.custom_id for line in client.messages.batches.results(batch.id)])"
    )
    assert msgtape("record", "tape", "--upstream", cloud.url, "--", *client) == "['a', 'b']\n"
    calls = len(cloud.paths)
    msgtape("check", "tape")
    assert msgtape("replay", "tape", "--strict", "--", *client) == "['a', 'b']\n"
    assert len(cloud.paths) == calls


def test_the_vercel_ai_sdk_records_and_replays_unchanged(cloud: Cloud) -> None:
    client = node(
        "import {anthropic} from '@ai-sdk/anthropic'; import {generateText} from 'ai';"
        "const model = anthropic('claude-haiku-4-5');"
        "console.log((await generateText({model, prompt: 'When?'})).text);"
    )
    key = "made-up-for-a-test"
    live = msgtape("record", "tape", "--upstream", cloud.url, "--", *client, ANTHROPIC_API_KEY=key)
    assert (live, cloud.paths) == (f"{TIDE}\n", ["/v1/messages"])
    assert msgtape("replay", "tape", "--strict", "--", *client) == live
