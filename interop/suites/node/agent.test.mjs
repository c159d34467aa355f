// A user's suite, whose tests run at the same time.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { withTape } from "../../../helpers/msgtape.mjs";

/**
 * @param {string} baseURL
 * @param {string} content
 */
function ask(baseURL, content) {
  const { messages } = new Anthropic({ baseURL });
  const settings = { model: "claude-sonnet-4-6", max_tokens: 1024 };
  return messages.stream({ ...settings, messages: [{ role: "user", content }] }).finalText();
}

describe("the agent", { concurrency: true }, () => {
  for (const topic of ["a b", "a_b", "../../x", "naïve 🌊"]) {
    const prompt = `On ${process.env.TODAY}, note ${topic}`;
    /** @param {string} url */
    const body = async (url) => assert.equal(await ask(url, prompt), `I heard: ${prompt}`);
    test(`notes ${topic}`, (t) => withTape(t, body, { vars: { DATE: "\\d{4}-\\d\\d-\\d\\d" } }));
  }

  test("swallows errors", () =>
    withTape("named/nul", (url) => ask(url, process.env.GREETING ?? "Good morning").catch(String)));
});
