// A user's recorded tests, for any runner.

const assert = require("node:assert/strict");

module.exports = ({ taped }, { test, concurrent, skip }) => {
  const { ask } = require("./app.cjs");
  const greeting = process.env.GREETING ?? "Good morning";
  for (const topic of ["a b", "a_b", "../../x", "naïve 🌊"]) {
    concurrent(
      `notes ${topic}`,
      taped(async () => assert.equal(await ask(`${greeting}. Note ${topic}`), "Noted.")),
    );
  }
  (process.env.SKIP ? skip : test)(
    "swallows errors",
    taped(() => ask(process.env.QUESTION ?? "How are you?").catch(String)),
  );
};
