// A user's tests with no recording, for any runner. Each whose name ends in "wrongly" must fail.

const assert = require("node:assert/strict");
const { Anthropic } = require("@anthropic-ai/sdk");

module.exports = ({ taped, thinking, withTape }, { test, concurrent }) => {
  const { ask } = require("./app.cjs");
  for (const word of ["One", "Two", "Three"]) {
    concurrent(
      `says ${word}`,
      taped(async (tape) => {
        for (const turn of [1, 2]) {
          tape.reply([thinking("Hmm."), `${word} ${turn}`]);
          assert.equal(await ask(`Say ${word}`), `${word} ${turn}`);
        }
        assert.equal((await tape.requests()).at(-1).json.messages[0].content, `Say ${word}`);
      }),
    );
  }
  test("retries an overload", () =>
    withTape("any/name", async () => assert.equal(await ask("Hi"), "At last"), {
      script: { steps: [{ reply: "At last" }] },
      faults: ["status:529x2"],
    }));
  test(
    "reaches a client with a fixed URL",
    taped(
      async (tape) => {
        tape.reply("Intercepted");
        assert.equal(
          await ask("Hi", new Anthropic({ baseURL: "https://claude.test" })),
          "Intercepted",
        );
      },
      { intercept: ["claude.test"] },
    ),
  );
  test(
    "is refused",
    taped(async (tape) => {
      tape.expectRefusal();
      await assert.rejects(ask(""), { status: 400 });
    }),
  );
  test(
    "asks nothing",
    taped((tape) => tape.expectNoRequest()),
  );
  test(
    "swallows a missing tape wrongly",
    taped(() => ask("Hi").catch(String)),
  );
  test(
    "misspells a step wrongly",
    taped(async (tape) => {
      tape.reply("Hi", { stopp: "max_tokens" });
      await ask("Hi");
    }),
  );
};
