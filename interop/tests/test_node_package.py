"""The npm package, under each test runner."""

import re
import shutil
from pathlib import Path

import pytest
from command import copy_suite, examples, msgtape, output, tapes
from msgtape import Tape

RUNNERS = {
    "vitest": "vitest run --reporter=verbose --reporter=msgtape/reporter",
    "jest": "jest --verbose --reporters=default --reporters=msgtape/reporter",
    "node": "node --test --test-reporter=spec --test-reporter-destination=stdout"
    " --test-reporter=msgtape/reporter --test-reporter-destination=stdout",
}
NAME_FILTERS = {"vitest": "-t=notes", "jest": "-t=notes", "node": "--test-name-pattern=agent"}


@pytest.fixture(params=RUNNERS)
def runner(request: pytest.FixtureRequest) -> str:
    copy_suite("node")
    Path("package.json").write_text('{"jest": {"testMatch": ["**/*.test.cjs"]}}')
    for test in Path().glob("*.test.*"):
        if not test.name.startswith(request.param):
            test.unlink()
    return str(request.param)


def failed_tests(printed: str) -> set[str]:
    names = re.findall(r"^\s*[\u00d7✕✖] (?:.* > )?(.+?) \(?[\d.]+ ?ms", printed, re.MULTILINE)
    return set(names) - {"the agent"}


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_first_example_of_the_manual_passes_with_no_key(runner: str) -> None:
    example = examples("node.md", "js")[0]
    assert len(example.splitlines()) <= 12
    Path("package.json").write_text("{}")
    if runner == "jest":
        example = re.sub(r'.*"vitest";\n', "", example)
        example = re.sub(r"import (.*) from (.*);", r"const \1 = require(\2);", example)
    elif runner == "node":
        example = example.replace('"vitest"', '"node:test"')
    Path("example.test." + ("js" if runner == "jest" else "mjs")).write_text(example)
    printed = output("env", "-u", "ANTHROPIC_API_KEY", *RUNNERS[runner].split())
    assert re.search(r"1 passed|pass 1", printed)


def test_scripted_replies_and_expectations(runner: str) -> None:
    printed = output(*RUNNERS[runner].split(), status=1, SUITE="scripted")
    assert failed_tests(printed) == {"swallows a missing tape wrongly", "misspells a step wrongly"}
    assert "MSGTAPE_RECORD=missing" in printed and "stopp" in printed


def test_a_suite_records_misses_updates_and_prunes(runner: str, upstream: Tape) -> None:
    def run(*arguments: str, status: int = 0, **variables: str) -> str:
        return output(*arguments, status=status, SUITE="recorded", **variables)

    command = RUNNERS[runner].split()
    run(*command, MSGTAPE_RECORD="missing", ANTHROPIC_BASE_URL=upstream)
    assert len(upstream.requests) == len(tapes()) == 5
    assert all(name.startswith(f"{runner}/the_agent_") for name in tapes())
    assert failed_tests(run(*command, status=1, QUESTION="Who are you?")) == {"swallows errors"}

    shutil.copytree(f"tapes/{min(tapes())}", "tapes/gone")
    replay = ["msgtape", "replay", "tapes", "--prune"]
    assert "were skipped" in run(*replay, "--", *command, SKIP="1")
    assert "only some tests" in run(*replay, "--", *command, NAME_FILTERS[runner])
    assert "gone" in tapes()
    printed = run(*replay, "--update", "--", *command, GREETING="Good evening")
    assert printed.count("evening") == 1 and len(tapes()) == 5 and "gone" not in tapes()


def test_a_copied_helper_works_and_the_package_finds_its_tapes(upstream: Tape) -> None:
    copy_suite("released")
    msgtape("replay", "tapes", "--record-missing", "--upstream", upstream, "--", "node", "--test")
    test = Path("copied.test.mjs")
    moved = (
        test.read_text().replace("./msgtape.mjs", "msgtape").replace("(baseURL)", "({ baseURL })")
    )
    test.write_text(moved)
    output("node", "--test")


@pytest.mark.parametrize("ending", ["mts", "cts"])
def test_the_types_are_found(ending: str) -> None:
    Path(f"a.{ending}").write_text('import { toolUse } from "msgtape";\ntoolUse(1);\n')
    printed = output("tsc", "--noEmit", "--strict", "--module", "nodenext", f"a.{ending}", status=2)
    assert printed.count("error") == 1 and "'number' is not assignable" in printed


def test_the_first_example_is_typescript_and_a_block_is_no_step() -> None:
    mistake = 'import { toolUse } from "msgtape";\ntaped((it) => it.reply("a", toolUse("b")));\n'
    Path("a.mts").write_text(examples("node.md", "js")[0] + mistake)
    flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"]
    printed = output("tsc", *flags, "a.mts", status=2)
    assert printed.count("error TS") == 1 and "StepOptions" in printed


def test_vitest_gives_a_taped_test_its_fixtures() -> None:
    Path("a.test.mjs").write_text("""
import { taped } from "msgtape";
import { expect, test } from "vitest";

const it = test.extend({ db: ({}, use) => use("open"), unused: ({}) => expect.unreachable() });
it("none", taped(async tape => tape.expectNoRequest()));
it("one", taped((tape, { db }) => (expect(db).toBe("open"), tape.expectNoRequest())));
it.for([1])("each", taped(({ expectNoRequest }, n, { db }) => {
  expect([n, db]).toEqual([1, "open"]);
  expectNoRequest();
}));
""")
    assert "3 passed" in output("vitest", "run")
